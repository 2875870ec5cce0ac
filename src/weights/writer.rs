//! Writes a safetensors file, one tensor at a time.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io;
use std::path::Path;

use safetensors::tensor::{Metadata, TensorInfo};

use super::atomic::Replacement;
use super::format::{LONGEST_HEADER, PREFIX, in_files};
use crate::__private::{Caller, Untyped};
use crate::{ErrorKind, Result};

/// Replaces the file at `path` at once. The same contents give the same bytes.
pub(crate) fn write(
    caller: Caller,
    path: &Path,
    mut tensors: Vec<(String, Untyped)>,
    metadata: Vec<(String, String)>,
) -> Result<()> {
    let cannot = |kind, cause: String| {
        caller.error(kind, format!("cannot write {}: {cause}", path.display()))
    };
    let failed = |error: io::Error| cannot(ErrorKind::Io, error.to_string());
    // Wide elements go first, so that each tensor is aligned for those who map the file.
    tensors.sort_by_key(|(_, tensor)| Reverse(tensor.template().saved_dtype().size()));
    let header = header(&tensors, metadata).map_err(|it| cannot(ErrorKind::InvalidArgument, it))?;

    let mut file = Replacement::begin(path).map_err(failed)?;
    file.write(&(header.len() as u64).to_le_bytes())
        .map_err(failed)?;
    file.write(&header).map_err(failed)?;
    for (_, tensor) in &tensors {
        tensor
            .with_bytes(caller, |bytes| file.write(bytes))?
            .map_err(failed)?;
    }
    file.commit().map_err(failed)
}

fn header(
    tensors: &[(String, Untyped)],
    metadata: Vec<(String, String)>,
) -> Result<Vec<u8>, String> {
    let (mut infos, mut names, mut end) = (Vec::new(), HashSet::from(["__metadata__"]), 0);
    for (name, tensor) in tensors {
        if !names.insert(name) {
            return Err(format!("it would have two entries named `{name}`"));
        }
        let (template, start) = (tensor.template(), end);
        end += template.sizes().iter().product::<usize>() * template.saved_dtype().size();
        let info = TensorInfo {
            dtype: in_files(template.saved_dtype()),
            shape: template.sizes().to_vec(),
            data_offsets: (start, end),
        };
        infos.push((name.clone(), info));
    }
    let header = Metadata::new(Some(metadata.into_iter().collect()), infos);
    let header = header.map_err(|error| error.to_string())?;
    let mut header = serde_json::to_value(header).map_err(|error| error.to_string())?;
    header.sort_all_objects();
    let mut header = header.to_string().into_bytes();
    header.resize(header.len().next_multiple_of(PREFIX), b' ');
    match header.len() as u64 {
        ..=LONGEST_HEADER => Ok(header),
        length => Err(format!(
            "its header would have {length} bytes, past the limit of {LONGEST_HEADER}"
        )),
    }
}
