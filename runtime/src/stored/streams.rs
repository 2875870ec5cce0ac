//! Generators as the fields of a module.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Held;
use crate::Rng;
use crate::expansion::{Detach, GradientFree};
use crate::module::{Path, Visit};

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl Visit for Rng {
    fn visit_state(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, Held)) {
        visitor(path, Held::Stream(self.clone()));
    }

    fn restore(&mut self, next: &mut dyn FnMut() -> Option<Held>) {
        if let Some(Held::Stream(rng)) = next() {
            *self = rng;
        }
    }
}

#[doc(hidden)]
impl<Role> GradientFree<Role> for Rng {}

#[doc(hidden)]
impl Detach for Rng {
    type Detached = Self;

    fn detached(self) -> Self {
        self
    }
}

/// A generator that advances through `&self`.
#[derive(Debug)]
pub struct SharedRng(Mutex<Rng>);

impl SharedRng {
    /// Carries on from `rng`.
    pub fn new(rng: Rng) -> Self {
        Self(Mutex::new(rng))
    }

    /// The generator, for this thread alone.
    pub fn lock(&self) -> MutexGuard<'_, Rng> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clone for SharedRng {
    fn clone(&self) -> Self {
        Self::new(self.lock().clone())
    }
}

#[diagnostic::do_not_recommend]
impl Visit for SharedRng {
    fn visit_state(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, Held)) {
        self.lock().visit_state(path, visitor);
    }

    fn restore(&mut self, next: &mut dyn FnMut() -> Option<Held>) {
        self.lock().restore(next);
    }
}
