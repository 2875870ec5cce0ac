//! How a differentiable function hands its state to what it calls.

use std::marker::PhantomData;
use std::panic::Location;

use super::site::{MOST_INPUTS, SavedOp};
use super::{Frame, Needed, Pending, Pullback, Run, Saved, Sequel, Site, Slot, Value, guard};
use crate::debug::{anomaly, profile};
use crate::error::Blame;
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::{Pass, Result};

/// The callee was written with `#[differentiable]`.
pub enum Derived {}

/// The callee is an op of the runtime. `Check` is what const evaluation must say of its shapes.
pub struct Builtin<Check = ()>(PhantomData<Check>);

/// The callee takes a tensor but has no gradient to pass on, as `shape` does.
pub enum Accessor {}

/// The callee is ordinary Rust.
pub enum Plain {}

/// The first argument of a function's twin, which is the form of it that can save for a backward
/// pass. The twin's choice of `Kind` is how its caller learns what it is calling.
pub struct Call<'a, Kind> {
    /// Absent in a plain call, which keeps nothing.
    pub(crate) saving: Option<(&'a Run, &'a mut Site)>,
    pub(super) location: &'static Location<'static>,
    /// Whether a function marked `recompute` is calling itself, to run its body.
    pub(super) is_recomputing: bool,
    sequel: Option<Sequel>,
    kind: PhantomData<Kind>,
}

impl<'a, Kind> Call<'a, Kind> {
    /// A call from outside `#[differentiable]`.
    #[track_caller]
    pub fn plain() -> Self {
        Self {
            saving: None,
            location: Location::caller(),
            is_recomputing: false,
            sequel: None,
            kind: PhantomData,
        }
    }

    pub(super) fn saving(
        run: &'a Run,
        site: &'a mut Site,
        location: &'static Location<'static>,
    ) -> Self {
        Self {
            saving: Some((run, site)),
            location,
            is_recomputing: false,
            sequel: None,
            kind: PhantomData,
        }
    }

    pub(crate) fn blame(&self, op: &'static str) -> Blame {
        computing(op, self.location)
    }

    /// The executor for `op`, on the device of `first`.
    pub(crate) fn executor(&self, op: &'static str, first: &RawTensor) -> Executor {
        Executor::new(first.device(), self.blame(op))
    }

    /// The slot of an op's input, if it needs a gradient.
    pub(crate) fn slot(&self, input: &Value, on: &Executor) -> Result<Option<Slot>> {
        match &self.saving {
            Some((run, _)) => Ok(run.use_at(input, on.blame.location)),
            None => guard::check(input, on.blame).map(|()| None),
        }
    }

    /// Runs an op, and keeps what it saves if any input needs a gradient.
    pub(crate) fn apply(
        self,
        op: &'static str,
        inputs: &[&Value],
        forward: impl FnOnce(&Executor, Needed) -> Result<(RawTensor, Saved)>,
        pullback: Pullback,
    ) -> Result<Value> {
        let on = self.executor(op, &inputs[0].raw);
        let mut slots = [None; MOST_INPUTS];
        for (slot, input) in slots.iter_mut().zip(inputs) {
            on.admit(&input.raw)?;
            *slot = self.slot(input, &on)?;
        }
        let needed = slots.map(|slot| slot.is_some());
        let (raw, saved) = forward(&on, needed)?;
        if anomaly::is_on() {
            anomaly::check_result(on.blame, &raw, inputs.iter().map(|input| &input.raw))?;
        }
        let Some((run, site)) = self.saving.filter(|_| needed.contains(&true)) else {
            return Ok(Value::constant(raw));
        };
        profile::saved(on.blame, &saved.tensors);
        let result = run.new_slot();
        site.save_op(SavedOp {
            on: Executor::new(on.device, on.blame.backward()),
            pullback,
            saved,
            inputs: slots,
            result,
        });
        Ok(run.value(raw, result))
    }

    /// Another handle to `value`, whose gradient goes to the same place.
    pub(crate) fn alias(&self, value: &Value) -> Value {
        alias(self.saving.as_ref().map(|(run, _)| *run), value)
    }

    /// Whether the op may leave its work to `sequel`. Anomaly mode looks at each op's own result.
    pub(crate) fn is_before(&self, sequel: Sequel) -> bool {
        self.sequel == Some(sequel) && !anomaly::is_on()
    }

    /// `value` in place of the op's result, with a note of what the sequel is to do first.
    pub(crate) fn defer(&self, value: &Value, work: Pending, on: &Executor) -> Result<Value> {
        // A recomputation must take as many slots, even if anomaly mode has been switched since.
        if let (Some(_), Some((run, _))) = (self.slot(value, on)?, &self.saving) {
            run.new_slot();
        }
        let raw = value.raw.with_pending(work);
        Ok(Value { raw, ..*value })
    }
}

/// An op that computes a value. In a hook, a custom gradient or a recomputation, that is part of
/// the backward pass.
fn computing(op: &'static str, location: &'static Location<'static>) -> Blame {
    let pass = Pass::current().or(Some(Pass::Forward));
    Blame { op, pass, location }
}

fn alias(run: Option<&Run>, value: &Value) -> Value {
    match run {
        Some(run) => run.routing.alias(value),
        // This may be a plain call from inside a run, which must stay in the guard's sight.
        None => guard::alias(value),
    }
}

impl<'a, Check> Call<'a, Builtin<Check>> {
    /// This call without its check, so that an op's work is compiled once for all shapes.
    pub(crate) fn unchecked(self) -> Call<'a, Builtin> {
        Call {
            saving: self.saving,
            location: self.location,
            is_recomputing: self.is_recomputing,
            sequel: self.sequel,
            kind: PhantomData,
        }
    }
}

impl<'a> Call<'a, Derived> {
    /// Starts a function's body. If `blame_caller`, its errors are reported at this call.
    pub fn begin(self, blame_caller: bool) -> (Context<'a>, Exit<'a>) {
        let context = Context {
            run: self.saving.as_ref().map(|(run, _)| *run),
            caller: blame_caller.then_some(self.location),
            sequel: None,
        };
        let slots_before = context.slot_count();
        let exit = Exit {
            saving: self.saving,
            slots_before,
        };
        (context, exit)
    }
}

/// Hands a function's frame to its caller.
pub struct Exit<'a> {
    saving: Option<(&'a Run, &'a mut Site)>,
    slots_before: usize,
}

impl Exit<'_> {
    /// Keeps `frame`, unless nothing in it needs a gradient.
    pub fn keep(self, frame: impl Frame + 'static) {
        if let Some((run, site)) = self.saving
            && run.slot_count() > self.slots_before
        {
            site.save_call(Box::new(frame));
        }
    }
}

/// What the body of a differentiable function knows of the call it is in.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub(super) run: Option<&'a Run>,
    caller: Option<&'static Location<'static>>,
    sequel: Option<Sequel>,
}

impl<'a> Context<'a> {
    /// A call from the current line, which saves into `site`.
    #[track_caller]
    pub fn call<Kind>(self, site: &'a mut Site) -> Call<'a, Kind> {
        Call {
            saving: self.run.map(|run| (run, site)),
            location: self.location(),
            is_recomputing: false,
            sequel: self.sequel,
            kind: PhantomData,
        }
    }

    /// The context of an op whose result has no other use than `sequel`.
    pub fn before(self, sequel: Sequel) -> Self {
        let sequel = Some(sequel);
        Self { sequel, ..self }
    }

    pub(super) fn slot_count(self) -> usize {
        self.run.map_or(0, Run::slot_count)
    }

    #[track_caller]
    pub(super) fn location(self) -> &'static Location<'static> {
        self.caller.unwrap_or(Location::caller())
    }

    #[track_caller]
    pub(crate) fn blame(self, op: &'static str) -> Blame {
        computing(op, self.location())
    }

    /// Another handle to `value`, whose gradient goes to the same place.
    pub(crate) fn alias(self, value: &Value) -> Value {
        alias(self.run, value)
    }
}
