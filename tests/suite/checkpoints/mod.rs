//! Saving a run and carrying it on.

mod damage;
mod mismatches;
#[cfg(unix)]
mod processes;
mod resuming;
mod run;

use std::fs;
use std::path::PathBuf;

use tapeless::prelude::*;
use tempfile::TempDir;

/// A path in a folder of its own, which is deleted when dropped.
struct Scratch {
    path: PathBuf,
    _folder: TempDir,
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            path: folder.path().join("run.checkpoint"),
            _folder: folder,
        }
    }

    fn holding(bytes: &[u8]) -> Self {
        let scratch = Self::new();
        fs::write(&scratch.path, bytes).unwrap();
        scratch
    }
}

/// The same state always gives the same file.
fn bytes_of(checkpoint: Checkpoint<'_>) -> Vec<u8> {
    let file = Scratch::new();
    checkpoint.save(&file.path).unwrap();
    fs::read(&file.path).unwrap()
}
