//! `f32` functions without branches or tables, so that a loop around them is vectorised.
//!
//! `FMA` says whether a multiply-add is one instruction. NaN, infinities, signed zeros, subnormals,
//! overflow and underflow behave as in C. `scripts/fit_polynomials.py` made the coefficients.
//!
//! The largest errors over all 2^32 inputs, in units in the last place of the exact result:
//!
//! | function | with `FMA` | without |
//! |---|---|---|
//! | `exp` | 1.06 | 1.04 |
//! | `expm1` | 1.61 | 1.74 |
//! | `log` | 1.27 | 1.27 |
//! | `log1p` | 1.28 | 1.34 |
//! | `tanh` | 2.52 | 2.50 |
//! | `sigmoid` | 2.49 | 2.49 |
//! | `erf` | 1.47 | 1.72 |
//!
//! The exception is `sigmoid` below -89.07, which gives 0 for a subnormal under 2.1e-39.
//!
//! `cargo test -p tapeless-kernels --lib -- --ignored --nocapture every_input` measures them.

#[cfg(test)]
mod tests;

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// `(e^r - 1 - r) / r^2`, for `|r| <= ln(2) / 2`. The constant term comes first.
const EXP: [f32; 5] = [
    4.9999997e-1,
    1.6666546e-1,
    4.1667435e-2,
    8.366277e-3,
    1.3870727e-3,
];
/// `(tanh(r) - r) / r^3`, in powers of `r^2`, for `|r| <= ln(2) / 4`.
const TANH: [f32; 2] = [-3.333124e-1, 1.3108864e-1];
/// `(log(1 + f) - f) / f^2`, for `1 + f` between `sqrt(1/2)` and `sqrt(2)`.
const LOG: [f32; 8] = [
    -4.999999e-1,
    3.3333945e-1,
    -2.5001773e-1,
    1.9962235e-1,
    -1.6570395e-1,
    1.49165e-1,
    -1.4307174e-1,
    8.737681e-2,
];
/// `erf(x) / x - 1`, in powers of `x^2`, up to 1.
const ERF_NEAR: [f32; 6] = [
    1.2837912e-1,
    -3.7612322e-1,
    1.12801455e-1,
    -2.6710276e-2,
    4.916276e-3,
    -5.6259235e-4,
];
/// `log(1 - erf(x))`, in powers of `x - 1`, from 1 to 4.
const ERF_FAR: [f32; 7] = [
    -1.8496056,
    -2.6389627,
    -8.431736e-1,
    -4.125197e-2,
    9.426983e-3,
    -1.4565231e-3,
    8.235605e-5,
];

/// The leading bits of `ln(2)`, few enough that a product with any exponent is exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

/// The logarithm of [`NEGLIGIBLE`](super::compute::Compute::NEGLIGIBLE), to the nearest integer.
const LEAST_LOG_PROBABILITY: f32 = -69.0;

const SIGN_BIT: u32 = 1 << 31;
const FRACTION_BITS: u32 = 23;
const EXPONENT_BIAS: u32 = 127;

#[inline(always)]
fn mul_add<const FMA: bool>(a: f32, b: f32, c: f32) -> f32 {
    if FMA { a.mul_add(b, c) } else { a * b + c }
}

/// Horner's rule in `x^2`, over pairs of terms. That halves the chain of dependent operations,
/// whose length, more than their number, limits a fused loop.
#[inline(always)]
fn polynomial<const FMA: bool, const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut term = (N - 1) / 2 * 2;
    let mut value = coefficients[N - 1];
    if term + 1 < N {
        value = mul_add::<FMA>(value, x, coefficients[term]);
    }
    while term > 0 {
        term -= 2;
        let pair = mul_add::<FMA>(coefficients[term + 1], x, coefficients[term]);
        value = mul_add::<FMA>(value, x * x, pair);
    }
    value
}

/// Unlike `f32::min`, this keeps NaN, and is one instruction.
#[inline(always)]
fn at_most(x: f32, limit: f32) -> f32 {
    if x > limit { limit } else { x }
}

#[inline(always)]
fn at_least(x: f32, limit: f32) -> f32 {
    if x < limit { limit } else { x }
}

/// The integer `n` nearest to `x * factor`, and a word whose low bits are `n + bias`.
#[inline(always)]
fn nearest_integer<const FMA: bool>(x: f32, factor: f32, bias: u32) -> (f32, u32) {
    // Floats of this size are one apart, so the addition rounds to an integer.
    let shifter = ((3 << (FRACTION_BITS - 1)) + bias) as f32;
    let shifted = mul_add::<FMA>(x, factor, shifter);
    (shifted - shifter, shifted.to_bits())
}

/// `x - n ln(2)`, without the cancellation.
#[inline(always)]
fn remainder<const FMA: bool>(x: f32, n: f32) -> f32 {
    mul_add::<FMA>(n, -LN_2_LOW, mul_add::<FMA>(n, -LN_2_HIGH, x))
}

#[inline(always)]
fn power_of_two(biased_exponent: u32) -> f32 {
    f32::from_bits(biased_exponent << FRACTION_BITS)
}

/// `e^r - 1`, for `|r| <= ln(2) / 2`.
#[inline(always)]
fn expm1_near_zero<const FMA: bool>(r: f32) -> f32 {
    mul_add::<FMA>(r * r, polynomial::<FMA, _>(r, EXP), r)
}

#[inline(always)]
pub(crate) fn exp<const FMA: bool>(x: f32) -> f32 {
    // At the lower limit both factors below are exactly zero. A masked score thus causes no
    // underflow, which is slow on some processors.
    let x = at_most(at_least(x, -176.0), 89.0);
    let (n, biased) = nearest_integer::<FMA>(x, LOG2_E, 2 * EXPONENT_BIAS);
    let near = expm1_near_zero::<FMA>(remainder::<FMA>(x, n));
    // 2^n is applied in halves, since it may be no normal number itself.
    let half = power_of_two(biased >> 1);
    let other_half = f32::from_bits((biased << FRACTION_BITS).wrapping_sub(half.to_bits()));
    mul_add::<FMA>(near, half, half) * other_half
}

/// As [`exp`] up to 88, but 0 below [`LEAST_LOG_PROBABILITY`].
#[inline(always)]
pub(crate) fn probability<const FMA: bool>(x: f32) -> f32 {
    let limited = at_most(at_least(x, LEAST_LOG_PROBABILITY), 89.0);
    let (n, biased) = nearest_integer::<FMA>(limited, LOG2_E, EXPONENT_BIAS);
    let near = expm1_near_zero::<FMA>(remainder::<FMA>(limited, n));
    let scale = power_of_two(biased);
    let value = mul_add::<FMA>(near, scale, scale);
    if x < LEAST_LOG_PROBABILITY {
        0.0
    } else {
        value
    }
}

#[inline(always)]
pub(crate) fn expm1<const FMA: bool>(x: f32) -> f32 {
    let limited = at_most(at_least(x, -20.0), 89.0);
    // Half the result is computed, since 2^n may overflow where the result does not.
    let (n, biased) = nearest_integer::<FMA>(limited, LOG2_E, EXPONENT_BIAS - 1);
    let scale = power_of_two(biased);
    let near = expm1_near_zero::<FMA>(remainder::<FMA>(limited, n));
    let half = mul_add::<FMA>(near, scale, scale - 0.5);
    if x.abs() < f32::EPSILON / 4.0 {
        x
    } else {
        half + half
    }
}

/// `log(x) + exponent ln(2) + correction`, for a positive normal `x` and a tiny `correction`.
#[inline(always)]
fn log_of_normal<const FMA: bool>(x: f32, exponent: f32, correction: f32) -> f32 {
    let excess = x
        .to_bits()
        .wrapping_sub(FRAC_1_SQRT_2.to_bits())
        .cast_signed()
        >> FRACTION_BITS;
    let f = f32::from_bits(
        x.to_bits()
            .wrapping_sub(excess.cast_unsigned() << FRACTION_BITS),
    ) - 1.0;
    let n = excess as f32 + exponent;
    let small = mul_add::<FMA>(n, LN_2_LOW, correction);
    let small = mul_add::<FMA>(f * f, polynomial::<FMA, _>(f, LOG), small);
    mul_add::<FMA>(n, LN_2_HIGH, f + small)
}

/// `logarithm` if `x` is positive and finite, and otherwise the logarithm that `x` should have.
#[inline(always)]
fn with_log_edges(x: f32, logarithm: f32) -> f32 {
    let not_positive = if x == 0.0 {
        f32::NEG_INFINITY
    } else {
        f32::NAN
    };
    let positive = if x < f32::INFINITY { logarithm } else { x };
    if x > 0.0 { positive } else { not_positive }
}

#[inline(always)]
pub(crate) fn log<const FMA: bool>(x: f32) -> f32 {
    let subnormal = x < f32::MIN_POSITIVE;
    let scale = if subnormal {
        (1 << FRACTION_BITS) as f32
    } else {
        1.0
    };
    let exponent = if subnormal {
        -(FRACTION_BITS as f32)
    } else {
        0.0
    };
    with_log_edges(x, log_of_normal::<FMA>(x * scale, exponent, 0.0))
}

#[inline(always)]
pub(crate) fn log1p<const FMA: bool>(x: f32) -> f32 {
    let sum = 1.0 + x;
    let lost = x - (sum - 1.0);
    let value = with_log_edges(sum, log_of_normal::<FMA>(sum, 0.0, lost / sum));
    if x == 0.0 { x } else { value }
}

#[inline(always)]
pub(crate) fn tanh<const FMA: bool>(x: f32) -> f32 {
    // With x = n ln(2) / 2 + r, this is the addition formula, where the first term's tanh is
    // (2^n - 1) / (2^n + 1). The curve is flat wherever the error of `LN_2` adds up.
    let limited = at_most(at_least(x, -10.0), 10.0);
    let (n, biased) = nearest_integer::<FMA>(limited, 2.0 * LOG2_E, EXPONENT_BIAS);
    let r = mul_add::<FMA>(n, -LN_2 / 2.0, limited);
    let near = mul_add::<FMA>(r * r * r, polynomial::<FMA, _>(r * r, TANH), r);
    let (below, above) = (power_of_two(biased) - 1.0, power_of_two(biased) + 1.0);
    let value = mul_add::<FMA>(near, above, below) / mul_add::<FMA>(near, below, above);
    // Only -0 has lost its sign.
    f32::from_bits(value.to_bits() | x.to_bits() & SIGN_BIT)
}

/// `1 / (1 + e^-x)`, which needs less of the exponential's range than [`exp`] pays for.
#[inline(always)]
pub(crate) fn sigmoid<const FMA: bool>(x: f32) -> f32 {
    let exponent = -at_most(at_least(x, -89.5), 20.0);
    let (n, biased) = nearest_integer::<FMA>(exponent, LOG2_E, EXPONENT_BIAS - 1);
    let r = remainder::<FMA>(exponent, n);
    let growth = 1.0 + expm1_near_zero::<FMA>(r);
    // Both sides are halved, so that the power of two is infinite only where `e^-x` is.
    0.5 / mul_add::<FMA>(growth, power_of_two(biased), 0.5)
}

#[inline(always)]
pub(crate) fn erf<const FMA: bool>(x: f32) -> f32 {
    let magnitude = at_most(x.abs(), 4.0);
    let excess = polynomial::<FMA, _>(magnitude * magnitude, ERF_NEAR);
    let near = mul_add::<FMA>(magnitude, excess, magnitude);
    // The tail is small beside 1, so its exponential needs no care over range or rounding.
    let log_tail = polynomial::<FMA, _>(magnitude - 1.0, ERF_FAR);
    let (n, biased) = nearest_integer::<FMA>(log_tail, LOG2_E, EXPONENT_BIAS);
    let growth = expm1_near_zero::<FMA>(mul_add::<FMA>(n, -LN_2, log_tail));
    let far = mul_add::<FMA>(-growth, power_of_two(biased), 1.0 - power_of_two(biased));
    (if magnitude > 1.0 { far } else { near }).copysign(x)
}
