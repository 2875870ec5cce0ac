//! An optimizer's state by parameter name, as a checkpoint keeps it.

use super::state::History;
use super::{Averager, OptimizerState};
use crate::Module;
use crate::module::{ParamId, Path};
use crate::stored::{Template, Untyped};

/// A parameter as it was when [`named_parameters`] listed it.
#[derive(Clone)]
pub struct NamedParameter {
    /// Such as `layers.0.bias`.
    pub name: String,
    /// What its values are like.
    pub template: Template,
    /// Whether it is out of training.
    pub is_frozen: bool,
    id: ParamId,
    revision: u64,
}

/// Each parameter of `module`, in field order.
pub fn named_parameters(module: &dyn Module) -> Vec<NamedParameter> {
    let mut parameters = Vec::new();
    module.visit(Path::Root, &mut |path, parameter| {
        parameters.push(NamedParameter {
            name: path.to_string(),
            template: Untyped(parameter.raw.clone()).template(),
            is_frozen: parameter.state.frozen,
            id: parameter.state.id,
            revision: parameter.state.revision,
        });
    });
    parameters
}

/// What an optimizer remembers of one parameter.
pub struct SavedHistory {
    /// How many times it was updated.
    pub steps: u64,
    /// The running averages, by name.
    pub moments: Vec<(&'static str, Untyped)>,
    /// For a half type: the weights in `f32`.
    pub master: Option<Untyped>,
}

impl OptimizerState {
    /// How many parameters it has updated.
    pub fn updated_count(&self) -> usize {
        self.0.values().filter(|it| it.steps > 0).count()
    }

    /// What it remembers of a parameter, if it has updated it.
    pub fn history(&self, parameter: &NamedParameter) -> Option<SavedHistory> {
        let history = self.0.get(&parameter.id).filter(|it| it.steps > 0)?;
        let moments = history.moments.iter().cloned();
        Some(SavedHistory {
            steps: history.steps,
            moments: moments.map(|(name, raw)| (name, Untyped(raw))).collect(),
            master: history.master_at(parameter.revision).cloned().map(Untyped),
        })
    }

    /// Takes on a history whose tensors fit the parameter's widened template. Its master matches
    /// the next values that the parameter is given after it was listed.
    pub fn restore(&mut self, parameter: &NamedParameter, saved: SavedHistory) {
        let moments = saved.moments.into_iter();
        let history = History {
            steps: saved.steps,
            moments: moments.map(|(name, moment)| (name, moment.0)).collect(),
            master: saved.master.map(|it| (it.0, parameter.revision + 1)),
        };
        self.0.insert(parameter.id, history);
    }
}

impl Averager {
    /// One that carries on from these [`masters`](Self::masters).
    pub fn from_masters(masters: impl Iterator<Item = Option<Untyped>>) -> Self {
        let masters = masters.map(|master| Some(master?.0)).collect();
        Self { masters }
    }

    /// The `f32` average of each parameter that has one, in field order.
    pub fn masters(&self) -> impl Iterator<Item = Option<Untyped>> {
        self.masters.iter().map(|it| it.clone().map(Untyped))
    }
}
