//! What an optimizer asks of one step.

use tapeless_kernels::optimizer::Rule;

use super::{ParamGroup, check_below};
use crate::Result;
use crate::error::Blame;
use crate::module::{ParamId, ParamMut};

/// An optimizer's formula and settings, at one step.
#[derive(Clone, Copy, Debug)]
pub struct UpdateSettings<'a> {
    /// What errors and the profile call the step.
    pub op: &'static str,
    /// The formula.
    pub rule: Rule,
    /// The step size, after the schedule.
    pub learning_rate: f64,
    /// The weight decay of a parameter that no group gives one.
    pub weight_decay: f64,
    /// The exceptions.
    pub groups: &'a [ParamGroup],
}

impl UpdateSettings<'_> {
    pub(super) fn check(&self, model: &[ParamMut<'_>], blame: Blame) -> Result<()> {
        let finite = |name, value| check_below(name, value, f64::INFINITY, blame);
        let share = |name, value| check_below(name, value, 1.0, blame);
        finite("learning rate", self.learning_rate)?;
        finite("weight decay", self.weight_decay)?;
        match self.rule {
            Rule::Sgd { momentum, .. } => finite("momentum", momentum)?,
            Rule::Adam { betas, epsilon, .. } => {
                share("first beta", betas.0)?;
                share("second beta", betas.1)?;
                finite("eps", epsilon)?;
            }
            Rule::RmsProp {
                alpha,
                epsilon,
                momentum,
                ..
            } => {
                share("alpha", alpha)?;
                finite("eps", epsilon)?;
                finite("momentum", momentum)?;
            }
        }
        let mut groups = self.groups.iter().zip(1..);
        groups.try_for_each(|(group, number)| group.check(number, model, blame))
    }

    /// The learning rate and the weight decay of one parameter.
    pub(super) fn of(&self, id: ParamId) -> (f64, f64) {
        let (mut factor, mut decay) = (1.0, self.weight_decay);
        for group in self.groups {
            let (its_factor, its_decay) = group.settings_of(id);
            (factor, decay) = (its_factor.unwrap_or(factor), its_decay.unwrap_or(decay));
        }
        (self.learning_rate * factor, decay)
    }
}
