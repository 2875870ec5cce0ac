//! One call of `value_and_grad` or `vjp`, and which values need a gradient in it.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::fingerprint::Witness;
use super::outcome::Loss;
use super::transcript::Transcript;
use super::{Adjoints, Call, Derived, Outcome, Site, guard};
use crate::error::Blame;
use crate::executor::Executor;
use crate::module::ParamId;
use crate::raw::RawTensor;
use crate::{AsTensor, ErrorKind, Pass, Result};

/// A tensor without its types.
#[derive(Clone)]
pub struct Value {
    pub(crate) raw: RawTensor,
    pub(crate) origin: Origin,
}

impl Value {
    pub(crate) fn constant(raw: RawTensor) -> Self {
        let origin = Origin::Constant;
        Self { raw, origin }
    }
}

/// Where a value's gradient goes.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Constant,
    /// The values inside a `Param`, which has a slot in any run that trains it.
    Parameter(ParamId),
    /// To any other run it is a constant, so a tensor kept in a cache cannot corrupt a later step.
    Computed {
        run: RunId,
        slot: Slot,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RunId(u64);

/// A position in [`Adjoints`].
#[derive(Clone, Copy)]
pub(crate) struct Slot(pub(super) usize);

/// Finds the slot, if any, that a value has in one run.
#[derive(Clone)]
pub(super) struct Routing {
    pub(super) run: RunId,
    /// Sorted by id.
    parameters: Arc<[(ParamId, Slot)]>,
}

impl Routing {
    pub(super) fn slot(&self, origin: Origin) -> Option<Slot> {
        match origin {
            Origin::Constant => None,
            Origin::Computed { run, slot } => (run == self.run).then_some(slot),
            Origin::Parameter(id) => {
                let found = self.parameters.binary_search_by_key(&id, |&(id, _)| id);
                Some(self.parameters[found.ok()?].1)
            }
        }
    }

    fn value(&self, raw: RawTensor, slot: Slot) -> Value {
        let origin = Origin::Computed {
            run: self.run,
            slot,
        };
        Value { raw, origin }
    }

    /// Another handle to `value`, whose gradient goes to the same place in this run alone.
    pub(super) fn alias(&self, value: &Value) -> Value {
        let (raw, origin) = (value.raw.clone(), self.destination(value.origin));
        Value { raw, origin }
    }

    /// The origin of such a handle.
    pub(super) fn destination(&self, origin: Origin) -> Origin {
        let run = self.run;
        (self.slot(origin)).map_or(Origin::Constant, |slot| Origin::Computed { run, slot })
    }
}

/// Hands out slots during a forward pass.
pub(crate) struct Run {
    pub(super) routing: Routing,
    slots: Cell<usize>,
    pub(super) witness: RefCell<Witness>,
    pub(super) transcript: RefCell<Transcript>,
}

impl Run {
    /// A run that has handed out this many slots.
    pub(super) fn new(routing: Routing, slots: usize) -> Self {
        let slots = Cell::new(slots);
        Self {
            routing,
            slots,
            witness: RefCell::default(),
            transcript: RefCell::default(),
        }
    }

    /// The slot of a value, if it needs a gradient.
    pub(crate) fn slot(&self, value: &Value) -> Option<Slot> {
        self.routing.slot(value.origin)
    }

    /// The same for an operand of the op at `line`.
    pub(super) fn use_at(&self, operand: &Value, line: &Location<'_>) -> Option<Slot> {
        let slot = self.slot(operand)?;
        (self.witness.borrow_mut()).note_use(slot, line, self.slot_count());
        Some(slot)
    }

    pub(crate) fn new_slot(&self) -> Slot {
        Slot(self.slots.replace(self.slots.get() + 1))
    }

    pub(crate) fn slot_count(&self) -> usize {
        self.slots.get()
    }

    /// `raw` as a value whose gradient goes to `slot`.
    pub(crate) fn value(&self, raw: RawTensor, slot: Slot) -> Value {
        self.witness.borrow_mut().note(slot, &raw);
        self.routing.value(raw, slot)
    }
}

/// Collects what a run differentiates with respect to.
pub struct Enrolment {
    run: RunId,
    slots: usize,
    parameters: Vec<(ParamId, Slot)>,
    blame: Blame,
}

impl Enrolment {
    /// Starts a run for the entry point named `entry`.
    #[track_caller]
    pub fn new(entry: &'static str) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            run: RunId(NEXT.fetch_add(1, Ordering::Relaxed)),
            slots: 0,
            parameters: Vec::new(),
            blame: Blame::caller(entry).backward(),
        }
    }

    fn new_slot(&mut self) -> Slot {
        self.slots += 1;
        Slot(self.slots - 1)
    }

    pub(super) fn parameter(&mut self, id: ParamId) {
        let slot = self.new_slot();
        self.parameters.push((id, slot));
    }

    pub(super) fn tensor(&mut self, raw: RawTensor) -> Value {
        let (run, slot) = (self.run, self.new_slot());
        let origin = Origin::Computed { run, slot };
        Value { raw, origin }
    }

    /// Runs `forward`, and then the backward pass from `cotangent`, which is 1 if absent.
    pub fn differentiate<R: Outcome>(
        mut self,
        cotangent: Option<&Loss<R>>,
        forward: impl FnOnce(Call<'_, Derived>) -> Result<R>,
    ) -> Result<(R::Value, Adjoints), R::Error> {
        // One module may be named by two arguments.
        self.parameters.sort_unstable_by_key(|&(id, _)| id);
        self.parameters.dedup_by_key(|&mut (id, _)| id);
        let routing = Routing {
            run: self.run,
            parameters: self.parameters.as_slice().into(),
        };
        let run = Run::new(routing, self.slots);
        let mut site = Site::default();
        let value = {
            let _guard = guard::guarding(run.routing.clone(), self.blame)?;
            let _pass = Pass::Forward.enter();
            forward(Call::saving(&run, &mut site, self.blame.location))?.flatten()?
        };
        let loss = &R::loss(&value).as_tensor().value;
        let cotangent = cotangent.map(|tensor| tensor.as_tensor().raw());
        let seed = seed(&loss.raw, cotangent, self.blame)?;
        let mut adjoints = Adjoints::new(run.slot_count(), run.routing.clone(), self.blame);
        if let Some(slot) = run.slot(loss) {
            adjoints.add(slot, seed, self.blame)?;
            let _pass = Pass::Backward.enter();
            site.backward(&mut adjoints)?;
        }
        Ok((value, adjoints))
    }
}

/// The gradient that the backward pass starts from.
fn seed(result: &RawTensor, cotangent: Option<&RawTensor>, blame: Blame) -> Result<RawTensor> {
    let on = Executor::new(result.device(), blame);
    let Some(cotangent) = cotangent else {
        return on.filled(*result.sizes(), result.dtype(), 1.0);
    };
    on.admit(cotangent)?;
    let (expected, found) = (result.sizes(), cotangent.sizes());
    if expected != found {
        let message = format!("the result has sizes {expected:?}, but the cotangent {found:?}");
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    Ok(cotangent.clone())
}
