//! Weight files.

mod corruption;
mod loading;
mod mappings;
mod saving;
mod shards;

use std::fs;
use std::path::{Path, PathBuf};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tapeless::prelude::*;
use tapeless::{ErrorKind, Result};

/// A tensor as the `safetensors` crate sees it.
type Stored = (String, Dtype, Vec<usize>, Vec<u8>);

fn stored<T: bytemuck::Pod>(name: &str, dtype: Dtype, sizes: &[usize], values: &[T]) -> Stored {
    let bytes = bytemuck::cast_slice(values).to_vec();
    (name.to_owned(), dtype, sizes.to_vec(), bytes)
}

fn floats(name: &str, sizes: &[usize], values: &[f32]) -> Stored {
    stored(name, Dtype::F32, sizes, values)
}

/// The bytes of a file, made without our writer.
fn serialized(tensors: &[Stored]) -> Vec<u8> {
    let views = tensors.iter().map(|(name, dtype, sizes, bytes)| {
        (name, TensorView::new(*dtype, sizes.clone(), bytes).unwrap())
    });
    safetensors::serialize(views, None).unwrap()
}

/// The tensors of a file in order of name, found without our reader.
fn contents(path: &Path) -> Vec<Stored> {
    let bytes = fs::read(path).unwrap();
    let views = SafeTensors::deserialize(&bytes)
        .unwrap()
        .tensors()
        .into_iter();
    let tensors = views.map(|(name, it)| stored(&name, it.dtype(), it.shape(), it.data()));
    let mut tensors: Vec<_> = tensors.collect();
    tensors.sort();
    tensors
}

/// A folder that goes away with the test.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    fn holding(&self, tensors: &[Stored]) -> PathBuf {
        self.write("model.safetensors", serialized(tensors))
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }
}

type Square<D> = Linear<2, 2, f32, D>;

fn square<D: Device>(device: D) -> Square<D> {
    Linear::new(&mut Rng::new(0), device).unwrap()
}

/// A file's worth for a [`Square`].
fn square_tensors() -> [Stored; 2] {
    [
        floats("bias", &[2], &[0.0, 0.0]),
        floats("weight", &[2, 2], &[1.0, 2.0, 3.0, 4.0]),
    ]
}

fn all_values<D: Device>(layer: &Square<D>) -> Vec<f32> {
    let bias = layer.bias.as_ref().unwrap();
    [bias.to_vec().unwrap(), layer.weight.to_vec().unwrap()].concat()
}

/// Fails unless this is an error of that kind, at a line of these tests, which says `text`.
#[track_caller]
fn assert_refused(outcome: Result<()>, kind: ErrorKind, text: &str) {
    let error = outcome.expect_err(text);
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.location().file().contains("suite/weights"), "{error}");
    assert!(error.to_string().contains(text), "{error}");
}
