//! What a recomputed function was given in its first run, so that its second is given the same.
//!
//! Ordinary code may read a cell, an atomic or a clock, which the macro cannot see. So the numbers
//! and constant tensors that it gave are kept. No op is: the second run is the function's own code.

use std::any::Any;
use std::panic::Location;
use std::rc::Rc;
use std::vec;

use super::{Call, Context, Run, Value};
use crate::Rng;

type Line = &'static Location<'static>;

/// One value, and where it was given.
#[derive(Clone)]
pub(super) struct Given(Line, Rc<dyn Any>);

#[derive(Default)]
pub(super) struct Transcript {
    /// How many recomputed functions are in their first run.
    depth: usize,
    written: Vec<Given>,
    /// In a second run, what is left of the first. If the two have parted, it is where they did.
    unread: Option<Result<vec::IntoIter<Given>, Line>>,
}

impl Transcript {
    /// Starts a first run, and returns what [`Self::finish`] takes.
    pub(super) fn start(&mut self) -> usize {
        self.depth += 1;
        self.written.len()
    }

    /// Ends a first run. One around it will repeat these values too.
    pub(super) fn finish(&mut self, start: usize) -> Vec<Given> {
        self.depth -= 1;
        match self.depth {
            0 => self.written.split_off(start),
            _ => self.written[start..].to_vec(),
        }
    }

    /// Starts a second run.
    pub(super) fn expect(&mut self, first: Vec<Given>) {
        self.unread = Some(Ok(first.into_iter()));
    }

    /// Ends a second run, and gives the first line that only one of the two runs came to.
    pub(super) fn parted(&mut self) -> Option<Line> {
        match self.unread.take()? {
            Ok(mut left) => left.next().map(|given| given.0),
            Err(line) => Some(line),
        }
    }

    fn repeat<T: Clone + 'static>(&mut self, value: &mut T, line: Line) {
        if let Some(Ok(unread)) = &mut self.unread {
            let given = unread.next().filter(|given| given.0 == line);
            match given.as_ref().and_then(|given| given.1.downcast_ref()) {
                Some(first) => value.clone_from(first),
                None => self.unread = Some(Err(line)),
            }
        }
        if self.depth > 0 {
            self.written.push(Given(line, Rc::new(value.clone())));
        }
    }
}

impl Run {
    fn repeat<T: Clone + 'static>(&self, value: &mut T, line: Line) {
        self.transcript.borrow_mut().repeat(value, line);
    }
}

impl<Kind> Call<'_, Kind> {
    /// In a second run, puts back the host values that this op had in the first.
    pub(crate) fn repeat<T: Clone + 'static>(&self, values: &mut T) {
        if let Some((run, _)) = &self.saving {
            run.repeat(values, self.location);
        }
    }

    /// Has `draw` take from `rng`. A shared generator may have moved on by a second run, which
    /// draws from where the first did.
    pub(crate) fn drawing<T>(&self, rng: &mut Rng, draw: impl FnOnce(&mut Rng) -> T) -> T {
        let mut own = rng.clone();
        self.repeat(&mut own);
        let [_, start] = own.state();
        let drawn = draw(&mut own);
        rng.skip(own.state()[1].wrapping_sub(start));
        drawn
    }
}

impl Context<'_> {
    /// In a second run, puts back the host value that the current line gave in the first.
    #[track_caller]
    pub(crate) fn repeat<T: Clone + 'static>(self, value: &mut T) {
        if let Some(run) = self.run {
            run.repeat(value, self.location());
        }
    }

    /// The same for a tensor. One that needs a gradient was only moved, and is computed again.
    #[track_caller]
    pub(crate) fn repeat_tensor(self, tensor: &mut Value) {
        if let Some(run) = self.run.filter(|run| run.slot(tensor).is_none()) {
            run.repeat(&mut tensor.raw, self.location());
        }
    }
}
