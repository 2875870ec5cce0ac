//! What all optimizers share.

use std::fmt::Debug;

use super::{ParamGroup, Schedule};
use crate::__private::{OptimizerState, UpdateRule, UpdateSettings};
use crate::{Gradients, Module, Result};

/// The formula of an [`Optimizer`]. Code that takes any optimizer is generic over this.
///
/// ```
/// use tapeless::prelude::*;
/// use tapeless::optim::Rule;
///
/// fn halve_rate(optimizer: &mut Optimizer<impl Rule>) {
///     optimizer.learning_rate /= 2.0;
/// }
///
/// let mut optimizer = RmsProp::new(0.5).momentum(0.9).centered();
/// halve_rate(&mut optimizer);
/// assert_eq!(optimizer.learning_rate, 0.25);
/// ```
pub trait Rule: Sealed + Clone + Debug + Send + Sync + 'static {}

pub trait Sealed {
    /// What a checkpoint calls the optimizer.
    const NAME: &'static str;
    /// What errors call its step.
    const STEP: &'static str;

    fn formula(&self) -> UpdateRule;
}

/// [`Sgd`](super::Sgd), [`Adam`](super::Adam), [`AdamW`](super::AdamW) or
/// [`RmsProp`](super::RmsProp).
///
/// A step is one pass over each parameter. For half types, it keeps the weights and the running
/// averages in `f32`.
///
/// ```
/// use tapeless::prelude::*;
///
/// #[differentiable(wrt(x))]
/// fn loss(x: &Param<shape![], f32, Cpu>) -> Tensor<shape![], f32, Cpu> {
///     x.square()
/// }
///
/// let mut x = Param::new(Tensor::new(8.0, Cpu)?);
/// let mut optimizer = Sgd::new(0.25);
/// for _ in 0..3 {
///     let (_, gradients) = loss::value_and_grad(&x)?;
///     optimizer.step(&mut x, &gradients)?;
/// }
/// assert_eq!((x.item()?, optimizer.steps()), (1.0, 3));
/// # Ok::<(), tapeless::Error>(())
/// ```
///
/// Settings are checked by [`step`](Self::step), so building one never fails.
#[derive(Clone, Debug)]
pub struct Optimizer<R> {
    /// The step size, before the schedule. It may be changed between steps.
    pub learning_rate: f64,
    pub(crate) rule: R,
    weight_decay: f64,
    schedule: Schedule,
    groups: Vec<ParamGroup>,
    pub(crate) steps: u64,
    pub(crate) state: OptimizerState,
}

impl<R: Rule> Optimizer<R> {
    pub(super) fn with_rule(rule: R, learning_rate: f64) -> Self {
        Self {
            learning_rate,
            rule,
            weight_decay: 0.0,
            schedule: Schedule::constant(),
            groups: Vec::new(),
            steps: 0,
            state: OptimizerState::default(),
        }
    }

    /// Sets the multiple of the weights that is added to their gradient. For `AdamW`, it is instead
    /// the share of the weights, times the learning rate, that each step takes away.
    #[must_use]
    pub fn weight_decay(mut self, weight_decay: f64) -> Self {
        self.weight_decay = weight_decay;
        self
    }

    /// Multiplies the learning rate by a schedule, which each step moves along.
    #[must_use]
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.schedule = schedule;
        self
    }

    /// Gives some parameters a learning rate or a weight decay of their own.
    #[must_use]
    pub fn group(mut self, group: ParamGroup) -> Self {
        self.groups.push(group);
        self
    }

    /// How many steps it has taken.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The learning rate of the next step, after the schedule.
    pub fn scheduled_rate(&self) -> f64 {
        self.learning_rate * self.schedule.factor(self.steps)
    }

    /// Updates each parameter of `model` that has a gradient and is not frozen.
    ///
    /// # Errors
    /// If the gradients or a group are another model's, a group is empty, a setting is out of
    /// range, or memory runs out. No weight has changed then, and the step is not counted.
    #[track_caller]
    pub fn step<M: Module + ?Sized>(
        &mut self,
        model: &mut M,
        gradients: &Gradients<M>,
    ) -> Result<()> {
        self.schedule.check(R::STEP)?;
        let settings = UpdateSettings {
            op: R::STEP,
            rule: self.rule.formula(),
            learning_rate: self.scheduled_rate(),
            weight_decay: self.weight_decay,
            groups: &self.groups,
        };
        self.state.step(&settings, model, gradients)?;
        self.steps = self.steps.saturating_add(1);
        Ok(())
    }
}
