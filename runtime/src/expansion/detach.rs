//! `no_grad!`.

use super::GradientFree;
use super::host::AsArgument;
use super::probe::{First, Last, Second, Third};
use crate::{Param, Tensor};

/// Runs any Rust as a constant: nothing inside is differentiated, and the result is detached.
///
/// Use it in a `#[differentiable]` function for metrics, logging, and calls to ordinary functions.
/// Inside, ops run one by one and ownership is Rust's own, so borrow a tensor that you use again.
/// Elsewhere it changes nothing.
///
/// ```
/// use tapeless::prelude::*;
///
/// type Scalar = Tensor<shape![], f32, Cpu>;
///
/// #[differentiable(wrt(x))]
/// fn scaled(x: &Scalar) -> Scalar {
///     x * no_grad!(x.exp().floor())
/// }
///
/// let (_, slope) = scaled::value_and_grad(&Tensor::new(1.0, Cpu)?)?;
/// assert_eq!(slope.item()?, 2.0);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[macro_export]
macro_rules! no_grad {
    ($($code:tt)*) => {{
        let _scope = $crate::__private::unguarded();
        let result = { $($code)* };
        $crate::__private::probe(&result).detached(result)
    }};
}

/// A value whose tensors can be made constants.
///
/// Whatever is computed or cloned inside `no_grad!` is a constant already. This is for a tensor
/// that is only moved through, or borrowed.
pub trait Detach {
    /// The same type, with owned tensors for borrowed ones.
    type Detached;

    /// The value with no way back for a gradient.
    fn detached(self) -> Self::Detached;
}

// `moved_through` gives a part of the result that is just a variable, or a borrow of one.

impl<T: Detach> First<T> {
    pub fn moved_through(&self, value: T) -> T::Detached {
        value.detached()
    }
}

impl<T: GradientFree<AsArgument>> Second<T> {
    pub fn moved_through(&self, value: T) -> T {
        value
    }
}

impl<'a, T: ?Sized> Third<&'a T> {
    pub fn moved_through(&self, value: &'a T) -> &'a T
    where
        T: DetachesBehindReference,
    {
        value
    }
}

impl<T> Last<T> {
    pub fn moved_through(&self, value: T) -> T
    where
        T: HoldsNoTensor,
    {
        value
    }
}

#[diagnostic::on_unimplemented(
    message = "`no_grad!` cannot detach the tensors in a value that it only moves",
    label = "this would keep its gradient",
    note = "use or `.clone()` the value inside `no_grad!`, or leave it outside"
)]
pub trait HoldsNoTensor {}

#[diagnostic::do_not_recommend]
impl<T: Copy> HoldsNoTensor for T {}

/// No type does. A reference is `Copy`, yet leads to whatever its target holds.
#[diagnostic::on_unimplemented(
    message = "`no_grad!` cannot detach the tensors in a `{Self}` that it only borrows",
    label = "this would keep its gradient",
    note = "use or `.clone()` the value inside `no_grad!`, or leave it outside"
)]
pub trait DetachesBehindReference {}

macro_rules! tensors {
    ($($tensor:ty),*) => {$(
        #[doc(hidden)]
        impl<S, E, D> Detach for $tensor {
            type Detached = Tensor<S, E, D>;

            fn detached(self) -> Self::Detached {
                Tensor::from_raw(self.raw().clone())
            }
        }
    )*};
}

tensors!(Tensor<S, E, D>, &Tensor<S, E, D>, &Param<S, E, D>);

impl<T: Detach> Detach for Option<T> {
    type Detached = Option<T::Detached>;

    fn detached(self) -> Self::Detached {
        self.map(T::detached)
    }
}

impl<T: Detach, E> Detach for Result<T, E> {
    type Detached = Result<T::Detached, E>;

    fn detached(self) -> Self::Detached {
        self.map(T::detached)
    }
}

impl<T: Detach> Detach for Vec<T> {
    type Detached = Vec<T::Detached>;

    fn detached(self) -> Self::Detached {
        self.into_iter().map(T::detached).collect()
    }
}

impl<T: Detach, const N: usize> Detach for [T; N] {
    type Detached = [T::Detached; N];

    fn detached(self) -> Self::Detached {
        self.map(T::detached)
    }
}

macro_rules! tuples {
    ($(($($item:ident $position:tt),*))*) => {$(
        impl<$($item: Detach),*> Detach for ($($item,)*) {
            type Detached = ($($item::Detached,)*);

            fn detached(self) -> Self::Detached {
                ($(self.$position.detached(),)*)
            }
        }
    )*};
}

crate::for_tuples!(tuples);
