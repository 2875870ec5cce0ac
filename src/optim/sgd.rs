//! Stochastic gradient descent.

use super::optimizer::{Optimizer, Rule, Sealed};
use crate::__private::UpdateRule;

/// Stochastic gradient descent, with PyTorch's momentum and weight decay.
///
/// [`Optimizer`] has the methods that all optimizers share, and a training loop.
pub type Sgd = Optimizer<SgdRule>;

/// The [`Rule`] of [`Sgd`].
#[derive(Clone, Debug)]
pub struct SgdRule {
    momentum: f64,
    nesterov: bool,
}

impl Sgd {
    /// Descent with no momentum and no weight decay.
    pub fn new(learning_rate: f64) -> Self {
        let rule = SgdRule {
            momentum: 0.0,
            nesterov: false,
        };
        Self::with_rule(rule, learning_rate)
    }

    /// Sets the share of each step that carries over to the next.
    #[must_use]
    pub fn momentum(mut self, momentum: f64) -> Self {
        self.rule.momentum = momentum;
        self
    }

    /// Makes the [`momentum`](Self::momentum) Nesterov's, which looks one step ahead.
    #[must_use]
    pub fn nesterov(mut self) -> Self {
        self.rule.nesterov = true;
        self
    }
}

impl Rule for SgdRule {}

impl Sealed for SgdRule {
    const NAME: &'static str = "Sgd";
    const STEP: &'static str = "Sgd::step";

    fn formula(&self) -> UpdateRule {
        let Self { momentum, nesterov } = *self;
        UpdateRule::Sgd { momentum, nesterov }
    }
}
