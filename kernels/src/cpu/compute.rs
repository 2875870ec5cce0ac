//! The two types that arithmetic runs in.

use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::Pod;

use super::isa::Isa;
use super::math;
use crate::DType;

/// A type that kernels read and write tensors as.
pub(crate) trait Stored: Pod + Send + Sync {
    const DTYPE: DType;
}

impl Stored for f32 {
    const DTYPE: DType = DType::F32;
}

impl Stored for f64 {
    const DTYPE: DType = DType::F64;
}

impl Stored for i64 {
    const DTYPE: DType = DType::I64;
}

/// `f32` or `f64`. `FMA` says whether the code is compiled for a set that [`Isa::has_fma`].
pub(crate) trait Compute:
    Stored
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const ZERO: Self;
    const ONE: Self;
    const NEG_INFINITY: Self;
    const MIN_POSITIVE: Self;
    /// Products of anything smaller are likely to be subnormal, and each of those takes some
    /// processors a hundred cycles. Where training makes such numbers in bulk, they count as 0.
    const NEGLIGIBLE: Self;

    fn rounded(value: f64) -> Self;
    fn is_nan(self) -> bool;
    fn abs(self) -> Self;
    fn floor(self) -> Self;
    fn sqrt(self) -> Self;
    fn sin(self) -> Self;
    fn cos(self) -> Self;
    fn powf(self, exponent: Self) -> Self;
    fn exp<const FMA: bool>(self) -> Self;
    fn probability<const FMA: bool>(self) -> Self;
    fn expm1<const FMA: bool>(self) -> Self;
    fn log<const FMA: bool>(self) -> Self;
    fn log1p<const FMA: bool>(self) -> Self;
    fn tanh<const FMA: bool>(self) -> Self;
    fn sigmoid<const FMA: bool>(self) -> Self;
    fn erf<const FMA: bool>(self) -> Self;

    /// [`Self::exp`], inside [`Isa::run`].
    #[inline(always)]
    fn exp_on(self, isa: Isa) -> Self {
        match isa.has_fma() {
            true => self.exp::<true>(),
            false => self.exp::<false>(),
        }
    }

    /// The same for a probability that is no result itself, and so is 0 if [`Self::NEGLIGIBLE`].
    #[inline(always)]
    fn probability_on(self, isa: Isa) -> Self {
        match isa.has_fma() {
            true => self.probability::<true>(),
            false => self.probability::<false>(),
        }
    }

    /// [`Self::log`], inside [`Isa::run`].
    #[inline(always)]
    fn log_on(self, isa: Isa) -> Self {
        match isa.has_fma() {
            true => self.log::<true>(),
            false => self.log::<false>(),
        }
    }
}

macro_rules! compute {
    ($type:ident { $($function:ident: $implementation:expr,)* }) => {
        impl Compute for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const NEG_INFINITY: Self = $type::NEG_INFINITY;
            const MIN_POSITIVE: Self = $type::MIN_POSITIVE;
            const NEGLIGIBLE: Self = 1e8 * $type::MIN_POSITIVE;

            #[inline(always)]
            fn rounded(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn is_nan(self) -> bool {
                $type::is_nan(self)
            }
            #[inline(always)]
            fn powf(self, exponent: Self) -> Self {
                $type::powf(self, exponent)
            }
            compute!(@inherent $type: abs floor sqrt sin cos);
            $(
                #[inline(always)]
                fn $function<const FMA: bool>(self) -> Self {
                    $implementation(self)
                }
            )*
        }
    };
    (@inherent $type:ident: $($function:ident)*) => {$(
        #[inline(always)]
        fn $function(self) -> Self {
            $type::$function(self)
        }
    )*};
}

compute!(f32 {
    exp: math::exp::<FMA>,
    probability: math::probability::<FMA>,
    expm1: math::expm1::<FMA>,
    log: math::log::<FMA>,
    log1p: math::log1p::<FMA>,
    tanh: math::tanh::<FMA>,
    sigmoid: math::sigmoid::<FMA>,
    erf: math::erf::<FMA>,
});

compute!(f64 {
    exp: f64::exp,
    probability: f64_probability,
    expm1: f64::exp_m1,
    log: f64::ln,
    log1p: f64::ln_1p,
    tanh: f64::tanh,
    sigmoid: f64_sigmoid,
    erf: libm::erf,
});

#[inline(always)]
fn f64_probability(x: f64) -> f64 {
    /// The logarithm of [`Compute::NEGLIGIBLE`], to the nearest integer.
    const LEAST: f64 = -690.0;
    if x < LEAST { 0.0 } else { x.exp() }
}

#[inline(always)]
fn f64_sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// Evaluates `$body` with `$compute` naming the type that the float `$dtype` computes in.
macro_rules! with_compute {
    ($dtype:expr, $compute:ident => $body:expr) => {{
        assert!($dtype.is_float(), "this kernel takes only floats");
        $crate::cpu::convert::with_type!($dtype, $compute => $body, {
            $crate::DType::F64 => f64, _ => f32
        })
    }};
}

pub(crate) use with_compute;
