//! How a model's names and layouts differ from a file's.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::comparison::Wanted;
use super::pattern::{matches, rewrite};
use super::reader::Reader;
use super::writer;
use crate::__private::{Caller, StoredEntry, StoredRole, Untyped, restore_entries, stored_entries};
use crate::{ErrorKind, Module, Result};

/// How a model's names and layouts differ from a file's, for loading and for saving.
///
/// In a pattern, `*` stands for any text, dots included. Patterns are for the model's own names,
/// except in [`ignore`](Self::ignore). One that matches nothing in the model is an error, since a
/// misspelt [`transpose`](Self::transpose) of a square matrix would otherwise go unnoticed.
///
/// ```
/// use tapeless::weights::Mapping;
///
/// let gpt2 = Mapping::new()
///     .rename("blocks.*", "h.*")
///     .transpose("blocks.*.c_*.weight")
///     .ignore("h.*.attn.bias");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Mapping {
    renames: Vec<(String, String)>,
    transposed: Vec<String>,
    only: Vec<String>,
    except: Vec<String>,
    ignored: Vec<String>,
}

/// A parameter or a buffer, and its place in the file.
struct Placed {
    /// Its position in the model's state.
    position: usize,
    name: String,
    is_transposed: bool,
    is_chosen: bool,
}

impl Mapping {
    /// The model's own names and layouts, and all of it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says what the file calls some of the model's tensors. Each `*` carries its text over.
    ///
    /// Renames apply in order, each to the result of those before it.
    pub fn rename(mut self, in_model: &str, in_file: &str) -> Self {
        self.renames.push((in_model.to_owned(), in_file.to_owned()));
        self
    }

    /// Says that the file has these matrices transposed.
    pub fn transpose(mut self, pattern: &str) -> Self {
        self.transposed.push(pattern.to_owned());
        self
    }

    /// Loads or saves only the tensors that match this, or another call of `only`. Loading leaves
    /// the rest as they are, whether the file has them or not.
    pub fn only(mut self, pattern: &str) -> Self {
        self.only.push(pattern.to_owned());
        self
    }

    /// Leaves these tensors out, as [`only`](Self::only) leaves out the rest.
    pub fn except(mut self, pattern: &str) -> Self {
        self.except.push(pattern.to_owned());
        self
    }

    /// Lets the file have tensors of these names that the model lacks.
    pub fn ignore(mut self, in_file: &str) -> Self {
        self.ignored.push(in_file.to_owned());
        self
    }

    /// As [`weights::save`](super::save), with these names and layouts.
    #[track_caller]
    pub fn save<M: Module + ?Sized>(&self, model: &M, path: impl AsRef<Path>) -> Result<()> {
        let caller = Caller::new("weights::save");
        self.write(caller, &stored_entries(caller, model)?, path.as_ref())
    }

    /// As [`weights::load`](super::load), with these names and layouts.
    #[track_caller]
    pub fn load<M: Module + ?Sized>(&self, model: &mut M, path: impl AsRef<Path>) -> Result<()> {
        let caller = Caller::new("weights::load");
        let values = self.read(caller, &stored_entries(caller, model)?, path.as_ref())?;
        restore_entries(caller, model, values)
    }

    fn write(&self, caller: Caller, entries: &[StoredEntry], path: &Path) -> Result<()> {
        let chosen = self
            .place(caller, entries)?
            .into_iter()
            .filter(|it| it.is_chosen);
        let tensors = chosen.map(|placed| {
            let tensor = &entries[placed.position].tensor;
            match placed.is_transposed {
                true => (placed.name, tensor.transposed()),
                false => (placed.name, tensor.clone()),
            }
        });
        // `transformers` looks for this.
        let metadata = vec![("format".to_owned(), "pt".to_owned())];
        writer::write(caller, path, tensors.collect(), metadata)
    }

    /// The new values of each entry that has any.
    fn read(
        &self,
        caller: Caller,
        entries: &[StoredEntry],
        path: &Path,
    ) -> Result<Vec<Option<Untyped>>> {
        let placed = self.place(caller, entries)?;
        let known: HashSet<_> = placed.iter().map(|it| it.name.as_str()).collect();
        let is_spare = |name: &str| {
            // PyTorch's batch norm counts its batches, for a kind of average that ours lacks.
            let counter_of = name.strip_suffix("num_batches_tracked");
            known.contains(name)
                || counter_of.is_some_and(|layer| known.contains(&*format!("{layer}running_mean")))
                || matches_any(&self.ignored, name)
        };
        let chosen = || placed.iter().filter(|it| it.is_chosen);
        let wanted = chosen().map(|it| Wanted {
            name: it.name.clone(),
            like: entries[it.position].tensor.template(),
            is_transposed: it.is_transposed,
        });
        let wanted: Vec<_> = wanted.collect();
        let found = Reader::open_weights(caller, path)?.read_all(&wanted, &is_spare)?;
        let mut values = vec![None; entries.len()];
        for (placed, tensor) in chosen().zip(found) {
            values[placed.position] = Some(tensor);
        }
        Ok(values)
    }

    /// Applies the rules, and fails unless they make sense for this model.
    fn place(&self, caller: Caller, entries: &[StoredEntry]) -> Result<Vec<Placed>> {
        let refuse = |message: String| Err(caller.error(ErrorKind::InvalidArgument, message));
        let tensors = entries.iter().enumerate();
        let tensors = tensors.filter(|(_, entry)| entry.role != StoredRole::Stream);
        let tensors: Vec<_> = tensors.collect();
        let rules = [
            ("transpose", &self.transposed),
            ("only", &self.only),
            ("except", &self.except),
        ];
        for (rule, patterns) in rules {
            for pattern in patterns {
                if !tensors
                    .iter()
                    .any(|(_, entry)| matches(pattern, &entry.name))
                {
                    return refuse(format!(
                        "`{rule}({pattern:?})` matches no tensor of the model"
                    ));
                }
            }
        }
        let mut names: Vec<_> = tensors.iter().map(|(_, it)| it.name.clone()).collect();
        for (from, to) in &self.renames {
            let rule = format!("`rename({from:?}, {to:?})`");
            if from.matches('*').count() != to.matches('*').count() {
                return refuse(format!("{rule} must have as many `*` on each side"));
            }
            if !names.iter().any(|name| matches(from, name)) {
                return refuse(format!("{rule} matches no tensor of the model"));
            }
            for name in &mut names {
                *name = rewrite(from, to, name).unwrap_or_else(|| name.clone());
            }
        }

        let (mut placed, mut owners) = (Vec::new(), HashMap::new());
        for ((position, entry), name) in tensors.into_iter().zip(names) {
            let (own, template) = (&entry.name, entry.tensor.template());
            let (is_transposed, sizes) = (matches_any(&self.transposed, own), template.sizes());
            if is_transposed && sizes.len() != 2 {
                return refuse(format!(
                    "`transpose` is for matrices, but `{own}` is {sizes:?}"
                ));
            }
            let is_chosen = (self.only.is_empty() || matches_any(&self.only, own))
                && !matches_any(&self.except, own);
            if is_chosen && let Some(other) = owners.insert(name.clone(), own) {
                return refuse(format!(
                    "both `{other}` and `{own}` are renamed to `{name}`"
                ));
            }
            placed.push(Placed {
                position,
                name,
                is_transposed,
                is_chosen,
            });
        }
        Ok(placed)
    }
}

fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}
