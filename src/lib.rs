//! Neural network training, with backward passes derived at compile time.
//!
//! [`#[differentiable]`](differentiable) turns an ordinary function into static forward and backward
//! graphs. Shapes, dtypes and devices are types, so rustc refuses a mismatch.
//!
//! ```
//! use tapeless::prelude::*;
//!
//! dim!(Batch); // a named axis whose size is known at run time
//!
//! #[derive(Module)]
//! struct Classifier<D: Device> {
//!     hidden: Linear<64, 128, f32, D>,
//!     out: Linear<128, 10, f32, D>,
//! }
//!
//! #[differentiable]
//! impl<D: Device> Classifier<D> {
//!     fn forward<B: Dim>(&self, x: &Tensor<shape![B, 64], f32, D>) -> Tensor<shape![B, 10], f32, D> {
//!         self.out.forward(self.hidden.forward(x).relu())
//!     }
//! }
//!
//! #[differentiable(wrt(model))]
//! fn loss<D: Device>(
//!     model: &Classifier<D>,
//!     x: &Tensor<shape![Batch, 64], f32, D>,
//!     labels: &Tensor<shape![Batch], Index<Const<10>>, D>,
//! ) -> Tensor<shape![], f32, D> {
//!     model.forward(x).cross_entropy(labels)
//! }
//!
//! # fn main() -> tapeless::Result<()> {
//! let mut rng = Rng::new(0);
//! let mut model = Classifier {
//!     hidden: Linear::new(&mut rng, Cpu)?,
//!     out: Linear::new(&mut rng, Cpu)?,
//! };
//! let mut optimizer = AdamW::new(1e-3);
//! let x = Tensor::normal((Batch(3), Const), &mut rng, Cpu)?;
//! let labels = Tensor::from_indices(&[7, 0, 4], (Batch(3),), Const, Cpu)?;
//!
//! let (value, grads) = loss::value_and_grad(&model, &x, &labels)?;
//! optimizer.step(&mut model, &grads)?;
//! let logits = model.forward(&x); // a plain call keeps nothing for a backward pass
//! println!("{}", loss::GRAPH); // both graphs, as the macro derived them
//!
//! assert!(logits.cross_entropy(&labels).item()? < value.item()?);
//! # Ok(())
//! # }
//! ```
//!
//! # Where things are
//!
//! | for | see |
//! |---|---|
//! | tensors and their ops | [`Tensor`], and [`mod@shape`] for the types of axes |
//! | devices | [`Device`], [`Cpu`], [`Cuda`], and [`cuda`] for kernels of your own |
//! | gradients | [`#[differentiable]`](differentiable), [`no_grad!`], [`Gradients`] |
//! | models | [`Module`](trait@Module), [`Param`], [`Buffer`], [`Init`], [`Layer`](trait@Layer) |
//! | layers | [`LinearOf`], [`EmbeddingOf`], [`Conv2dOf`], [`LayerNormOf`], [`BatchNormOf`], [`Dropout`], [`LstmOf`], [`KvCache`] and their like |
//! | training | [`optim`], [`data`], and [`World`] for several processes |
//! | files | [`weights`], [`Checkpoint`] |
//! | finding a fault | [`Error`], [`gradcheck!`], [`detect_anomalies`], [`Profile`], [`Graph`], [`Summary`] |
//!
//! # Conventions
//!
//! - `Linear<64, 10, ..>` is short for `LinearOf<Const<64>, Const<10>, ..>`, and so for each layer.
//!   `new` builds the short form, and `with_dims` takes the sizes first, as values.
//! - A constructor's last arguments are the [`Rng`], if it draws on one, and then the device.
//! - A setting is a method that takes and returns its owner: `AdamW::new(1e-3).eps(1e-6)`.
//! - Constructors, transfers, host reads and `value_and_grad` return a [`Result`]. An op, or a
//!   plain call of a layer, panics with the same [`Error`]'s text.
//! - [`Layer`](trait@Layer) is the one trait to implement by hand. [`Module`](macro@Module) is derived,
//!   [`dim!`] declares an axis, and the rest are sealed.
//!
//! # What stays
//!
//! What these pages show keeps working in later releases. What they hide may change in any release,
//! though a program can reach it: `__private`, methods whose names start with two underscores, the
//! methods of a trait that has no page, and the crates `tapeless-runtime` and `tapeless-kernels`.
//! [`f16`](struct@f16) and [`bf16`] are those of the crate `half`.

#![forbid(unsafe_code)]

// The layers here use the macros as any other crate does.
extern crate self as tapeless;

mod checkpoint;
mod conv;
pub mod data;
mod distributed;
mod dropout;
mod embedding;
mod gradcheck;
mod kv_cache;
mod layer;
mod linear;
mod norm;
pub mod optim;
mod prelu;
mod recurrent;
pub mod weights;

// Tensors, and the types that they are made of.
pub use tapeless_runtime::{
    Comparable, Cpu, Cuda, Device, Dtype, Element, Float, Index, Integer, MemoryUsage, Number,
    PartialLabels, Rng, Tensor, TensorList, bf16, dim, f16, shape,
};
// rustc spells these by their shortest public path, in every error about a shape.
#[doc(no_inline)]
pub use shape::{Const, Dyn, One};

// Models and their gradients.
pub use tapeless_runtime::{Buffer, Fan, Gradients, Init, Mode, Module, Param, no_grad};

// Layers.
pub use conv::{
    Conv1d, Conv1dOf, Conv2d, Conv2dOf, Conv3d, Conv3dOf, ConvTranspose2d, ConvTranspose2dOf,
};
pub use dropout::Dropout;
pub use embedding::{Embedding, EmbeddingOf};
pub use kv_cache::{KvCache, cached_attention, extend_cache};
pub use layer::Layer;
pub use linear::{Linear, LinearOf};
pub use norm::{
    BatchNorm, BatchNormOf, GroupNorm, GroupNormOf, LayerNorm, LayerNormOf, RmsNorm, RmsNormOf,
};
pub use prelu::{PRelu, PReluOf};
pub use recurrent::{Gru, GruOf, Lstm, LstmOf};

// Long runs.
pub use checkpoint::{Checkpoint, Interrupt};
pub use distributed::World;

// Errors, and looking into a model.
pub use tapeless_runtime::{
    Error, ErrorKind, Graph, Pass, Profile, ProfileRow, Result, Summary, detect_anomalies,
};

/// Derives [`Module`](trait@Module), `Clone` and `Debug` for a struct or an enum.
///
/// A field is a [`Param`], a [`Buffer`], another module, a plain value such as a number or an axis,
/// or an `Option`, `Vec`, `Box`, array or tuple of those. A bare [`Tensor`] is refused, since it
/// would never be trained. Mark a field of any other type `#[module(skip)]`.
///
/// Type parameters bounded by [`Device`] or [`Float`] are the ones that
/// [`to_device`](Module::to_device) and [`to_dtype`](Module::to_dtype) replace. An enum with no
/// fields is a plain value, and can be a setting in a model.
///
/// If this crate has another name, say so with `#[module(crate = name)]`.
pub use tapeless_macros::Module;

/// Derives the backward pass of a function, or of each function in an impl block or a trait.
/// A constructor in an impl block stays ordinary Rust, unless it has the attribute too.
///
/// The function can still be called as usual, and then keeps nothing for a backward pass. With
/// `wrt(..)`, which names modules or float tensors among its parameters, a free function `f` gains:
///
/// | item | gives |
/// |---|---|
/// | `f::value_and_grad(arguments..)` | `Result<(result, gradients)>`, for a scalar loss |
/// | `f::vjp(arguments.., &cotangent)` | the same, for a result of any shape |
///
/// The result is a tensor, a tuple of the loss and metrics, or a `Result` of either. The gradient
/// of a module is its [`Gradients`], that of a tensor is a tensor, and several come as a tuple.
///
/// `f::GRAPH`, or `Type::FORWARD_GRAPH` for a method `forward`, is the [`Graph`] that was derived.
///
/// ```
/// use tapeless::prelude::*;
///
/// type Vector = Tensor<shape![2], f64, Cpu>;
///
/// #[differentiable(wrt(x))]
/// fn energy(x: &Vector, stiffness: f64) -> Tensor<shape![], f64, Cpu> {
///     (0.5 * stiffness * x * x).sum()
/// }
///
/// let (value, force) = energy::value_and_grad(&Tensor::new([1.0, 2.0], Cpu)?, 4.0)?;
/// assert_eq!(value.item()?, 10.0);
/// assert_eq!(force.to_vec()?, [4.0, 8.0]);
/// # Ok::<(), tapeless::Error>(())
/// ```
///
/// The body is Rust, with branches, loops, early exits, mutation and collections. A tensor can be
/// used any number of times, and is borrowed wherever a differentiable function asks for a
/// reference. Runs of elementwise ops become one loop. What would drop a gradient does not compile,
/// unless [`no_grad!`] or [`Tensor::detach`] says that none is wanted.
///
/// | option | effect |
/// |---|---|
/// | `wrt(x), backward = g` | A custom gradient. The body is ordinary Rust that returns `(result, saved)`, callers get the result, and `g(saved, &upstream)` returns the gradient of `x`. |
/// | `recompute` | Keeps clones of the arguments and what ordinary code gave, and runs the body again in the backward pass. |
/// | `crate = name` | Says that this crate has another name. |
///
/// On a function that is also `#[track_caller]`, errors are reported at the line that called it.
pub use tapeless_macros::differentiable;

/// What ops and methods ask of their arguments.
///
/// These traits appear in signatures and in compile errors. Name one only to write a function that
/// is as lenient as an op is. None can be implemented by hand.
pub mod bounds {
    pub use tapeless_runtime::{
        AsTensor, Labels, NestedArray, Operand, SameDevice, SameDtype, SameShape, TensorLike,
        TensorOf, ToDevice, ToDtype,
    };

    pub use crate::checkpoint::CheckpointPart;
}

/// Kernels of your own, in CUDA C. The device that they run on is [`Cuda`].
pub mod cuda {
    pub use tapeless_runtime::{CudaKernel, Grid, KernelArgument, KernelOutputs};
}

/// What most programs use: `use tapeless::prelude::*`.
///
/// It leaves out [`Result`] and [`Error`], which would hide a program's own.
pub mod prelude {
    // Tensors.
    #[doc(no_inline)]
    pub use crate::{
        Cpu, Cuda, Device, Float, Index, Rng, Tensor, TensorList, bf16, dim, f16, shape,
    };

    // Axes, shapes and windows.
    #[doc(no_inline)]
    pub use crate::shape::{
        Axis, Const, Dim, Dyn, EndsIn, Every, Groups, HasChannels, One, Per, Same, Shape, Slid,
        Strided, Tiles, Ungrouped, Window, With,
    };

    // Models and their gradients.
    #[doc(no_inline)]
    pub use crate::{
        Buffer, Fan, Gradients, Init, Mode, Module, Param, Summary, differentiable, no_grad,
    };

    // Layers.
    #[doc(no_inline)]
    pub use crate::{
        BatchNorm, BatchNormOf, Conv1d, Conv1dOf, Conv2d, Conv2dOf, Conv3d, Conv3dOf,
        ConvTranspose2d, ConvTranspose2dOf, Dropout, Embedding, EmbeddingOf, GroupNorm,
        GroupNormOf, Gru, GruOf, KvCache, Layer, LayerNorm, LayerNormOf, Linear, LinearOf, Lstm,
        LstmOf, PRelu, PReluOf, RmsNorm, RmsNormOf, cached_attention, extend_cache,
    };

    // Optimizers.
    #[doc(no_inline)]
    pub use crate::optim::{
        Accumulator, Adam, AdamW, Ema, LossScale, Optimizer, ParamGroup, RmsProp, Schedule, Sgd,
    };

    // Long runs.
    #[doc(no_inline)]
    pub use crate::{Checkpoint, Interrupt, World};
}

/// What generated code calls. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use tapeless_macros::differentiate;
    pub use tapeless_runtime::__private::*;
}

/// Runs the code in the manual as doc tests.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($page:ident)*) => {$(
            #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
            mod $page {}
        )*};
    }

    pages!(
        architecture attention checkpoints contributing convolution cuda data debugging distributed errors failures
        functions indexing install limits losses modules norms performance pytorch shapes tensors training tutorial weights
    );

    #[doc = concat!("```\n", include_str!("../docs/tutorial.rs"), "```")]
    mod program_of_the_tutorial {}
}
