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
