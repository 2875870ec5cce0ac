//! Optimizers, averages and loss scales as parts of a checkpoint.

use super::format::join;
use super::loading::Loading;
use super::model;
use super::part::{CheckpointPart, Commit, Stored, replacing};
use super::saving::Saving;
use crate::__private::{Averager, NamedParameter, OptimizerState, SavedHistory, named_parameters};
use crate::optim::{Ema, LossScale, Optimizer, Rule};
use crate::{ErrorKind, Module, Result};

/// What a part keeps under `field` for one parameter.
fn entry(part: &str, field: &str, parameter: &NamedParameter) -> String {
    join(&join(part, field), &parameter.name)
}

impl<R: Rule> CheckpointPart for Optimizer<R> {}

impl<R: Rule> Stored for Optimizer<R> {
    fn kind(&self) -> &'static str {
        R::NAME
    }

    fn save(&self, name: &str, file: &mut Saving<'_>) -> Result<()> {
        file.value(&join(name, "learning_rate"), &self.learning_rate);
        file.value(&join(name, "steps"), &self.steps);
        let mut unsaved = self.state.updated_count();
        for parameter in file.parameters {
            let Some(history) = self.state.history(parameter) else {
                continue;
            };
            unsaved -= 1;
            file.value(&entry(name, "steps", parameter), &history.steps);
            let master = history.master.map(|master| ("master", master));
            for (field, tensor) in history.moments.into_iter().chain(master) {
                file.tensor(entry(name, field, parameter), tensor);
            }
        }
        if unsaved == 0 {
            return Ok(());
        }
        let message = format!(
            "`{name}` has updated parameters that this checkpoint would lose, {unsaved} in all; \
             add the model that it steps with `.model(..)`"
        );
        Err(file.caller.error(ErrorKind::InvalidArgument, message))
    }

    fn stage<'a>(&'a mut self, name: &str, file: &mut Loading<'_>) -> Result<Commit<'a>> {
        let learning_rate = file.value(&join(name, "learning_rate"))?;
        let steps = file.value(&join(name, "steps"))?;
        let (moments, mut updated) = (self.rule.formula().moments(), Vec::new());
        for parameter in file.parameters {
            let count = entry(name, "steps", parameter);
            if file.has_value(&count) {
                updated.push((parameter.clone(), file.value(&count)?));
                for field in moments {
                    file.want(entry(name, field, parameter), parameter.template.widened());
                }
                file.want_master(entry(name, "master", parameter), parameter.template);
            }
        }
        let name = name.to_owned();
        Ok(Box::new(move |tensors| {
            (self.learning_rate, self.steps) = (learning_rate, steps);
            self.state = OptimizerState::default();
            for (parameter, steps) in updated {
                let mut take = |field| tensors.remove(&entry(&name, field, &parameter));
                let history = SavedHistory {
                    steps,
                    master: take("master"),
                    moments: (moments.iter())
                        .map(|&field| (field, take(field).expect("it was asked for")))
                        .collect(),
                };
                self.state.restore(&parameter, history);
            }
            Ok(())
        }))
    }
}

impl<M: Module> CheckpointPart for Ema<M> {}

impl<M: Module> Stored for Ema<M> {
    fn kind(&self) -> &'static str {
        "Ema"
    }

    fn save(&self, name: &str, file: &mut Saving<'_>) -> Result<()> {
        file.value(&join(name, "decay"), &self.decay);
        let parameters = named_parameters(&self.average);
        for (parameter, master) in parameters.iter().zip(self.averager.masters()) {
            if let Some(master) = master {
                file.tensor(entry(name, "master", parameter), master);
            }
        }
        model::save(&self.average, true, &join(name, "average"), file)
    }

    fn stage<'a>(&'a mut self, name: &str, file: &mut Loading<'_>) -> Result<Commit<'a>> {
        let (decay, mut masters) = (file.value(&join(name, "decay"))?, Vec::new());
        for parameter in named_parameters(&self.average) {
            masters.push(entry(name, "master", &parameter));
            file.want_master(entry(name, "master", &parameter), parameter.template);
        }
        let average = model::stage(&mut self.average, true, &join(name, "average"), file)?;
        let (own_decay, averager) = (&mut self.decay, &mut self.averager);
        Ok(Box::new(move |tensors| {
            average(tensors)?;
            *own_decay = decay;
            *averager = Averager::from_masters(masters.iter().map(|it| tensors.remove(it)));
            Ok(())
        }))
    }
}

impl CheckpointPart for LossScale {}

impl Stored for LossScale {
    fn kind(&self) -> &'static str {
        "LossScale"
    }

    fn save(&self, name: &str, file: &mut Saving<'_>) -> Result<()> {
        file.value(&join(name, "scale"), &self.scale);
        file.value(&join(name, "good_steps"), &self.good_steps);
        Ok(())
    }

    fn stage<'a>(&'a mut self, name: &str, file: &mut Loading<'_>) -> Result<Commit<'a>> {
        let mut loaded = self.clone();
        loaded.scale = file.value(&join(name, "scale"))?;
        loaded.good_steps = file.value(&join(name, "good_steps"))?;
        replacing(self, loaded)
    }
}
