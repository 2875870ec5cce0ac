//! The position in the data as a part of a checkpoint.

use super::loading::Loading;
use super::part::{CheckpointPart, Commit, Stored, replacing};
use super::saving::Saving;
use crate::data::{Batches, Prefetched};
use crate::{ErrorKind, Result};

/// Either type loads what the other has saved.
const KIND: &str = "Batches";

/// `batches`, moved to the position that was saved.
fn moved(mut batches: Batches, name: &str, file: &mut Loading<'_>) -> Result<Batches> {
    let state @ [examples, _, _, offset] = file.value(name)?;
    let [present, ..] = batches.state();
    batches.restore(state).map_err(|_| {
        let problem = format!(
            "does not fit this run: `{name}` is at example {offset} of {examples}, \
             but the data has {present} examples"
        );
        file.error(ErrorKind::SizeMismatch, &problem)
    })?;
    Ok(batches)
}

impl CheckpointPart for Batches {}

impl Stored for Batches {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn save(&self, name: &str, file: &mut Saving<'_>) -> Result<()> {
        file.value(name, &self.state());
        Ok(())
    }

    fn stage<'a>(&'a mut self, name: &str, file: &mut Loading<'_>) -> Result<Commit<'a>> {
        let moved = moved(self.clone(), name, file)?;
        replacing(self, moved)
    }
}

impl<T: Send + 'static, E: Send + 'static> CheckpointPart for Prefetched<T, E> {}

impl<T: Send + 'static, E: Send + 'static> Stored for Prefetched<T, E> {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn save(&self, name: &str, file: &mut Saving<'_>) -> Result<()> {
        file.value(name, &self.state());
        Ok(())
    }

    fn stage<'a>(&'a mut self, name: &str, file: &mut Loading<'_>) -> Result<Commit<'a>> {
        // The position is tried on batches of the same examples, which have no thread to restart.
        let [examples, ..] = self.state();
        let state = moved(Batches::new(examples as usize, 1)?, name, file)?.state();
        Ok(Box::new(move |_| self.restore(state)))
    }
}
