//! What a checkpoint adds to a safetensors file. docs/checkpoints.md describes it.

use std::collections::BTreeMap;

use flate2::Crc;

use crate::__private::{Caller, Template, Untyped};
use crate::Result;

pub(super) const VERSION: u64 = 1;

/// What the format's own keys start with.
pub(super) const RESERVED: &str = "tapeless";
pub(super) const VERSION_KEY: &str = "tapeless.version";
pub(super) const CHECKSUM_KEY: &str = "tapeless.checksum";
/// Before the name of a part, for its kind.
pub(super) const PART_KEY: &str = "tapeless.part.";
/// Before the name of a tensor, for its [`fingerprint`].
pub(super) const TENSOR_KEY: &str = "tapeless.tensor.";

/// `field` within `parent`. A model that is one parameter has no name for it.
pub(super) fn join(parent: &str, field: &str) -> String {
    match field {
        "" => parent.to_owned(),
        _ => format!("{parent}.{field}"),
    }
}

/// The part that an entry belongs to.
pub(super) fn part_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(part, _)| part)
}

pub(super) fn dtype_name(like: &Template) -> String {
    format!("{:?}", like.saved_dtype()).to_lowercase()
}

/// A tensor's dtype and the checksum of its bytes.
pub(super) fn fingerprint(caller: Caller, tensor: &Untyped) -> Result<String> {
    let mut crc = Crc::new();
    tensor.with_bytes(caller, |bytes| crc.update(bytes))?;
    let dtype = dtype_name(&tensor.template());
    Ok(format!("{dtype} {:08x}", crc.sum()))
}

/// The checksum of the other metadata, and of each tensor's name and sizes in order of name.
pub(super) fn header_checksum<'a>(
    metadata: &BTreeMap<String, String>,
    tensors: impl Iterator<Item = (&'a str, &'a [usize])>,
) -> String {
    let mut crc = Crc::new();
    for (key, value) in metadata {
        crc.update(format!("{key}={value}\n").as_bytes());
    }
    for (name, sizes) in tensors {
        crc.update(format!("{name}={sizes:?}\n").as_bytes());
    }
    format!("{:08x}", crc.sum())
}
