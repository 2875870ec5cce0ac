//! What each part of a checkpoint does.

use std::collections::HashMap;

use super::loading::Loading;
use super::model::Model;
use super::saving::Saving;
use crate::__private::Untyped;
use crate::Result;

/// What [`Checkpoint::part`](super::Checkpoint::part) takes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a part of a checkpoint",
    note = "add a module with `.model(name, &mut module)`",
    note = "`.part` takes an optimizer, `Ema`, `LossScale`, `Rng`, `Batches`, `Prefetched`, a number, a `Vec` of numbers, a `bool` or a `String`"
)]
pub trait CheckpointPart: Stored {}

/// The tensors that were asked for, by name.
pub type Tensors = HashMap<String, Untyped>;

/// Puts what was read into a part.
pub type Commit<'a> = Box<dyn FnOnce(&mut Tensors) -> Result<()> + 'a>;

/// Being unnameable, this also seals [`CheckpointPart`]. Each entry of a part starts with the part's `name`.
pub trait Stored {
    /// What the file says that it is.
    fn kind(&self) -> &'static str;

    fn save(&self, name: &str, file: &mut Saving<'_>) -> Result<()>;

    /// Reads and checks its values, and asks for its tensors. It changes nothing yet.
    fn stage<'a>(&'a mut self, name: &str, file: &mut Loading<'_>) -> Result<Commit<'a>>;
}

/// The commit of a part that has no tensors.
pub(super) fn replacing<'a, T>(part: &'a mut T, new: T) -> Result<Commit<'a>> {
    Ok(Box::new(move |_| {
        *part = new;
        Ok(())
    }))
}

pub(super) enum Slot<'a> {
    Model(Model<'a>),
    Other(&'a mut dyn Stored),
}

impl Slot<'_> {
    pub(super) fn get(&self) -> &dyn Stored {
        match self {
            Self::Model(model) => model,
            Self::Other(part) => *part,
        }
    }

    pub(super) fn get_mut(&mut self) -> &mut dyn Stored {
        match self {
            Self::Model(model) => model,
            Self::Other(part) => *part,
        }
    }
}
