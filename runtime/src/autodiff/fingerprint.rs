//! Notices a recomputed function that gives other values the second time.
//!
//! The macro cannot see a `static` or a shared generator, so the results are compared instead. To
//! keep them would undo the saving, so only their sums are kept.

use tapeless_kernels::reduce::Sum;
use tapeless_kernels::{AxisSet, DType, Sizes};

use super::Slot;
use crate::Result;
use crate::debug::anomaly;
use crate::device::RawDevice;
use crate::error::Blame;
use crate::executor::Executor;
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
}

/// The sum of each result of a first run, in the order of their slots.
pub(super) struct Fingerprint(Vec<(Slot, f64)>);

impl Witness {
    pub(super) fn note(&mut self, slot: Slot, value: &RawTensor) {
        if self.depth > 0 {
            self.computed.push((slot, value.downgrade()));
        }
        if let Ok(found) = self.awaited.binary_search_by_key(&slot.0, |it| it.0.0) {
            self.awaited[found].1 = Some(value.clone());
        }
    }

    /// Starts a first run, and returns what [`Self::finish`] takes.
    pub(super) fn start(&mut self) -> usize {
        self.depth += 1;
        self.computed.len()
    }

    /// Ends a first run, once what it saved is freed. The values still alive are its results.
    pub(super) fn finish(&mut self, start: usize, blame: Blame) -> Result<Fingerprint> {
        self.depth -= 1;
        let computed = self.computed.split_off(start).into_iter();
        let alive = computed.filter_map(|(slot, value)| Some((slot, value.upgrade()?)));
        let mut sums = Vec::new();
        for (slot, result) in alive {
            self.note(slot, &result);
            // Reading a sum from a GPU would stall it.
            if matches!(result.device(), RawDevice::Cpu) || anomaly::is_on() {
                sums.push((slot, sum(&result, blame)?));
            }
        }
        Ok(Fingerprint(sums))
    }

    /// Starts a second run.
    pub(super) fn expect(&mut self, first: &Fingerprint) {
        self.awaited = first.0.iter().map(|&(slot, _)| (slot, None)).collect();
    }

    /// Ends a second run, and gives both sums of a result that has changed.
    pub(super) fn changed(
        &mut self,
        first: &Fingerprint,
        blame: Blame,
    ) -> Result<Option<[f64; 2]>> {
        for ((_, result), &(_, before)) in self.awaited.drain(..).zip(&first.0) {
            let now = sum(&result.expect("both runs took the same slots"), blame)?;
            if now != before && !(now.is_nan() && before.is_nan()) {
                return Ok(Some([before, now]));
            }
        }
        Ok(None)
    }
}

fn sum(tensor: &RawTensor, blame: Blame) -> Result<f64> {
    let on = Executor::new(tensor.device(), blame);
    let mut sum = on.allocate(Sizes::default(), DType::F64)?;
    on.launch(Sum {
        input: tensor.input(),
        axes: AxisSet::all(tensor.sizes().len()),
        divisor: 1.0,
        output: sum.output(),
    })?;
    read(&sum.written(), blame, bytemuck::pod_read_unaligned)
}
