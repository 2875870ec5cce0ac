//! The gradients in flight during a backward pass.

use std::ops::Range;

use tapeless_kernels::Sizes;
use tapeless_kernels::copy::Place;

use super::run::Routing;
use super::{Origin, Slot};
use crate::Result;
use crate::debug::anomaly;
use crate::device::RawDevice;
use crate::error::Blame;
use crate::executor::Executor;
use crate::ops::formula;
use crate::raw::RawTensor;

/// The gradient so far of each value that needs one. An absent gradient is not a tensor of zeros:
/// no pullback runs for it.
pub struct Adjoints {
    slots: Vec<Option<RawTensor>>,
    pub(super) routing: Routing,
    pub(super) blame: Blame,
}

impl Adjoints {
    pub(super) fn new(slots: usize, routing: Routing, blame: Blame) -> Self {
        Self {
            slots: vec![None; slots],
            routing,
            blame,
        }
    }

    /// Adds one use's share to a value's gradient.
    pub(crate) fn add(&mut self, slot: Slot, share: RawTensor, blame: Blame) -> Result<()> {
        let gradient = &mut self.slots[slot.0];
        *gradient = Some(match gradient.take() {
            Some(so_far) => accumulated(so_far, &share, blame)?,
            None => share,
        });
        Ok(())
    }

    /// Adds the share of a use that saw only a part of a value of these `sizes`, from `start` on
    /// along `axis`. Only the first of many such calls touches the rest of the gradient.
    pub(crate) fn add_to_part(
        &mut self,
        slot: Slot,
        sizes: Sizes,
        (axis, start): (usize, usize),
        share: &RawTensor,
        on: &Executor,
    ) -> Result<()> {
        let mut total = match self.take(slot) {
            Some(so_far) => so_far,
            None => on.filled(sizes, share.dtype(), 0.0)?,
        };
        let part = |total: &RawTensor| total.narrowed(axis, start, share.sizes()[axis]);
        if anomaly::is_on() {
            // Adding in place destroys an operand that the report would describe.
            sum(&part(&total), share, on.blame)?;
        }
        if total.output().is_none() {
            total = on.converted(&total, total.dtype())?;
        }
        on.launch(Place {
            source: share.input(),
            axis,
            start,
            adds: true,
            destination: total.output().expect("it was copied if it was shared"),
        })?;
        self.slots[slot.0] = Some(total);
        Ok(())
    }

    /// The finished gradient of an op's result, which only that op's pullback reads.
    pub(crate) fn take(&mut self, slot: Slot) -> Option<RawTensor> {
        self.slots[slot.0].take()
    }

    /// Whether any of these slots has a gradient.
    pub(super) fn any_in(&self, slots: Range<usize>) -> bool {
        self.slots[slots].iter().any(Option::is_some)
    }

    /// The finished gradient of a `wrt` argument or of one of its parameters.
    pub(super) fn of(&self, origin: Origin) -> Option<RawTensor> {
        self.slots[self.routing.slot(origin)?.0].clone()
    }
}

/// As [`sum`]. The CPU writes it over `so_far` where it can, which spares a third tensor's traffic.
fn accumulated(mut so_far: RawTensor, share: &RawTensor, blame: Blame) -> Result<RawTensor> {
    // Adding in place would destroy an operand that an anomaly's report describes.
    let suits = share.device() == RawDevice::Cpu && !share.sizes().is_empty() && !anomaly::is_on();
    let Some(destination) = suits.then(|| so_far.output()).flatten() else {
        return sum(&so_far, share, blame);
    };
    Executor::new(share.device(), blame).launch(Place {
        source: share.input(),
        axis: 0,
        start: 0,
        adds: true,
        destination,
    })?;
    Ok(so_far)
}

fn sum(so_far: &RawTensor, share: &RawTensor, blame: Blame) -> Result<RawTensor> {
    let sum = formula::add(&Executor::new(share.device(), blame), so_far, share)?;
    if anomaly::is_on() {
        let sources = [("this op's share", share), ("that of later uses", so_far)];
        anomaly::check(blame, ("an operand's total gradient", &sum), &sources)?;
    }
    Ok(sum)
}
