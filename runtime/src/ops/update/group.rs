//! Parameters with settings of their own.

use std::collections::BTreeSet;
use std::fmt;

use super::check_below;
use crate::error::Blame;
use crate::module::{ParamId, ParamMut, Path};
use crate::{ErrorKind, Module, Result};

/// Some of a model's parameters, which an optimizer treats differently from the rest.
///
/// A group changes only the settings that it is given. Where groups overlap, the last one with a
/// setting decides it.
///
/// ```
/// use tapeless::prelude::*;
///
/// let model = Linear::<4, 2, f32, Cpu>::new(&mut Rng::new(0), Cpu)?;
/// let vectors = ParamGroup::matching(&model, |_name, sizes| sizes.len() < 2);
/// let optimizer = AdamW::new(1e-3).weight_decay(0.1).group(vectors.weight_decay(0.0));
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone)]
pub struct ParamGroup {
    members: BTreeSet<ParamId>,
    rate_factor: Option<f64>,
    weight_decay: Option<f64>,
}

impl ParamGroup {
    /// Every parameter of `part`, which is the model, one of its layers or one parameter.
    pub fn of(part: &(impl Module + ?Sized)) -> Self {
        Self::matching(part, |_, _| true)
    }

    /// The parameters of `part` whose name and sizes pass `test`. Names are counted from `part`.
    pub fn matching(
        part: &(impl Module + ?Sized),
        mut test: impl FnMut(&str, &[usize]) -> bool,
    ) -> Self {
        let mut members = BTreeSet::new();
        part.visit(Path::Root, &mut |path, parameter| {
            if test(&path.to_string(), parameter.raw.sizes()) {
                members.insert(parameter.state.id);
            }
        });
        Self {
            members,
            rate_factor: None,
            weight_decay: None,
        }
    }

    /// Multiplies the learning rate of these parameters, so that they follow its schedule too.
    #[must_use]
    pub fn rate_factor(mut self, factor: f64) -> Self {
        self.rate_factor = Some(factor);
        self
    }

    /// Sets the weight decay of these parameters.
    #[must_use]
    pub fn weight_decay(mut self, weight_decay: f64) -> Self {
        self.weight_decay = Some(weight_decay);
        self
    }

    /// The rate factor and the weight decay of a parameter, where it is in this group.
    pub(super) fn settings_of(&self, id: ParamId) -> (Option<f64>, Option<f64>) {
        match self.members.contains(&id) {
            true => (self.rate_factor, self.weight_decay),
            false => (None, None),
        }
    }

    /// Fails if this, the optimizer's group `number`, would silently have no effect on `model`.
    pub(super) fn check(&self, number: usize, model: &[ParamMut<'_>], blame: Blame) -> Result<()> {
        let settings = [
            ("rate factor of a group", self.rate_factor),
            ("weight decay of a group", self.weight_decay),
        ];
        for (name, value) in settings {
            check_below(name, value.unwrap_or(0.0), f64::INFINITY, blame)?;
        }
        let is_member = |parameter: &&ParamMut<'_>| self.members.contains(&parameter.state.id);
        let problem = if self.members.is_empty() {
            "has no parameters"
        } else if model.iter().filter(is_member).count() < self.members.len() {
            "has parameters that this model does not; \
             make groups after `clone`, `to_device` and `to_dtype`, which give new ones"
        } else {
            return Ok(());
        };
        let message = format!("the optimizer's group number {number} {problem}");
        Err(blame.error(ErrorKind::InvalidArgument, message))
    }
}

impl fmt::Debug for ParamGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParamGroup")
            .field("parameters", &self.members.len())
            .field("rate_factor", &self.rate_factor)
            .field("weight_decay", &self.weight_decay)
            .finish()
    }
}
