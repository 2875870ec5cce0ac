//! State that is kept but not trained.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::param::check_replacement;
use super::{Module, Path, Visit};
use crate::error::Blame;
use crate::shape::Shape;
use crate::stored::{Held, Untyped};
use crate::{Device, Dtype, Result, Tensor};

/// A tensor that belongs to a module but is not trained, such as a running mean or a mask.
///
/// It can be replaced through a shared reference, so a forward pass may update it.
///
/// ```
/// use tapeless::prelude::*;
///
/// let total = Buffer::new(Tensor::new(1.0_f32, Cpu)?);
/// total.set(total.get() + 2.0)?;
/// assert_eq!(total.get().item()?, 3.0);
/// # Ok::<(), tapeless::Error>(())
/// ```
pub struct Buffer<S, E, D>(Mutex<Tensor<S, E, D>>);

impl<S: Shape, E: Dtype, D: Device> Buffer<S, E, D> {
    /// A buffer that starts at these values.
    pub fn new(values: Tensor<S, E, D>) -> Self {
        Self(Mutex::new(values.detach()))
    }

    /// The values now, as a constant. This copies no memory.
    pub fn get(&self) -> Tensor<S, E, D> {
        self.lock().clone()
    }

    /// Replaces the values with others of the same sizes. No gradient flows through a buffer.
    ///
    /// # Errors
    /// If the values have other sizes, or are on another GPU.
    #[track_caller]
    pub fn set(&self, values: Tensor<S, E, D>) -> Result<()> {
        let mut current = self.lock();
        check_replacement(current.raw(), values.raw(), Blame::caller("Buffer::set"))?;
        *current = values.detach();
        Ok(())
    }
}

impl<S, E, D> Buffer<S, E, D> {
    fn lock(&self) -> MutexGuard<'_, Tensor<S, E, D>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

crate::expansion::accessors!([S, E, D] Buffer<S, E, D>: __get);

impl<S: Shape, E: Dtype, D: Device> Clone for Buffer<S, E, D> {
    fn clone(&self) -> Self {
        Self::new(self.get())
    }
}

/// Only the sizes, so that printing a model gives an outline of it.
impl<S: Shape, E: Dtype, D: Device> fmt::Debug for Buffer<S, E, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = self.get();
        let (sizes, device) = (values.raw().sizes(), values.device());
        write!(f, "Buffer<{sizes:?}, {}, {device:?}>", E::NAME)
    }
}

#[diagnostic::do_not_recommend]
impl<S, E, D> Visit for Buffer<S, E, D> {
    fn visit_state(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, Held)) {
        let values = self.lock().raw().clone();
        visitor(path, Held::Buffer(Untyped(values)));
    }

    fn restore(&mut self, next: &mut dyn FnMut() -> Option<Held>) {
        if let Some(Held::Buffer(Untyped(values))) = next() {
            *self.lock() = Tensor::from_raw(values);
        }
    }
}

impl<S, E, D> Module for Buffer<S, E, D> {}
