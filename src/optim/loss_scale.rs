//! Dynamic loss scaling.

use crate::__private::error;
use crate::{Device, ErrorKind, Float, Gradients, Result, Tensor};

/// Keeps the small gradients of an `f16` model from rounding to zero.
///
/// The backward pass starts from a large [`cotangent`](Self::cotangent) instead of 1, and
/// [`unscale`](Self::unscale) divides it out again. The scale halves after an overflow, and doubles
/// after a run of steps without one. `bf16` has the range of `f32`, and needs none of this.
///
/// ```
/// use tapeless::prelude::*;
///
/// #[differentiable(wrt(x))]
/// fn loss(x: &Param<shape![], f16, Cpu>) -> Tensor<shape![], f16, Cpu> {
///     x.square()
/// }
///
/// let mut x = Param::new(Tensor::full((), 0.25, Cpu)?);
/// let (mut optimizer, mut scale) = (Sgd::new(0.25), LossScale::new());
/// let (_, mut gradients) = loss::vjp(&x, &scale.cotangent(Cpu)?)?;
/// if scale.unscale(&mut gradients)? {
///     optimizer.step(&mut x, &gradients)?;
/// }
/// assert_eq!(x.item()?.to_f32(), 0.125);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct LossScale {
    pub(crate) scale: f64,
    growth_interval: u64,
    /// The steps without an overflow since the scale last changed.
    pub(crate) good_steps: u64,
}

impl LossScale {
    /// A scale of 32,768, the largest power of two in `f16`, which doubles after 2,000 good steps.
    pub fn new() -> Self {
        Self {
            scale: 32_768.0,
            growth_interval: 2000,
            good_steps: 0,
        }
    }

    /// Sets the scale to start from.
    #[must_use]
    pub fn starting_at(mut self, scale: f64) -> Self {
        self.scale = scale;
        self
    }

    /// Sets how many steps in a row must be finite before the scale doubles.
    #[must_use]
    pub fn growth_interval(mut self, steps: u64) -> Self {
        self.growth_interval = steps;
        self
    }

    /// The scale now.
    pub fn value(&self) -> f64 {
        self.scale
    }

    /// The last argument of `loss::vjp`, which then gives the loss as it is and scaled gradients.
    ///
    /// # Errors
    /// If the scale is not a power of two from 1 to 2¹²⁷, or memory runs out.
    #[track_caller]
    pub fn cotangent<E: Float, D: Device>(&self, device: D) -> Result<Tensor<(), E, D>> {
        self.check("LossScale::cotangent")?;
        Tensor::full((), self.scale, device)
    }

    /// Divides the scale out of `gradients`, and says whether they are finite. If not, skip the step.
    ///
    /// Call it once for each step: after any accumulation, and before clipping. On a GPU, the answer
    /// waits for the backward pass.
    ///
    /// # Errors
    /// If the gradients are not finite at a scale of 1, where no later step could do better.
    #[track_caller]
    pub fn unscale<M: ?Sized>(&mut self, gradients: &mut Gradients<M>) -> Result<bool> {
        const OP: &str = "LossScale::unscale";
        self.check(OP)?;
        let finite = gradients.norm()?.item()?.is_finite();
        if !finite && self.scale == 1.0 {
            let message = "the gradients are not finite even at a scale of 1; \
                           `detect_anomalies` finds the op that is at fault";
            return Err(error(OP, ErrorKind::Anomaly, message));
        }
        gradients.scale(self.scale.recip())?;
        self.good_steps = self.good_steps.saturating_add(1);
        if !finite {
            (self.scale, self.good_steps) = (self.scale / 2.0, 0);
        } else if self.good_steps >= self.growth_interval {
            (self.scale, self.good_steps) = (LARGEST.min(self.scale * 2.0), 0);
        }
        Ok(finite)
    }

    /// Any other number would be rounded in the cotangent, and not divide out exactly.
    #[track_caller]
    fn check(&self, op: &'static str) -> Result<()> {
        let scale = self.scale;
        if (1.0..=LARGEST).contains(&scale) && scale.to_bits().trailing_zeros() >= FRACTION_BITS {
            return Ok(());
        }
        let message = format!("the loss scale is {scale}, not a power of two from 1 to 2^127");
        Err(error(op, ErrorKind::InvalidArgument, message))
    }
}

const LARGEST: f64 = (1u128 << 127) as f64;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

impl Default for LossScale {
    fn default() -> Self {
        Self::new()
    }
}
