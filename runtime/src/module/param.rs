//! Trained tensors.

use std::fmt;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Module, Path, Visit};
use crate::autodiff::{Origin, Value, guard};
use crate::error::Blame;
use crate::executor::Executor;
use crate::expansion::or_panic;
use crate::raw::RawTensor;
use crate::shape::Shape;
use crate::stored::{Held, Untyped};
use crate::{Device, Dtype, ErrorKind, Float, Result, Tensor};

/// A tensor that is trained. It dereferences to its [`Tensor`].
///
/// To tie weights, use one parameter twice. A clone is a separate parameter with the same values.
///
/// ```
/// use tapeless::prelude::*;
///
/// let mut gain = Param::new(Tensor::new([1.0_f32, 2.0], Cpu)?);
/// assert_eq!(gain.sum().item()?, 3.0); // any op of a tensor
/// gain.freeze(); // and any method of a module
/// assert!(gain.is_frozen());
/// # Ok::<(), tapeless::Error>(())
/// ```
pub struct Param<S, E, D> {
    tensor: Tensor<S, E, D>,
    state: ParamState,
}

/// Tells parameters apart, across the whole process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ParamId(u64);

#[derive(Clone, Copy)]
pub(crate) struct ParamState {
    pub(crate) id: ParamId,
    pub(crate) frozen: bool,
    /// Counts changes to the values, so that an optimizer can tell when its copy is out of date.
    pub(crate) revision: u64,
}

/// A parameter with its types erased.
#[derive(Clone, Copy)]
pub struct ParamRef<'a> {
    pub(crate) raw: &'a RawTensor,
    pub(crate) state: &'a ParamState,
}

/// A parameter with its types erased, for changing.
pub struct ParamMut<'a> {
    pub(crate) raw: &'a mut RawTensor,
    pub(crate) state: &'a mut ParamState,
}

impl<S: Shape, E: Float, D: Device> Param<S, E, D> {
    /// A new parameter that starts at these values.
    ///
    /// # Panics
    /// If a gradient is being computed for the values, since it would be lost.
    #[track_caller]
    pub fn new(values: Tensor<S, E, D>) -> Self {
        refuse_gradient(&values.value, "Param::new");
        Self::with_new_id(values, false)
    }

    /// Replaces the values with others of the same sizes. It remains the same parameter.
    ///
    /// # Errors
    /// If the values have other sizes, or are on another GPU.
    #[track_caller]
    pub fn set(&mut self, values: Tensor<S, E, D>) -> Result<()> {
        check_replacement(self.raw(), values.raw(), Blame::caller("Param::set"))?;
        self.tensor.value.raw = values.value.raw;
        self.state.revision += 1;
        Ok(())
    }

    /// Whether [`Module::freeze`] has taken this parameter out of training.
    pub fn is_frozen(&self) -> bool {
        self.state.frozen
    }
}

impl<S, E, D> Param<S, E, D> {
    pub(super) fn with_new_id(mut tensor: Tensor<S, E, D>, frozen: bool) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = ParamId(NEXT.fetch_add(1, Ordering::Relaxed));
        tensor.value.origin = Origin::Parameter(id);
        let state = ParamState {
            id,
            frozen,
            revision: 0,
        };
        Self { tensor, state }
    }

    pub(crate) fn id(&self) -> ParamId {
        self.state.id
    }
}

#[track_caller]
fn refuse_gradient(values: &Value, op: &'static str) {
    or_panic(guard::check(values, Blame::caller(op)));
}

/// Not generic, since a model would compile it once for each shape.
fn restore(parameter: ParamMut<'_>, next: &mut dyn FnMut() -> Option<Held>) {
    if let Some(Held::Parameter(Untyped(values))) = next() {
        *parameter.raw = values;
        parameter.state.revision += 1;
    }
}

/// Fails unless `new` has the sizes and the device of `old`.
pub(super) fn check_replacement(old: &RawTensor, new: &RawTensor, blame: Blame) -> Result<()> {
    Executor::new(old.device(), blame).admit(new)?;
    let (old, new) = (old.sizes(), new.sizes());
    if old == new {
        return Ok(());
    }
    let message = format!("values of sizes {new:?} cannot replace values of sizes {old:?}");
    Err(blame.error(ErrorKind::SizeMismatch, message))
}

impl<S, E, D> Deref for Param<S, E, D> {
    type Target = Tensor<S, E, D>;

    fn deref(&self) -> &Tensor<S, E, D> {
        &self.tensor
    }
}

impl<S, E, D> Clone for Param<S, E, D> {
    #[track_caller]
    fn clone(&self) -> Self {
        if guard::shares_parameters() {
            let (tensor, state) = (Tensor::from_value(self.value.clone()), self.state);
            return Self { tensor, state };
        }
        // The copy is another parameter, which this one's gradient would not follow.
        refuse_gradient(&self.value, "Param::clone");
        Self::with_new_id(self.tensor.clone(), self.state.frozen)
    }
}

/// Only the sizes, so that printing a model gives an outline of it.
impl<S: Shape, E: Dtype, D: Device> fmt::Debug for Param<S, E, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let frozen = if self.state.frozen { " (frozen)" } else { "" };
        let (sizes, device) = (self.raw().sizes(), self.device());
        write!(f, "Param<{sizes:?}, {}, {device:?}>{frozen}", E::NAME)
    }
}

#[diagnostic::do_not_recommend]
impl<S, E, D> Visit for Param<S, E, D> {
    fn visit(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, ParamRef<'_>)) {
        let (raw, state) = (self.raw(), &self.state);
        visitor(path, ParamRef { raw, state });
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut dyn FnMut(ParamMut<'a>)) {
        let (raw, state) = (&mut self.tensor.value.raw, &mut self.state);
        visitor(ParamMut { raw, state });
    }

    fn visit_state(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, Held)) {
        visitor(path, Held::Parameter(Untyped(self.raw().clone())));
    }

    fn restore(&mut self, next: &mut dyn FnMut() -> Option<Held>) {
        let (raw, state) = (&mut self.tensor.value.raw, &mut self.state);
        restore(ParamMut { raw, state }, next);
    }
}

impl<S, E, D> Module for Param<S, E, D> {}
