//! Gathers the entries of a checkpoint, and writes them.

use std::collections::BTreeMap;
use std::path::Path;

use super::format::{self, CHECKSUM_KEY, PART_KEY, TENSOR_KEY, VERSION, VERSION_KEY};
use super::numbers::Text;
use crate::__private::{Caller, NamedParameter, Untyped};
use crate::Result;
use crate::weights::writer;

pub struct Saving<'a> {
    pub(super) caller: Caller,
    /// Those of every model in the checkpoint.
    pub(super) parameters: &'a [NamedParameter],
    metadata: BTreeMap<String, String>,
    /// These share the parts' memory.
    tensors: Vec<(String, Untyped)>,
}

impl<'a> Saving<'a> {
    pub(super) fn new(caller: Caller, parameters: &'a [NamedParameter]) -> Self {
        Self {
            caller,
            parameters,
            metadata: BTreeMap::from([(VERSION_KEY.to_owned(), VERSION.to_string())]),
            tensors: Vec::new(),
        }
    }

    pub(super) fn part(&mut self, name: &str, kind: &str) {
        let key = format!("{PART_KEY}{name}");
        self.metadata.insert(key, kind.to_owned());
    }

    pub(super) fn value(&mut self, name: &str, value: &impl Text) {
        self.metadata.insert(name.to_owned(), value.to_text());
    }

    pub(super) fn tensor(&mut self, name: String, tensor: Untyped) {
        self.tensors.push((name, tensor));
    }

    pub(super) fn write(mut self, path: &Path) -> Result<()> {
        self.tensors.sort_by(|(a, _), (b, _)| a.cmp(b));
        let mut templates = Vec::new();
        for (name, tensor) in &self.tensors {
            let (key, caller) = (format!("{TENSOR_KEY}{name}"), self.caller);
            let fingerprint = format::fingerprint(caller, tensor)?;
            self.metadata.insert(key, fingerprint);
            templates.push((name.as_str(), tensor.template()));
        }
        let sizes = templates.iter().map(|(name, like)| (*name, like.sizes()));
        let checksum = format::header_checksum(&self.metadata, sizes);
        self.metadata.insert(CHECKSUM_KEY.to_owned(), checksum);
        let metadata = self.metadata.into_iter().collect();
        writer::write(self.caller, path, self.tensors, metadata)
    }
}
