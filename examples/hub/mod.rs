//! Finds a pretrained model's files, in a folder or on the Hugging Face hub.
//!
//! Downloads go to the cache that Python's `huggingface_hub` uses, and each finds the other's files.
//! `HF_HUB_CACHE`, `HF_HOME`, `HF_ENDPOINT`, the proxy variables and the system's certificates (or
//! `SSL_CERT_FILE`) are honoured. A file that is in the cache needs no network.
//!
//! `gpt2` and `resnet` share this as a module, since `cargo package --workspace` refuses a dependency
//! on a crate that is never published. The tests of `resnet` include those here.

mod download;
mod repository;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};

use repository::Repository;

const WEIGHTS: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";

/// Where a model's files are.
#[derive(Debug)]
pub struct Source(Place);

#[derive(Debug)]
enum Place {
    Folder(PathBuf),
    Hub(Repository),
}

impl Source {
    /// The `folder` that was given with `--model`, or else a public `repository` of the hub.
    pub fn new(folder: Option<&Path>, repository: &str) -> Self {
        Self(match folder {
            Some(folder) => Place::Folder(folder.into()),
            None => Place::Hub(Repository::from_environment(repository)),
        })
    }

    /// The local path of the file `name`, which is downloaded first if need be.
    pub fn file(&self, name: &str) -> Result<PathBuf, Error> {
        match &self.0 {
            Place::Folder(folder) => first_in(folder, &[name]),
            Place::Hub(repository) => repository.file(name),
        }
    }

    /// The local path of `model.safetensors` or, in a folder without one, of the index of its shards.
    pub fn weights(&self) -> Result<PathBuf, Error> {
        match &self.0 {
            Place::Folder(folder) => first_in(folder, &[WEIGHTS, SHARD_INDEX]),
            Place::Hub(repository) => repository.file(WEIGHTS),
        }
    }
}

fn first_in(folder: &Path, names: &[&str]) -> Result<PathBuf, Error> {
    let mut paths = names.iter().map(|name| folder.join(name));
    paths.find(|path| path.is_file()).ok_or_else(|| {
        let (shown, names) = (folder.display(), names.join(" or "));
        Error(match folder.is_dir() {
            true => format!("the folder {shown}, given with --model, has no {names}"),
            false => format!("--model takes a folder that holds {names}, and {shown} is no folder"),
        })
    })
}

/// Why a file cannot be had, and what to do about it. `Debug` prints the same text as `Display`.
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
