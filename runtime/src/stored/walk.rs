//! Lists all the state of a module by name, and replaces it.

use tapeless_kernels::{DType, Sizes};

use super::{Caller, Untyped};
use crate::device::RawDevice;
use crate::executor::Executor;
use crate::module::{Path, Visit};
use crate::tensor::read;
use crate::{ErrorKind, Result, Rng};

/// One piece of a module's state, as [`Visit::visit_state`] shows it and [`Visit::restore`] takes it.
pub enum Held {
    /// A parameter's values.
    Parameter(Untyped),
    /// A buffer's values.
    Buffer(Untyped),
    /// A generator.
    Stream(Rng),
}

/// What a [`StoredEntry`] is to its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoredRole {
    /// A `Param`. These come in the order of [`Visit::visit`].
    Parameter,
    /// A `Buffer`.
    Buffer,
    /// An `Rng`, as two `i64` on the CPU.
    Stream,
}

/// One piece of a module's state, as a file keeps it.
#[derive(Clone)]
pub struct StoredEntry {
    /// Such as `layers.0.bias`.
    pub name: String,
    /// What it is.
    pub role: StoredRole,
    /// Its values, which share the module's memory.
    pub tensor: Untyped,
}

/// Every parameter, buffer and generator of `module`, in field order.
pub fn stored_entries<M: Visit + ?Sized>(caller: Caller, module: &M) -> Result<Vec<StoredEntry>> {
    let mut state = Vec::new();
    module.visit_state(Path::Root, &mut |path, held| {
        state.push((path.to_string(), held));
    });
    let entries = state.into_iter();
    entries
        .map(|(name, held)| entry(caller, name, held))
        .collect()
}

fn entry(caller: Caller, name: String, held: Held) -> Result<StoredEntry> {
    let (role, tensor) = match held {
        Held::Parameter(tensor) => (StoredRole::Parameter, tensor),
        Held::Buffer(tensor) => (StoredRole::Buffer, tensor),
        Held::Stream(rng) => {
            let host = Executor::new(RawDevice::Cpu, caller.0);
            let mut state = host.allocate(Sizes::new(&[2]), DType::I64)?;
            state.storage.upload(caller.0, |bytes| {
                bytes.copy_from_slice(bytemuck::bytes_of(&rng.state()));
                Ok(())
            })?;
            (StoredRole::Stream, Untyped(state.written()))
        }
    };
    Ok(StoredEntry { name, role, tensor })
}

/// Replaces all of `module`'s state that `values` has, or else none of it. They are in the order of
/// [`stored_entries`], and each must fit the template of the one that it replaces.
pub fn restore_entries<M: Visit + ?Sized>(
    caller: Caller,
    module: &mut M,
    values: Vec<Option<Untyped>>,
) -> Result<()> {
    let mut state = checked(caller, stored_entries(caller, module)?, values)?.into_iter();
    module.restore(&mut || state.next().flatten());
    Ok(())
}

fn checked(
    caller: Caller,
    entries: Vec<StoredEntry>,
    values: Vec<Option<Untyped>>,
) -> Result<Vec<Option<Held>>> {
    assert_eq!(entries.len(), values.len(), "each entry has a place");
    let check = |entry: StoredEntry, value: Untyped| {
        let (name, old, new) = (entry.name, entry.tensor.template(), value.template());
        if old != new {
            let message = format!("`{name}` is a {old:?}, which a {new:?} cannot replace");
            return Err(caller.error(ErrorKind::WeightMismatch, message));
        }
        Ok(match entry.role {
            StoredRole::Parameter => Held::Parameter(value),
            StoredRole::Buffer => Held::Buffer(value),
            StoredRole::Stream => {
                let state = read(&value.0, caller.0, bytemuck::pod_read_unaligned)?;
                Held::Stream(Rng::from_state(state))
            }
        })
    };
    let pairs = entries.into_iter().zip(values);
    pairs
        .map(|(entry, value)| value.map(|value| check(entry, value)).transpose())
        .collect()
}
