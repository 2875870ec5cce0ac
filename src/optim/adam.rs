//! Adam, with either kind of weight decay.

use super::optimizer::{Optimizer, Rule, Sealed};
use crate::__private::UpdateRule;

/// Adam, as in PyTorch. Any weight decay is added to the gradient.
///
/// [`Optimizer`] has the methods that all optimizers share, and a training loop.
pub type Adam = Optimizer<AdamRule<false>>;

/// Adam with decoupled weight decay, as in PyTorch.
///
/// ```
/// # use tapeless::prelude::*;
/// let schedule = Schedule::cosine(1000).warm_up(10);
/// let optimizer = AdamW::new(0.5).betas(0.9, 0.95).weight_decay(0.1).schedule(schedule);
/// assert_eq!(optimizer.scheduled_rate(), 0.05);
/// ```
///
/// [`Optimizer`] has the methods that all optimizers share, and a training loop.
pub type AdamW = Optimizer<AdamRule<true>>;

/// The [`Rule`] of [`Adam`] and [`AdamW`].
#[derive(Clone, Debug)]
pub struct AdamRule<const DECOUPLED: bool> {
    betas: (f64, f64),
    epsilon: f64,
}

impl<const DECOUPLED: bool> Optimizer<AdamRule<DECOUPLED>> {
    /// An optimizer with betas of 0.9 and 0.999, and an `eps` of 1e-8. The weight decay is 0.01
    /// for `AdamW`, and 0 for `Adam`.
    pub fn new(learning_rate: f64) -> Self {
        let rule = AdamRule {
            betas: (0.9, 0.999),
            epsilon: 1e-8,
        };
        Self::with_rule(rule, learning_rate).weight_decay(if DECOUPLED { 0.01 } else { 0.0 })
    }

    /// Sets the shares of the running means of the gradient and of its square that carry over.
    #[must_use]
    pub fn betas(mut self, first: f64, second: f64) -> Self {
        self.rule.betas = (first, second);
        self
    }

    /// Sets what is added to the denominator of each update.
    #[must_use]
    pub fn eps(mut self, eps: f64) -> Self {
        self.rule.epsilon = eps;
        self
    }
}

impl<const DECOUPLED: bool> Rule for AdamRule<DECOUPLED> {}

impl<const DECOUPLED: bool> Sealed for AdamRule<DECOUPLED> {
    const NAME: &'static str = if DECOUPLED { "AdamW" } else { "Adam" };
    const STEP: &'static str = match DECOUPLED {
        true => "AdamW::step",
        false => "Adam::step",
    };

    fn formula(&self) -> UpdateRule {
        UpdateRule::Adam {
            betas: self.betas,
            epsilon: self.epsilon,
            decoupled: DECOUPLED,
        }
    }
}
