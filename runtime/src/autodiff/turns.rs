//! What a loop saves.

use super::{Adjoints, Context, Frame};
use crate::Result;

/// One frame for each turn of a loop that saved anything.
pub struct Turns<F> {
    frames: Vec<F>,
    /// How many slots there were when the last frame was begun.
    slots_before: usize,
}

impl<F: Frame + Default> Turns<F> {
    /// A loop that has not run.
    pub const EMPTY: Self = Self {
        frames: Vec::new(),
        slots_before: 0,
    };

    /// The frame for a turn that is starting. Whatever saves also takes a slot, so if no slot was
    /// taken the last frame is still empty, and serves again.
    pub fn next_turn(&mut self, context: Context<'_>) -> &mut F {
        let slots = context.slot_count();
        if self.frames.is_empty() || slots > self.slots_before {
            self.frames.push(F::default());
            self.slots_before = slots;
        }
        self.frames.last_mut().expect("there is a frame by now")
    }

    /// Runs each turn's backward pass, from the last.
    pub fn backward(&mut self, adjoints: &mut Adjoints) -> Result<()> {
        let frames = std::mem::take(&mut self.frames).into_iter();
        frames
            .rev()
            .try_for_each(|mut frame| frame.backward(adjoints))
    }
}
