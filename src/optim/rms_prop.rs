//! RMSprop.

use super::optimizer::{Optimizer, Rule, Sealed};
use crate::__private::UpdateRule;

/// Descent that divides each gradient by its running root mean square, as in PyTorch.
///
/// [`Optimizer`] has the methods that all optimizers share, and a training loop.
pub type RmsProp = Optimizer<RmsPropRule>;

/// The [`Rule`] of [`RmsProp`].
#[derive(Clone, Debug)]
pub struct RmsPropRule {
    alpha: f64,
    epsilon: f64,
    momentum: f64,
    centered: bool,
}

impl RmsProp {
    /// An optimizer with an alpha of 0.99, an `eps` of 1e-8, and no momentum or weight decay.
    pub fn new(learning_rate: f64) -> Self {
        let rule = RmsPropRule {
            alpha: 0.99,
            epsilon: 1e-8,
            momentum: 0.0,
            centered: false,
        };
        Self::with_rule(rule, learning_rate)
    }

    /// Sets the share of the running mean square that carries over.
    #[must_use]
    pub fn alpha(mut self, alpha: f64) -> Self {
        self.rule.alpha = alpha;
        self
    }

    /// Sets what is added to the denominator of each update.
    #[must_use]
    pub fn eps(mut self, eps: f64) -> Self {
        self.rule.epsilon = eps;
        self
    }

    /// Sets the share of each step that carries over to the next.
    #[must_use]
    pub fn momentum(mut self, momentum: f64) -> Self {
        self.rule.momentum = momentum;
        self
    }

    /// Divides by the running deviation of the gradient instead.
    #[must_use]
    pub fn centered(mut self) -> Self {
        self.rule.centered = true;
        self
    }
}

impl Rule for RmsPropRule {}

impl Sealed for RmsPropRule {
    const NAME: &'static str = "RmsProp";
    const STEP: &'static str = "RmsProp::step";

    fn formula(&self) -> UpdateRule {
        UpdateRule::RmsProp {
            alpha: self.alpha,
            epsilon: self.epsilon,
            momentum: self.momentum,
            centered: self.centered,
        }
    }
}
