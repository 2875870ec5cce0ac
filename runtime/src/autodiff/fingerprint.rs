//! Notices a recomputed function that gives other values the second time.
//!
//! Not all that ordinary code gives it can be kept for the second run, so the results are compared
//! too. To keep them would undo the saving, so only their sums are kept. Equal results can still
//! have other gradients, as two layers with the same weights do, so there is also a checksum of which
//! line used which value.

use std::hash::BuildHasher;
use std::panic::Location;

use rustc_hash::FxBuildHasher;
use tapeless_kernels::DType;

use super::{Adjoints, Slot};
use crate::Result;
use crate::debug::anomaly;
use crate::device::RawDevice;
use crate::error::Blame;
use crate::executor::Executor;
use crate::ops::formula::{Evaluate, formula};
use crate::ops::sum::{Over, summed_unrounded};
use crate::raw::{RawTensor, WeakTensor};
use crate::tensor::read;

/// What a run notes of the values that it computes.
#[derive(Default)]
pub(super) struct Witness {
    /// How many recomputed functions are in their first run.
    depth: usize,
    /// Their values, none of which this keeps alive.
    computed: Vec<(Slot, WeakTensor)>,
    /// In a second run: the slots of the first run's results, and what they hold this time.
    awaited: Vec<(Slot, Option<RawTensor>)>,
    /// A sum of hashes, so that the share of a nested function is a difference.
    uses: u64,
}

/// What a first run did.
pub(super) struct Fingerprint {
    /// The sum of each result, in the order of their slots.
    sums: Vec<(Slot, RawTensor)>,
    uses: u64,
    /// Anomaly mode keeps ops from leaving work to the next, which changes what that one uses. So
    /// uses are compared only if it has not been switched since this run started.
    switches: u64,
}

/// The state of a [`Witness`] when a first run started.
pub(super) struct Start {
    computed: usize,
    uses: u64,
    switches: u64,
}

impl Witness {
    /// Notes that the op at `line` reads `operand`, after `slots_so_far` values were computed.
    pub(super) fn note_use(&mut self, operand: Slot, line: &Location<'_>, slots_so_far: usize) {
        let hash = FxBuildHasher.hash_one((operand.0, line.line(), line.column(), slots_so_far));
        // Squared, since the hash is nearly linear, and two uses could otherwise swap operands.
        self.uses = self.uses.wrapping_add(hash.wrapping_mul(hash | 1));
    }

    /// Whether a second run has used other values, or at other lines, than the first.
    pub(super) fn used_others(&self, first: &Fingerprint) -> bool {
        first.switches == anomaly::switches() && first.uses != self.uses
    }

    pub(super) fn note(&mut self, slot: Slot, value: &RawTensor) {
        if self.depth > 0 {
            self.computed.push((slot, value.downgrade()));
        }
        if let Ok(found) = self.awaited.binary_search_by_key(&slot.0, |it| it.0.0) {
            self.awaited[found].1 = Some(value.clone());
        }
    }

    /// Starts a first run, and returns what [`Self::finish`] takes.
    pub(super) fn start(&mut self) -> Start {
        self.depth += 1;
        Start {
            computed: self.computed.len(),
            uses: self.uses,
            switches: anomaly::switches(),
        }
    }

    /// Ends a first run, once what it saved is freed. The values still alive are its results,
    /// and those whose memory a result views.
    pub(super) fn finish(&mut self, start: Start, blame: Blame) -> Result<Fingerprint> {
        self.depth -= 1;
        let computed = self.computed.split_off(start.computed).into_iter();
        let alive = computed.filter_map(|(slot, value)| Some((slot, value.upgrade()?)));
        let mut sums = Vec::new();
        for (slot, result) in alive {
            self.note(slot, &result);
            sums.push((slot, sum(&result, blame)?));
        }
        Ok(Fingerprint {
            sums,
            uses: self.uses.wrapping_sub(start.uses),
            switches: start.switches,
        })
    }

    /// Starts a second run.
    pub(super) fn expect(&mut self, first: &Fingerprint) {
        self.awaited = first.sums.iter().map(|&(slot, _)| (slot, None)).collect();
    }

    /// Ends a second run, and gives both sums of a result that has changed.
    ///
    /// To read them from a GPU would stall it. There the result's gradient is made NaN instead,
    /// unless anomaly mode is on.
    pub(super) fn changed(
        &mut self,
        first: &Fingerprint,
        adjoints: &mut Adjoints,
        blame: Blame,
    ) -> Result<Option<[f64; 2]>> {
        for ((slot, result), (_, before)) in self.awaited.drain(..).zip(&first.sums) {
            let now = sum(&result.expect("both runs took the same slots"), blame)?;
            let on = Executor::new(now.device(), blame);
            if matches!(on.device, RawDevice::Cpu) || anomaly::is_on() {
                let (before, now) = (number(&on, before.clone())?, number(&on, now)?);
                if now != before && !(now.is_nan() && before.is_nan()) {
                    return Ok(Some([before, now]));
                }
            } else if let Some(gradient) = adjoints.take(slot) {
                let (tensors, dtype) = ([&gradient, before, &now].map(Some), gradient.dtype());
                let [checked] = UnlessChanged::evaluate(&on, tensors, [f64::NAN], [dtype])?;
                adjoints.add(slot, checked, blame)?;
            }
        }
        Ok(None)
    }
}

formula!(
    /// `gradient` if the two sums are equal or both NaN, and else `instead`.
    UnlessChanged(gradient, before, now; instead) -> 1 {
        let after_nan = now.eq(now).select(instead, gradient);
        let after_number = before.eq(now).select(gradient, instead);
        [before.eq(before).select(after_number, after_nan)]
    }
);

fn sum(tensor: &RawTensor, blame: Blame) -> Result<RawTensor> {
    let on = Executor::new(tensor.device(), blame);
    summed_unrounded(&on, tensor, Over::Everything, None, 1)
}

fn number(on: &Executor, sum: RawTensor) -> Result<f64> {
    let sum = on.in_dtype(sum, DType::F64)?;
    read(&sum, on.blame, bytemuck::pod_read_unaligned)
}
