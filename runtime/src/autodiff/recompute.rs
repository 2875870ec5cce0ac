//! Functions that keep only their arguments, and run again in the backward pass.
//!
//! Slots are handed out in order. So a second run that starts from the same count gives each value
//! the slot that it had in the first, wherever the results went.

use std::mem;
use std::ops::Range;

use super::fingerprint::Fingerprint;
use super::transcript::Given;
use super::{Adjoints, Call, Derived, Frame, Run, Site, guard};
use crate::error::Blame;
use crate::{Error, ErrorKind, Result};

impl Call<'_, Derived> {
    /// Whether there is a backward pass to save for, and this is not already a run of
    /// [`recompute`](Self::recompute).
    pub fn may_recompute(&self) -> bool {
        self.saving.is_some() && !self.is_recomputing
    }

    /// Runs `now` and forgets what it saved. `again` does the same on copies of the arguments.
    pub fn recompute<R>(
        self,
        function: &'static str,
        now: impl FnOnce(Call<'_, Derived>) -> Result<R>,
        again: impl FnOnce(Call<'_, Derived>) -> Result<()> + 'static,
    ) -> Result<R> {
        let blame = self.blame(function).backward();
        let (run, site) = self.saving.expect("`may_recompute` was asked");
        let (first, start) = (run.slot_count(), run.witness.borrow_mut().start());
        let given = run.transcript.borrow_mut().start();
        let result = now(recomputing(run, &mut Site::default(), blame))?;
        let given = run.transcript.borrow_mut().finish(given);
        let results = run.witness.borrow_mut().finish(start, blame)?;
        let slots = first..run.slot_count();
        if !slots.is_empty() {
            let again = Some(again);
            site.save_call(Box::new(Replay {
                again,
                slots,
                given,
                results,
                blame,
            }));
        }
        Ok(result)
    }
}

fn recomputing<'a>(run: &'a Run, site: &'a mut Site, blame: Blame) -> Call<'a, Derived> {
    let mut call = Call::saving(run, site, blame.location);
    call.is_recomputing = true;
    call
}

struct Replay<F> {
    again: Option<F>,
    /// The slots that the first run took.
    slots: Range<usize>,
    given: Vec<Given>,
    results: Fingerprint,
    blame: Blame,
}

impl<F: FnOnce(Call<'_, Derived>) -> Result<()>> Frame for Replay<F> {
    fn backward(&mut self, adjoints: &mut Adjoints) -> Result<()> {
        let Some(again) = self
            .again
            .take()
            .filter(|_| adjoints.any_in(self.slots.clone()))
        else {
            return Ok(());
        };
        let (run, mut site) = (
            Run::new(adjoints.routing.clone(), self.slots.start),
            Site::default(),
        );
        run.witness.borrow_mut().expect(&self.results);
        (run.transcript.borrow_mut()).expect(mem::take(&mut self.given));
        {
            let _guard = guard::guarding(run.routing.clone(), self.blame)?;
            again(recomputing(&run, &mut site, self.blame))?;
        }
        if run.slot_count() != self.slots.end {
            let (first, second) = (self.slots.len(), run.slot_count() - self.slots.start);
            return Err(self.differed(&format!("it ran {first} ops, but {second}")));
        }
        if let Some(line) = run.transcript.borrow_mut().parted() {
            return Err(self.differed(&format!("it took another path, near {line},")));
        }
        let mut witness = run.witness.borrow_mut();
        if witness.used_others(&self.results) {
            return Err(self.differed("it ran other ops, or on other tensors,"));
        }
        if let Some([first, second]) = witness.changed(&self.results, adjoints, self.blame)? {
            return Err(self.differed(&format!("a result summed to {first}, but to {second}")));
        }
        site.backward(adjoints)
    }
}

impl<F> Replay<F> {
    fn differed(&self, how: &str) -> Error {
        let message = format!(
            "{how} when it was recomputed; what it does must follow from its arguments alone"
        );
        self.blame.error(ErrorKind::InvalidArgument, message)
    }
}

/// An argument that can be copied for a second run.
#[diagnostic::on_unimplemented(
    message = "a function marked `recompute` keeps its arguments, but `{Self}` cannot be cloned",
    note = "implement or derive `Clone` for it; tensors and modules clone without copying memory"
)]
pub trait Keep {
    /// The copy.
    type Kept;

    /// Makes the copy. A buffer or a random stream in it is as it was before the first run, and what
    /// the second run does to it is thrown away.
    fn keep(&self) -> Self::Kept;
}

#[diagnostic::do_not_recommend]
impl<T: ToOwned + ?Sized> Keep for T {
    type Kept = T::Owned;

    fn keep(&self) -> T::Owned {
        self.to_owned()
    }
}
