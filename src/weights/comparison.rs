//! Holds a file against the tensors that are wanted of it, and reads them only if all of them fit.

use std::collections::HashSet;
use std::fmt::Write;

use super::format::{in_files, in_tensors};
use super::reader::Reader;
use crate::__private::{Template, Untyped};
use crate::{ErrorKind, Result};

/// A tensor to read.
pub(crate) struct Wanted {
    /// What the file calls it.
    pub(crate) name: String,
    pub(crate) like: Template,
    /// Whether the file has this matrix transposed.
    pub(crate) is_transposed: bool,
}

impl Reader {
    /// The wanted tensors, in order. Any other in the file is an error, unless `is_spare` says not.
    pub(crate) fn read_all(
        &self,
        wanted: &[Wanted],
        is_spare: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Untyped>> {
        let mut faults: Vec<_> = wanted.iter().filter_map(|it| self.fault(it)).collect();
        let names: HashSet<_> = wanted.iter().map(|it| it.name.as_str()).collect();
        let others = self.tensors().filter(|(name, _)| !names.contains(name));
        let extra = others.filter(|(name, _)| !is_spare(name));
        faults.extend(extra.map(|(name, sizes)| format!("extra: `{name}` {sizes:?}")));
        if !faults.is_empty() {
            let mut message = format!("{} does not fit the model:", self.path.display());
            for fault in faults {
                let _ = write!(message, "\n  {fault}");
            }
            return Err(self.caller.error(ErrorKind::WeightMismatch, message));
        }
        let read = |it: &Wanted| self.read(&it.name, &it.like, it.is_transposed);
        wanted.iter().map(read).collect()
    }

    fn fault(&self, wanted: &Wanted) -> Option<String> {
        let (name, mut sizes) = (&wanted.name, wanted.like.sizes().to_vec());
        if wanted.is_transposed {
            sizes.reverse();
        }
        let Some((found, _)) = self.tensors.get(name) else {
            return Some(format!("missing: `{name}` {sizes:?}"));
        };
        if found.shape != sizes {
            let is_swapped = sizes.len() == 2 && found.shape.iter().eq(sizes.iter().rev());
            let hint = match (is_swapped, wanted.is_transposed) {
                (false, _) => "",
                (true, false) => "; is it stored transposed?",
                (true, true) => "; it would fit without `transpose`",
            };
            let found = &found.shape;
            return Some(format!(
                "misshapen: `{name}` is {found:?}, not {sizes:?}{hint}"
            ));
        }
        let (found, expected) = (found.dtype, in_files(wanted.like.saved_dtype()));
        let fits = in_tensors(found).is_some_and(|dtype| wanted.like.accepts(dtype));
        (!fits)
            .then(|| format!("wrong dtype: `{name}` is {found}, which is not read as {expected}"))
    }
}
