//! The typed tensor.

mod create;
mod display;
mod habits;
mod operand;
mod read;

use std::marker::PhantomData;

pub use create::NestedArray;
pub(crate) use create::position_of;
pub use operand::{AsTensor, Operand, RawOperand};
pub(crate) use read::{read, transfer};

use crate::autodiff::{Value, guard};
use crate::expansion::or_panic;
use crate::raw::RawTensor;
use crate::shape::{Dim, HasAxis, SealedAxis, Shape, from_front};
use crate::{Device, Dtype, Index, Result};

/// An array of shape `S` and dtype `E` on device `D`.
///
/// Tensors are immutable, and cloning one shares its memory. Ops take their operands owned or
/// borrowed. Outside a `#[differentiable]` function they run at once, one kernel each, and panic
/// with an [`Error`](crate::Error)'s text if run-time sizes disagree.
///
/// ```
/// use tapeless::prelude::*;
///
/// dim!(Batch);
///
/// let values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
/// let x: Tensor<shape![Batch, 3], f32, Cpu> = Tensor::from_slice(&values, (Batch(2), Const), Cpu)?;
/// let centred = &x - x.mean_keep::<1>(); // [Batch, 3] - [Batch, One]
/// assert_eq!(centred.relu().sum_axis::<1>().to_vec()?, [1.0, 1.0]);
/// # Ok::<(), tapeless::Error>(())
/// ```
///
/// An op takes the position of an axis as its parameter `AT`: 0 is the first, and -1 the last. The
/// generic parameters after that can mostly be left as `_`.
///
/// # Methods by topic
///
/// - **Making one:** [`new`](Self::new), [`from_slice`](Self::from_slice), [`zeros`](Self::zeros),
///   [`ones`](Self::ones), [`full`](Self::full), [`uniform`](Self::uniform),
///   [`normal`](Self::normal), [`from_indices`](Self::from_indices), [`arange`](Self::arange),
///   [`randint`](Self::randint), [`randperm`](Self::randperm).
/// - **Making one like another:** [`zeros_like`](Self::zeros_like), [`ones_like`](Self::ones_like),
///   [`full_like`](Self::full_like), [`uniform_like`](Self::uniform_like),
///   [`normal_like`](Self::normal_like).
/// - **Asking about it:** [`shape`](Self::shape), [`dim`](Self::dim), [`sizes`](Self::sizes),
///   [`element_count`](Self::element_count), [`strides`](Self::strides), [`device`](Self::device),
///   [`bound`](Self::bound).
/// - **Reading and converting:** [`item`](Self::item), [`to_vec`](Self::to_vec),
///   [`to_device`](Self::to_device), [`cast`](Self::cast), [`to_indices`](Self::to_indices),
///   [`to_bins`](Self::to_bins), [`one_hot`](Self::one_hot).
/// - **Arithmetic:** [`abs`](Self::abs), [`sqrt`](Self::sqrt), [`exp`](Self::exp),
///   [`log`](Self::log), [`pow`](Self::pow), [`clamp`](Self::clamp), [`maximum`](Self::maximum) and
///   more, beside the operators `+ - * /`.
/// - **Activations:** [`relu`](Self::relu), [`gelu`](Self::gelu), [`silu`](Self::silu),
///   [`sigmoid`](Self::sigmoid), [`tanh`](Self::tanh), [`softmax`](Self::softmax),
///   [`log_softmax`](Self::log_softmax), [`dropout`](Self::dropout) and more.
/// - **Masks:** [`gt`](Self::gt), [`eq`](Self::eq), [`select`](Self::select),
///   [`masked_fill`](Self::masked_fill), [`masked_select`](Self::masked_select),
///   [`nonzero`](Self::nonzero), [`tril`](Self::tril), [`triu`](Self::triu), the other comparisons,
///   and the operators `& | !`.
/// - **Reductions:** [`sum`](Self::sum), [`mean`](Self::mean), [`max`](Self::max),
///   [`min`](Self::min), [`var`](Self::var), [`std`](Self::std), [`norm`](Self::norm),
///   [`logsumexp`](Self::logsumexp). Each also comes as `_axis`, which removes an axis, and as
///   `_keep`.
/// - **Along an axis:** [`argmax`](Self::argmax), [`argmin`](Self::argmin),
///   [`cumsum`](Self::cumsum), [`sort`](Self::sort), [`argsort`](Self::argsort),
///   [`topk`](Self::topk), [`unique`](Self::unique), [`flip`](Self::flip).
/// - **Shapes:** [`reshape`](Self::reshape), [`reshape_as`](Self::reshape_as),
///   [`retype`](Self::retype), [`flatten`](Self::flatten), [`squeeze`](Self::squeeze),
///   [`unsqueeze`](Self::unsqueeze), [`transpose`](Self::transpose), [`t`](Self::t),
///   [`permute`](Self::permute), [`broadcast_to`](Self::broadcast_to).
/// - **Parts and joins:** [`narrow`](Self::narrow), [`split`](Self::split),
///   [`unbind`](Self::unbind), [`concat`](Self::concat), [`pad`](Self::pad), and
///   [`TensorList`](crate::TensorList) for any number.
/// - **Indices:** [`index_select`](Self::index_select), [`gather`](Self::gather),
///   [`embedding`](Self::embedding), [`index_add`](Self::index_add),
///   [`index_copy`](Self::index_copy), [`segment_sum`](Self::segment_sum),
///   [`segment_mean`](Self::segment_mean), [`segment_max`](Self::segment_max).
/// - **Products:** [`matmul`](Self::matmul), [`linear`](Self::linear).
/// - **Images:** [`conv2d`](Self::conv2d), [`conv_transpose2d`](Self::conv_transpose2d),
///   [`max_pool2d`](Self::max_pool2d), [`avg_pool2d`](Self::avg_pool2d),
///   [`adaptive_avg_pool2d`](Self::adaptive_avg_pool2d),
///   [`upsample_nearest2d`](Self::upsample_nearest2d),
///   [`upsample_bilinear2d`](Self::upsample_bilinear2d), and the like for other ranks.
/// - **Norms:** [`layer_norm`](Self::layer_norm), [`rms_norm`](Self::rms_norm),
///   [`group_norm`](Self::group_norm), [`batch_norm`](Self::batch_norm).
/// - **Attention:** [`split_heads`](Self::split_heads), [`merge_heads`](Self::merge_heads),
///   [`repeat_heads`](Self::repeat_heads), [`rotary`](Self::rotary),
///   [`attention`](Self::attention), [`causal_attention`](Self::causal_attention),
///   [`masked_attention`](Self::masked_attention).
/// - **Losses:** [`cross_entropy`](Self::cross_entropy), [`nll`](Self::nll), [`mse`](Self::mse),
///   [`l1`](Self::l1), [`huber`](Self::huber), [`bce_with_logits`](Self::bce_with_logits). Each
///   also comes as `_each`, which gives the terms.
/// - **Sampling:** [`bernoulli`](Self::bernoulli), [`categorical`](Self::categorical).
/// - **Gradients:** [`detach`](Self::detach), [`inspect_gradient`](Self::inspect_gradient),
///   [`map_gradient`](Self::map_gradient).
// No parameter has a default, since rustc would leave a defaulted `Cpu` out of its messages.
#[must_use = "an op gives a new tensor, and leaves its operands as they are"]
pub struct Tensor<S, E, D> {
    pub(crate) value: Value,
    types: Types<S, E, D>,
}

type Types<S, E, D> = PhantomData<fn() -> (S, E, D)>;

impl<S, E, D> Tensor<S, E, D> {
    /// The caller vouches for the types. A wrong one cannot cause an access out of bounds, since
    /// ops and kernels go by what the value says of itself.
    pub(crate) fn from_value(value: Value) -> Self {
        Self {
            value,
            types: PhantomData,
        }
    }

    pub(crate) fn from_raw(raw: RawTensor) -> Self {
        Self::from_value(Value::constant(raw))
    }

    /// The result of an op that was called outside `#[differentiable]`.
    #[track_caller]
    pub(crate) fn or_panic(result: Result<Value>) -> Self {
        Self::from_value(or_panic(result))
    }

    pub(crate) fn raw(&self) -> &RawTensor {
        &self.value.raw
    }
}

/// What a tensor knows of itself. None of these waits for a GPU.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// The axes as values, such as `(Batch(32), Const::<64>)`.
    pub fn shape(&self) -> S {
        S::from_sizes(self.sizes())
    }

    /// The axis at position `AT` as a value. `-1` is the last.
    pub fn dim<const AT: isize>(&self) -> S::Axis
    where
        S: HasAxis<AT>,
    {
        SealedAxis::from_size(self.sizes()[from_front(AT, S::RANK)])
    }

    /// The size of each axis.
    pub fn sizes(&self) -> &[usize] {
        self.raw().sizes()
    }

    /// How many elements apart in memory the neighbours along each axis are. Zero means that one
    /// element is repeated, as in the gradient of a sum.
    pub fn strides(&self) -> &[usize] {
        &self.raw().layout().strides
    }

    /// The number of elements.
    pub fn element_count(&self) -> usize {
        self.raw().sizes().count()
    }

    /// The device that holds the elements.
    pub fn device(&self) -> D {
        D::from_raw(self.raw().device())
    }

    /// The same values as a constant: no gradient flows back through the result.
    pub fn detach(&self) -> Self {
        Self::from_raw(self.raw().clone())
    }
}

impl<S: Shape, N: Dim, D: Device> Tensor<S, Index<N>, D> {
    /// The axis that every index is known to fit.
    pub fn bound(&self) -> N {
        N::from_size(self.raw().bound().expect("indices have a bound"))
    }
}

crate::expansion::accessors!(
    [S, E, D] Tensor<S, E, D>:
    __shape __dim[const AT: isize] __sizes __element_count __device __detach __bound __is_frozen
    __strides
);

impl<S, E, D> Clone for Tensor<S, E, D> {
    fn clone(&self) -> Self {
        Self::from_value(guard::alias(&self.value))
    }
}
