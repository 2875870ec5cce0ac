//! Saves a run, so that it can carry on to the very bits of an unbroken one.

mod data;
mod format;
mod interrupt;
mod loading;
mod model;
mod numbers;
mod optimizers;
mod part;
mod saving;
mod staged;

use std::path::Path;
use std::{fmt, io};

pub use interrupt::Interrupt;
use loading::Loading;
use model::Model;
pub use part::CheckpointPart;
use part::Slot;
use saving::Saving;
use staged::{Staged, commit};

use crate::__private::{Caller, NamedParameter};
use crate::{ErrorKind, Module, Result, World};

/// The named parts of a run, borrowed to be saved to one file or loaded from it.
///
/// ```
/// use tapeless::prelude::*;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("run.checkpoint");
/// let mut model = Linear::<4, 2, f32, Cpu>::new(&mut Rng::new(0), Cpu)?;
/// let (mut optimizer, mut best) = (AdamW::new(1e-3), 0.25);
/// Checkpoint::new()
///     .model("model", &mut model)
///     .part("optimizer", &mut optimizer)
///     .part("best", &mut best)
///     .save(&path)?;
///
/// let mut loaded = f64::INFINITY;
/// Checkpoint::new().part("best", &mut loaded).load_subset(&path)?;
/// assert_eq!(loaded, 0.25);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Default)]
#[must_use = "nothing happens until it is saved or loaded"]
pub struct Checkpoint<'a> {
    parts: Vec<(String, Slot<'a>)>,
    /// The ranks that save and load together.
    world: Option<&'a World>,
}

/// What a load asks of the file.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Whole,
    WholeIfAny,
    Subset,
}

impl<'a> Checkpoint<'a> {
    /// A checkpoint with no parts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a model: its parameters, its buffers and its generators, such as dropout's.
    pub fn model(self, name: &str, module: &'a mut impl Module) -> Self {
        self.with(name, Slot::Model(Model::whole(module)))
    }

    /// As [`model`](Self::model), without the frozen parameters. Loading leaves those as they are.
    pub fn trained(self, name: &str, module: &'a mut impl Module) -> Self {
        self.with(name, Slot::Model(Model::without_frozen(module)))
    }

    /// Adds anything else. An optimizer needs the model that it steps to be here too.
    pub fn part(self, name: &str, part: &'a mut impl CheckpointPart) -> Self {
        self.with(name, Slot::Other(part))
    }

    /// Makes saving and loading calls that every rank makes together, and that fail on all or none.
    ///
    /// Rank 0 writes the file, and each rank reads it, however many there were when it was saved.
    /// A model's generators then differ by rank, as after [`World::broadcast`].
    pub fn shared(mut self, world: &'a World) -> Self {
        self.world = Some(world);
        self
    }

    fn with(mut self, name: &str, slot: Slot<'a>) -> Self {
        self.parts.push((name.to_owned(), slot));
        self
    }

    /// Writes the parts to a file. It is replaced at once, and only after the new one is safely on
    /// the disk.
    ///
    /// # Errors
    /// If the file cannot be written, or a part's name is empty, repeated or has a dot. Any earlier
    /// file is then as it was.
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (caller, path) = (Caller::new("Checkpoint::save"), path.as_ref());
        let alone = World::alone();
        let world = self.world.unwrap_or(&alone);
        // The last file stays, unless every rank has come to this point.
        world.gather(caller, self.check_names(caller).map(|()| Vec::new()))?;
        let written = match world.rank() {
            0 => self.write(caller, path),
            _ => Ok(()),
        };
        world.gather(caller, written.map(|()| Vec::new())).map(drop)
    }

    /// Replaces each part with what was saved.
    ///
    /// # Errors
    /// If the file is unreadable, corrupt or of a later format, or has other parts, tensors, sizes
    /// or dtypes than these. No part has changed then.
    #[track_caller]
    pub fn load(self, path: impl AsRef<Path>) -> Result<()> {
        let caller = Caller::new("Checkpoint::load");
        self.read(caller, path.as_ref(), Need::Whole).map(drop)
    }

    /// As [`load`](Self::load), but the file may have more parts than these.
    #[track_caller]
    pub fn load_subset(self, path: impl AsRef<Path>) -> Result<()> {
        let caller = Caller::new("Checkpoint::load_subset");
        self.read(caller, path.as_ref(), Need::Subset).map(drop)
    }

    /// As [`load`](Self::load) if there is a file, and says whether there was. A damaged file is an
    /// error, not a fresh start that would overwrite it.
    #[track_caller]
    pub fn resume(self, path: impl AsRef<Path>) -> Result<bool> {
        let caller = Caller::new("Checkpoint::resume");
        self.read(caller, path.as_ref(), Need::WholeIfAny)
    }

    fn write(&self, caller: Caller, path: &Path) -> Result<()> {
        let parameters = self.parameters();
        let mut file = Saving::new(caller, &parameters);
        for (name, slot) in &self.parts {
            file.part(name, slot.get().kind());
            slot.get().save(name, &mut file)?;
        }
        file.write(path)
    }

    /// Says whether there was a file.
    fn read(mut self, caller: Caller, path: &Path, need: Need) -> Result<bool> {
        let alone = World::alone();
        let world = self.world.unwrap_or(&alone);
        let is_loaded = commit(caller, world, path, self.stage(caller, path, need))?;
        for (_, slot) in self.parts.iter_mut().filter(|_| is_loaded) {
            if let Slot::Model(model) = slot {
                model.separate_streams(world.rank());
            }
        }
        Ok(is_loaded)
    }

    fn stage(&mut self, caller: Caller, path: &Path, need: Need) -> Result<Option<Staged<'_>>> {
        self.check_names(caller)?;
        let is_absent = |error: io::Error| error.kind() == io::ErrorKind::NotFound;
        if need == Need::WholeIfAny && path.symlink_metadata().is_err_and(is_absent) {
            return Ok(None);
        }
        let parameters = self.parameters();
        let mut file = Loading::open(caller, path, &parameters)?;
        let kinds = self.parts.iter();
        let kinds: Vec<_> = kinds.map(|(name, it)| (&**name, it.get().kind())).collect();
        file.select_parts(&kinds, need == Need::Subset)?;
        let mut commits = Vec::new();
        for (name, slot) in &mut self.parts {
            commits.push(slot.get_mut().stage(name, &mut file)?);
        }
        Ok(Some(Staged {
            commits,
            checksum: file.checksum,
            tensors: file.read_tensors()?,
        }))
    }

    /// The parameters that are saved, under their names in the file.
    fn parameters(&self) -> Vec<NamedParameter> {
        let of_part = |(name, slot): &(String, Slot<'_>)| match slot {
            Slot::Model(model) => model.parameters(name),
            Slot::Other(_) => Vec::new(),
        };
        self.parts.iter().flat_map(of_part).collect()
    }

    fn check_names(&self, caller: Caller) -> Result<()> {
        for (position, (name, _)) in self.parts.iter().enumerate() {
            let problem = if name.is_empty() || name.contains('.') {
                "is empty or has a dot"
            } else if name == format::RESERVED {
                "is reserved"
            } else if self.parts[..position].iter().any(|(it, _)| it == name) {
                "is used twice"
            } else {
                continue;
            };
            let message = format!("the part name `{name}` {problem}");
            return Err(caller.error(ErrorKind::InvalidArgument, message));
        }
        Ok(())
    }
}

/// The name and the kind of each part.
impl fmt::Debug for Checkpoint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.parts.iter().map(|(name, it)| (name, it.get().kind()));
        f.write_str("Checkpoint")?;
        f.debug_map().entries(parts).finish()
    }
}
