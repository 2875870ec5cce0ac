//! The norm of a module's gradients, and clipping.

use std::fmt;

use tapeless_kernels::optimizer::SumOfSquares;
use tapeless_kernels::{DType, Sizes};

use super::{Factor, check_below};
use crate::device::RawDevice;
use crate::error::Blame;
use crate::executor::Executor;
use crate::module::ParamId;
use crate::ops::formula::{Evaluate, add, formula};
use crate::raw::RawTensor;
use crate::tensor::{read, transfer};
use crate::{ErrorKind, Gradients, Result};

/// The Euclidean norm of all of a module's gradients. It stays on their device until it is read.
#[derive(Clone)]
pub struct GradientNorm(RawTensor);

impl GradientNorm {
    /// The value. On a GPU, this waits for the backward pass to finish.
    #[track_caller]
    pub fn item(&self) -> Result<f64> {
        read(&self.0, Blame::caller("GradientNorm::item"), |bytes| {
            *bytemuck::from_bytes(bytes)
        })
    }
}

impl fmt::Debug for GradientNorm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GradientNorm<{:?}>", self.0.device())
    }
}

impl<M: ?Sized> Gradients<M> {
    /// The Euclidean norm of all the gradients together. It is not finite if any of them is not.
    #[track_caller]
    pub fn norm(&self) -> Result<GradientNorm> {
        let blame = Blame::caller("Gradients::norm");
        norm(&self.entries, &self.factor, blame).map(|[norm, _]| GradientNorm(norm))
    }

    /// Scales all the gradients down, if their [`norm`](Self::norm) is above `limit`, and returns
    /// the norm that they had. This is PyTorch's `clip_grad_norm_`.
    ///
    /// It reads each gradient once, writes none, and does not wait for a GPU.
    ///
    /// # Errors
    /// If `limit` is not above zero, or memory runs out. The gradients are unchanged then.
    #[track_caller]
    pub fn clip_norm(&mut self, limit: f64) -> Result<GradientNorm> {
        let blame = Blame::caller("Gradients::clip_norm");
        clip_norm(&self.entries, &mut self.factor, limit, blame).map(GradientNorm)
    }

    /// Holds each element within `±limit`. This is PyTorch's `clip_grad_value_`.
    ///
    /// # Errors
    /// If `limit` is not above zero, or memory runs out. The gradients are unchanged then.
    #[track_caller]
    pub fn clip_values(&mut self, limit: f64) -> Result<()> {
        let blame = Blame::caller("Gradients::clip_values");
        *self = Self::new(clip_values(&self.entries, &self.factor, limit, blame)?);
        Ok(())
    }

    /// Multiplies every gradient by `factor`, with no pass over memory.
    ///
    /// # Errors
    /// If `factor` is not finite.
    #[track_caller]
    pub fn scale(&mut self, factor: f64) -> Result<()> {
        let blame = Blame::caller("Gradients::scale");
        check_below("size of the factor", factor.abs(), f64::INFINITY, blame)?;
        self.factor.host *= factor;
        Ok(())
    }
}

type Entry = (ParamId, Option<RawTensor>);

formula! {
    Root(squares, factor;) -> 1 { [squares.sqrt() * factor.abs()] }
}

formula! {
    /// The factor after clipping. A norm of NaN spreads to every gradient, as in PyTorch.
    Clipped(norm, factor; limit) -> 1 {
        let share = limit / (norm + 1e-6);
        [share.gt(1.0).select(factor, factor * share)]
    }
}

/// The norm, and the whole of `factor` on the same device.
fn norm(entries: &[Entry], factor: &Factor, blame: Blame) -> Result<[RawTensor; 2]> {
    let present = entries.iter().filter_map(|(_, values)| values.as_ref());
    // The largest gradient's device has the most to lose by waiting for another.
    let largest = present.clone().max_by_key(|values| values.sizes().count());
    let on = Executor::new(largest.map_or(RawDevice::Cpu, RawTensor::device), blame);
    let sum_on = |device| {
        let there = present.clone().filter(|values| values.device() == device);
        let inputs: Vec<_> = there.map(RawTensor::input).collect();
        let there = Executor::new(device, blame);
        let mut sum = there.allocate(Sizes::default(), DType::F64)?;
        there.launch(SumOfSquares {
            inputs: &inputs,
            output: sum.output(),
        })?;
        Ok(sum.written())
    };
    let (mut squares, mut summed) = (sum_on(on.device)?, vec![on.device]);
    for device in present.clone().map(RawTensor::device) {
        if !summed.contains(&device) {
            summed.push(device);
            let theirs = transfer(&sum_on(device)?, &on)?;
            squares = add(&on, &squares, &theirs)?;
        }
    }
    let factor = factor.scalar(&on)?;
    let [norm] = Root::evaluate(&on, [Some(&squares), Some(&factor)], [], [DType::F64])?;
    Ok([norm, factor])
}

fn check_limit(limit: f64, blame: Blame) -> Result<()> {
    if limit > 0.0 {
        return Ok(());
    }
    let message = format!("the limit is {limit}, but must be above 0");
    Err(blame.error(ErrorKind::InvalidArgument, message))
}

fn clip_norm(
    entries: &[Entry],
    factor: &mut Factor,
    limit: f64,
    blame: Blame,
) -> Result<RawTensor> {
    check_limit(limit, blame)?;
    let [norm, whole] = norm(entries, factor, blame)?;
    let on = Executor::new(norm.device(), blame);
    let operands = [Some(&norm), Some(&whole)];
    let [clipped] = Clipped::evaluate(&on, operands, [limit], [DType::F64])?;
    *factor = Factor {
        host: 1.0,
        device: Some(clipped),
    };
    Ok(norm)
}

fn clip_values(entries: &[Entry], factor: &Factor, limit: f64, blame: Blame) -> Result<Vec<Entry>> {
    check_limit(limit, blame)?;
    let clip = |values: &RawTensor| {
        let on = Executor::new(values.device(), blame);
        factor.applied_within(&on, values, limit, values.dtype().compute())
    };
    let entry = |(id, values): &Entry| Ok((*id, values.as_ref().map(clip).transpose()?));
    entries.iter().map(entry).collect()
}
