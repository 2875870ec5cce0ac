//! Models: structs of parameters, buffers and other modules.

mod buffer;
mod containers;
mod convert;
mod gradients;
mod mode;
mod param;
mod reduction;
mod visit;

pub use buffer::Buffer;
pub use convert::{Conversion, ConvertFrom, InDtype, OnDevice, Retarget, ToDevice, ToDtype};
pub use gradients::Gradients;
pub use mode::Mode;
pub use param::{Param, ParamId, ParamMut, ParamRef};
pub use reduction::{Bucket, HostTerms, Reduction};
pub use visit::{Path, Visit};

use crate::{Device, Float, Result};

/// A model, or part of one. Implement it with `#[derive(Module)]`.
///
/// ```
/// use tapeless::prelude::*;
///
/// #[derive(Module)]
/// struct Block<E: Float, D: Device> {
///     layers: Vec<Linear<4, 4, E, D>>,
///     dropout: Dropout,
/// }
///
/// let rng = &mut Rng::new(0);
/// let layers = vec![Linear::new(rng, Cpu)?, Linear::new(rng, Cpu)?];
/// let mut block = Block::<f32, _> { layers, dropout: Dropout::new(0.1, rng)? };
/// assert_eq!(block.parameter_count(), 40);
/// assert_eq!(block.parameter_sizes()[3], ("layers.1.bias".to_owned(), vec![4]));
///
/// block.eval();
/// let half: Block<bf16, Cpu> = block.to_dtype::<bf16>()?;
/// assert_eq!(half.dropout.mode, Mode::Eval);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a module",
    note = "put `#[derive(Module)]` on its definition",
    note = "`wrt(..)` also takes float tensors, but host numbers and indices are constants"
)]
pub trait Module: Visit {
    /// The name and sizes of each parameter, in field order. Names are PyTorch's: `layers.0.bias`.
    fn parameter_sizes(&self) -> Vec<(String, Vec<usize>)> {
        let mut parameters = Vec::new();
        self.visit(Path::Root, &mut |path, parameter| {
            parameters.push((path.to_string(), parameter.raw.sizes().to_vec()));
        });
        parameters
    }

    /// The number of elements in all parameters, frozen ones included.
    fn parameter_count(&self) -> usize {
        let mut count = 0;
        self.visit(Path::Root, &mut |_, parameter| {
            count += parameter.raw.sizes().count()
        });
        count
    }

    /// Stops training every parameter in this module. No gradient is computed for them.
    fn freeze(&mut self) {
        self.visit_mut(&mut |parameter| parameter.state.frozen = true);
    }

    /// Undoes [`freeze`](Self::freeze).
    fn unfreeze(&mut self) {
        self.visit_mut(&mut |parameter| parameter.state.frozen = false);
    }

    /// Puts every [`Mode`] in this module in training, which is how a new module starts.
    fn train(&mut self) {
        self.set_mode(Mode::Train);
    }

    /// Puts every [`Mode`] in this module in evaluation: dropout does nothing, and batch norm uses
    /// its running statistics. Gradients can still be taken.
    fn eval(&mut self) {
        self.set_mode(Mode::Eval);
    }

    /// A copy on `device`: the same type, with each `Device` parameter replaced.
    ///
    /// Its parameters are new ones, frozen where these are. A field whose type names its device
    /// stays there.
    // With the associated type as its result, rustc would report an unmovable module twice.
    #[track_caller]
    fn to_device<D: Device, Moved>(&self, device: D) -> Result<Moved>
    where
        Self: Sized + ToDevice<D, Output = Moved>,
    {
        self.converted(Conversion::to_device(device))
    }

    /// A copy in the dtype `E`: the same type, with each `Float` parameter replaced.
    ///
    /// Its parameters are new ones, frozen where these are. A field whose type names its dtype
    /// keeps it.
    #[track_caller]
    fn to_dtype<E: Float>(&self) -> Result<<Self as ToDtype<E>>::Output>
    where
        Self: Sized + ToDtype<E>,
    {
        self.converted(Conversion::to_dtype())
    }
}
