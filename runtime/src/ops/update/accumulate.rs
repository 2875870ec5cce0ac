//! The weighted mean of several micro-batches' gradients.

use std::fmt;

use super::{Factor, blend, check_below, launch_updates, make_writable};
use crate::error::Blame;
use crate::executor::Executor;
use crate::module::ParamId;
use crate::raw::RawTensor;
use crate::{ErrorKind, Gradients, Result};

/// Adds up the gradients of micro-batches, to give those of the batch that they make together.
///
/// Each comes with the number of examples or tokens that its loss is the mean of, so a short
/// micro-batch counts for less. The sums of half types are kept in `f32`.
///
/// ```
/// use tapeless::prelude::*;
///
/// type Gain = Param<shape![], f32, Cpu>;
///
/// #[differentiable(wrt(gain))]
/// fn loss(gain: &Gain, x: &Tensor<shape![Dyn], f32, Cpu>) -> Tensor<shape![], f32, Cpu> {
///     (x * gain).mean()
/// }
///
/// let (gain, mut accumulator) = (Param::new(Tensor::new(1.0, Cpu)?), Accumulator::new());
/// for x in [&[1.0, 2.0, 3.0][..], &[6.0]] {
///     let batch = Tensor::from_slice(x, (Dyn(x.len()),), Cpu)?;
///     accumulator.add(loss::value_and_grad(&gain, &batch)?.1, x.len())?;
/// }
/// let mean = accumulator.take_mean()?.get(&gain)?.unwrap();
/// assert!((mean.item()? - 3.0).abs() < 1e-6);
/// # Ok::<(), tapeless::Error>(())
/// ```
pub struct Accumulator<M: ?Sized> {
    /// The sum of each micro-batch's gradients times its weight. Its factor is on the host.
    sum: Option<Gradients<M>>,
    weight: f64,
}

impl<M: ?Sized> Accumulator<M> {
    /// An accumulator with nothing in it.
    pub fn new() -> Self {
        Self {
            sum: None,
            weight: 0.0,
        }
    }

    /// Adds the gradients of a loss that is a mean over `count` examples or tokens.
    ///
    /// With a count of zero they are ignored, even if they are NaN.
    ///
    /// # Errors
    /// If they are another model's than those before, `count` is negative or not finite, or memory
    /// runs out. The sum is unchanged then.
    #[track_caller]
    pub fn add(&mut self, gradients: Gradients<M>, count: impl crate::Number) -> Result<()> {
        let (blame, weight) = (Blame::caller("Accumulator::add"), count.to_f64());
        check_below("count", weight, f64::INFINITY, blame)?;
        let absent = || Gradients::new(gradients.ids().map(|id| (id, None)).collect());
        let sum = self.sum.get_or_insert_with(absent);
        if !sum.ids().eq(gradients.ids()) {
            return Err(Gradients::<M>::foreign(blame));
        }
        if weight == 0.0 {
            return Ok(());
        }
        let (unit, factor) = (weight * gradients.factor.host, &gradients.factor);
        if self.weight == 0.0 && factor.device.is_none() && unit.is_normal() {
            // The first becomes the sum as it is, with no copy.
            *sum = gradients;
            sum.factor.host = unit;
        } else {
            let rate = weight / sum.factor.host;
            add(&mut sum.entries, gradients.entries, factor, rate, blame)?;
        }
        self.weight += weight;
        Ok(())
    }

    /// The weighted mean of what was added, which leaves this empty. If every count was zero, no
    /// parameter has a gradient.
    ///
    /// # Errors
    /// If nothing was added.
    #[track_caller]
    pub fn take_mean(&mut self) -> Result<Gradients<M>> {
        let Self { sum, weight } = std::mem::take(self);
        let Some(mut mean) = sum else {
            let blame = Blame::caller("Accumulator::take_mean");
            return Err(blame.error(ErrorKind::InvalidArgument, "no gradients were added"));
        };
        if weight > 0.0 {
            mean.factor.host /= weight;
        }
        Ok(mean)
    }

    /// Whether nothing has been added since the last [`take_mean`](Self::take_mean).
    pub fn is_empty(&self) -> bool {
        self.sum.is_none()
    }
}

fn add(
    sums: &mut [(ParamId, Option<RawTensor>)],
    terms: Vec<(ParamId, Option<RawTensor>)>,
    factor: &Factor,
    rate: f64,
    blame: Blame,
) -> Result<()> {
    let mut ready = Vec::with_capacity(sums.len());
    for ((_, sum), (_, term)) in sums.iter_mut().zip(terms) {
        let Some(term) = term else { continue };
        let (on, dtype) = (Executor::new(term.device(), blame), term.dtype().compute());
        let zeros = match sum {
            Some(sum) => make_writable(&on, sum, dtype).map(|()| None)?,
            None => Some(on.filled(*term.sizes(), dtype, 0.0)?),
        };
        ready.push((sum, zeros, on.contiguous(&term)?, factor.moved(&on)?));
    }
    let updates = ready.iter_mut().map(|(sum, zeros, term, factor)| {
        let sum = sum.get_or_insert_with(|| zeros.take().expect("an absent sum was given zeros"));
        blend((sum, None), factor.of(term), [rate, 0.0])
    });
    launch_updates(updates, blame)
}

/// The two share memory until either adds more.
impl<M: ?Sized> Clone for Accumulator<M> {
    fn clone(&self) -> Self {
        Self {
            sum: self.sum.clone(),
            weight: self.weight,
        }
    }
}

impl<M: ?Sized> Default for Accumulator<M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M: ?Sized> fmt::Debug for Accumulator<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Accumulator(count {})", self.weight)
    }
}
