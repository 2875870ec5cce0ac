//! Weights in safetensors files, with PyTorch's names and layouts.
//!
//! ```
//! use tapeless::{prelude::*, weights};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("model.safetensors");
//! let mut rng = Rng::new(0);
//! let trained = Linear::<4, 2, f32, Cpu>::new(&mut rng, Cpu)?;
//! weights::save(&trained, &path)?;
//!
//! let mut fresh = Linear::<4, 2, f32, Cpu>::new(&mut rng, Cpu)?;
//! weights::load(&mut fresh, &path)?;
//! assert_eq!(fresh.weight.to_vec()?, trained.weight.to_vec()?);
//! # Ok::<(), tapeless::Error>(())
//! ```
//!
//! A [`Mapping`] does the same for a file with other names or layouts, or for a part of a model.

pub(crate) mod atomic;
pub(crate) mod comparison;
mod format;
mod mapping;
mod pattern;
pub(crate) mod reader;
mod shards;
pub(crate) mod writer;

use std::path::Path;

pub use mapping::Mapping;

use crate::__private::Caller;
use crate::{Module, Result};

/// Writes the parameters and buffers of `model` to a safetensors file.
///
/// The file is replaced at once, and only after the new one is safely on the disk.
///
/// # Errors
/// If the file cannot be written. Any earlier file is then as it was.
#[track_caller]
pub fn save<M: Module + ?Sized>(model: &M, path: impl AsRef<Path>) -> Result<()> {
    Mapping::new().save(model, path)
}

/// Replaces the parameters and buffers of `model` with those in a file. Floats are converted to the
/// model's dtypes.
///
/// `path` is a safetensors file, the `.json` index of a set of shards, or a folder that holds
/// `model.safetensors` or `model.safetensors.index.json`.
///
/// # Errors
/// If any tensor is missing, extra or misshapen, the error lists them all. After any error the model
/// is as it was.
#[track_caller]
pub fn load<M: Module + ?Sized>(model: &mut M, path: impl AsRef<Path>) -> Result<()> {
    Mapping::new().load(model, path)
}

/// The name and sizes of each tensor that [`load`] would find at `path`, in order of name. This
/// reads only headers.
#[track_caller]
pub fn sizes(path: impl AsRef<Path>) -> Result<Vec<(String, Vec<usize>)>> {
    let reader = reader::Reader::open_weights(Caller::new("weights::sizes"), path.as_ref())?;
    let tensors = reader.tensors();
    Ok(tensors
        .map(|(name, sizes)| (name.to_owned(), sizes.to_vec()))
        .collect())
}
