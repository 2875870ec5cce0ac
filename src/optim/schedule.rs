//! How the learning rate changes over a run.

use std::f64::consts::PI;

use crate::__private::error;
use crate::{ErrorKind, Result};

/// The share of its learning rate that an [`Optimizer`](super::Optimizer) uses at each step.
///
/// It has no state: the optimizer counts the steps, from 0. Every count here includes the warm-up.
///
/// ```
/// use tapeless::prelude::*;
///
/// let schedule = Schedule::linear(6).warm_up(2).floor(0.5);
/// let shares = [0, 1, 2, 4, 6, 100].map(|step| schedule.factor(step));
/// assert_eq!(shares, [0.5, 1.0, 1.0, 0.75, 0.5, 0.5]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    decay: Decay,
    warm_up: u64,
    floor: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Decay {
    None,
    Cosine { end: u64 },
    Linear { end: u64 },
    Step { every: u64, factor: f64 },
}

impl Schedule {
    fn new(decay: Decay) -> Self {
        Self {
            decay,
            warm_up: 0,
            floor: 0.0,
        }
    }

    /// The full rate at every step.
    pub fn constant() -> Self {
        Self::new(Decay::None)
    }

    /// Falls along half a cosine wave, reaches the floor after `steps`, and stays there.
    pub fn cosine(steps: u64) -> Self {
        Self::new(Decay::Cosine { end: steps })
    }

    /// Falls along a straight line, reaches the floor after `steps`, and stays there.
    pub fn linear(steps: u64) -> Self {
        Self::new(Decay::Linear { end: steps })
    }

    /// Is multiplied by `factor` after each run of `every` steps, down to the floor.
    pub fn step(every: u64, factor: f64) -> Self {
        Self::new(Decay::Step { every, factor })
    }

    /// Rises evenly over the first `steps`, from `1 / steps` to 1. A cosine or a line starts to fall
    /// after that.
    #[must_use]
    pub fn warm_up(mut self, steps: u64) -> Self {
        self.warm_up = steps;
        self
    }

    /// Sets the share that it falls to, which is otherwise 0.
    #[must_use]
    pub fn floor(mut self, share: f64) -> Self {
        self.floor = share;
        self
    }

    /// The share of the learning rate for the step that follows `step` others.
    pub fn factor(&self, step: u64) -> f64 {
        let falling = |end: u64, curve: fn(f64) -> f64| match step.checked_sub(self.warm_up) {
            None => 1.0,
            Some(_) if step >= end => self.floor,
            Some(done) => {
                let progress = done as f64 / (end - self.warm_up) as f64;
                self.floor + (1.0 - self.floor) * curve(progress)
            }
        };
        let share = match self.decay {
            Decay::None => 1.0,
            Decay::Cosine { end } => falling(end, |progress| (1.0 + (PI * progress).cos()) / 2.0),
            Decay::Linear { end } => falling(end, |progress| 1.0 - progress),
            Decay::Step { every, factor } => {
                let drops = step.checked_div(every).unwrap_or(0);
                factor.powf(drops as f64).max(self.floor)
            }
        };
        match step < self.warm_up {
            true => share * (step + 1) as f64 / self.warm_up as f64,
            false => share,
        }
    }

    #[track_caller]
    pub(super) fn check(&self, op: &'static str) -> Result<()> {
        let problem = match self.decay {
            _ if !(0.0..=1.0).contains(&self.floor) => {
                format!("floor is {}, outside the range 0..=1", self.floor)
            }
            Decay::Step { factor, .. } if !(0.0..f64::INFINITY).contains(&factor) => {
                format!("factor is {factor}, outside the range 0..inf")
            }
            Decay::Step { every: 0, .. } | Decay::Cosine { end: 0 } | Decay::Linear { end: 0 } => {
                "number of steps is 0".to_owned()
            }
            _ => return Ok(()),
        };
        let message = format!("the schedule's {problem}");
        Err(error(op, ErrorKind::InvalidArgument, message))
    }
}

impl Default for Schedule {
    fn default() -> Self {
        Self::constant()
    }
}
