//! The types of a tensor's elements.

use std::fmt::{Debug, Display};
use std::marker::PhantomData;

use bytemuck::Pod;
use half::{bf16, f16};
use tapeless_kernels::DType;

use crate::expansion::{Carries, Constant, Flow, HostValue};
use crate::shape::Dim;

/// The type of a tensor's elements: a [`Float`], `bool`, `u8`, `i32`, `i64` or an [`Index`].
#[diagnostic::on_unimplemented(
    message = "tensors cannot hold `{Self}`",
    note = "the dtypes are `f32`, `f64`, `f16`, `bf16`, `bool`, `u8`, `i32`, `i64` and `Index<N>`"
)]
pub trait Dtype: Storage + Copy + Debug + Send + Sync + 'static {
    /// An element as the host sees it: the dtype itself, or `usize` for an index.
    type Host: Copy + Debug + Display + PartialEq + Send + Sync + 'static;

    #[doc(hidden)]
    fn load(stored: Self::Stored) -> Self::Host;

    #[doc(hidden)]
    fn as_float(_: Self::Host) -> Option<f64> {
        None
    }
}

/// How a dtype is stored. Being unnameable, it also seals [`Dtype`].
pub trait Storage {
    const DTYPE: DType;
    const NAME: &'static str;
    type Stored: Pod;
    /// Whether tensors of this dtype can carry a gradient.
    type Flow: Flow;
}

/// A dtype whose every value is valid, which is any but an [`Index`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a plain element type",
    note = "the plain dtypes are `f32`, `f64`, `f16`, `bf16`, `bool`, `u8`, `i32` and `i64`",
    note = "indices are checked against their bound, so they are made by `Tensor::from_indices`"
)]
pub trait Element: Dtype<Host = Self> + HostValue + Display + PartialEq {
    #[doc(hidden)]
    fn store(self) -> Self::Stored;
}

/// A dtype that supports arithmetic and gradients: `f32`, `f64`, [`f16`](struct@f16) or [`bf16`].
///
/// The two half types compute and accumulate in `f32`.
#[diagnostic::on_unimplemented(
    message = "this needs a tensor of floats, found one of `{Self}`",
    label = "not a float",
    note = "convert it with `.cast::<f32>()`; a generic dtype needs the bound `Float`"
)]
pub trait Float: Element + Comparable + Number + Storage<Flow = Carries> {}

/// A dtype whose tensors can be compared: any but `i64`, which an `f64` cannot hold exactly.
#[diagnostic::on_unimplemented(
    message = "tensors of `{Self}` cannot be compared",
    note = "convert them first, with `.cast::<i32>()` or `.cast::<f64>()`"
)]
pub trait Comparable: Dtype {}

/// The dtype of positions along an axis `N`, such as class labels or token ids.
///
/// Values are checked when they enter, and the tensor remembers the bound that they were checked
/// against, so no op can index out of range.
///
/// ```
/// use tapeless::prelude::*;
///
/// let labels = Tensor::from_indices(&[2, 0], (Const::<2>,), Const::<3>, Cpu)?;
/// assert_eq!((labels.to_vec()?, labels.bound()), (vec![2, 0], Const::<3>));
/// assert!(Tensor::from_indices(&[3, 0], (Const::<2>,), Const::<3>, Cpu).is_err());
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Index<N>(PhantomData<N>);

impl<N: Dim> Storage for Index<N> {
    const DTYPE: DType = DType::U32;
    const NAME: &'static str = "Index";
    type Stored = u32;
    type Flow = Constant;
}

impl<N: Dim> Dtype for Index<N> {
    type Host = usize;

    fn load(stored: u32) -> usize {
        stored as usize
    }
}

impl<N: Dim> Comparable for Index<N> {}

macro_rules! elements {
    ($($element:ident: $dtype:ident, $stored:ty, $flow:ty, $load:expr $(, $widen:expr)?;)*) => {$(
        impl Storage for $element {
            const DTYPE: DType = DType::$dtype;
            const NAME: &'static str = stringify!($element);
            type Stored = $stored;
            type Flow = $flow;
        }

        impl Dtype for $element {
            type Host = Self;

            #[inline]
            fn load(stored: $stored) -> Self {
                $load(stored)
            }

            $(fn as_float(value: Self) -> Option<f64> {
                Some($widen(value))
            })?
        }

        #[diagnostic::do_not_recommend]
        impl Element for $element {
            #[inline]
            fn store(self) -> $stored {
                self.into()
            }
        }
    )*};
}

elements! {
    f16: F16, f16, Carries, Self::from, f64::from;
    bf16: BF16, bf16, Carries, Self::from, f64::from;
    f32: F32, f32, Carries, Self::from, f64::from;
    f64: F64, f64, Carries, Self::from, f64::from;
    bool: Bool, u8, Constant, |byte| byte != 0;
    u8: U8, u8, Constant, Self::from;
    i32: I32, i32, Constant, Self::from;
    i64: I64, i64, Constant, Self::from;
}

macro_rules! mark {
    ($marker:ident for $($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl $marker for $type {}
    )*};
}

mark!(Float for f16, bf16, f32, f64);
mark!(Comparable for f16, bf16, f32, f64, bool, u8, i32);

/// A host number that can stand beside a tensor in an op. It reaches the kernel as an `f64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a tensor nor a number",
    label = "expected a tensor or a number"
)]
pub trait Number: Copy + SealedNumber {
    /// The nearest `f64`.
    fn to_f64(self) -> f64;
}

/// A host integer that can be checked and turned into an [`Index`].
pub trait Integer: Number + Display + TryInto<u32> {}

pub trait SealedNumber {}

macro_rules! numbers {
    ($($number:ty),* => |$value:ident| $to_f64:expr) => {$(
        impl SealedNumber for $number {}
        impl SealedNumber for &$number {}

        #[diagnostic::do_not_recommend]
        impl Number for $number {
            #[inline]
            fn to_f64(self) -> f64 {
                let $value = self;
                $to_f64
            }
        }

        #[diagnostic::do_not_recommend]
        impl Number for &$number {
            #[inline]
            fn to_f64(self) -> f64 {
                Number::to_f64(*self)
            }
        }
    )*};
}

numbers!(f16, bf16, f32 => |value| f64::from(value));
numbers!(f64 => |value| value);
numbers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => |value| value as f64);
mark!(Integer for u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
