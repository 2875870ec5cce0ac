//! Reads safetensors files, one tensor at a time.
//!
//! Nothing is mapped into memory, where a file that shrank would kill the process. A tensor is
//! allocated only with the sizes that the model has for it.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use safetensors::tensor::{Metadata, TensorInfo};

use super::format::{LONGEST_HEADER, PREFIX, in_tensors};
use crate::__private::{Caller, Template, Untyped};
use crate::{Error, ErrorKind, Result};

/// The tensors of one file or of several, whose headers have been checked.
pub(crate) struct Reader {
    pub(super) caller: Caller,
    /// What the user called it.
    pub(super) path: PathBuf,
    /// Each tensor, and the position of its file in `files`.
    pub(super) tensors: BTreeMap<String, (TensorInfo, usize)>,
    pub(super) files: Vec<OpenFile>,
    pub(crate) metadata: HashMap<String, String>,
}

pub(super) struct OpenFile {
    file: File,
    path: PathBuf,
    /// Where the header ends.
    data_start: u64,
}

impl Reader {
    /// Opens one safetensors file.
    pub(crate) fn open(caller: Caller, path: &Path) -> Result<Self> {
        let (mut file, length) = open(caller, path)?;
        let (header, data_start) = read_header(&mut file, length).map_err(|it| match it {
            Fault::Io(error) => unreadable(caller, path, &error),
            Fault::Invalid(cause) => invalid(caller, path, &cause),
        })?;
        let (tensors, path) = (header.tensors().into_iter(), path.to_owned());
        Ok(Self {
            caller,
            path: path.clone(),
            tensors: tensors
                .map(|(name, info)| (name, (info.clone(), 0)))
                .collect(),
            files: vec![OpenFile {
                file,
                path,
                data_start,
            }],
            metadata: header.metadata().clone().unwrap_or_default(),
        })
    }

    /// The name and sizes of each tensor, in order of name.
    pub(crate) fn tensors(&self) -> impl Iterator<Item = (&str, &[usize])> {
        let tensors = self.tensors.iter();
        tensors.map(|(name, (info, _))| (name.as_str(), info.shape.as_slice()))
    }

    /// Reads a tensor that is known to be here and to fit.
    pub(super) fn read(&self, name: &str, like: &Template, is_transposed: bool) -> Result<Untyped> {
        let (info, file) = &self.tensors[name];
        let OpenFile {
            file,
            path,
            data_start,
        } = &self.files[*file];
        let dtype = in_tensors(info.dtype).expect("its dtype fits");
        let mut fill = |bytes: &mut [u8]| {
            let mut file: &File = file;
            let start = SeekFrom::Start(data_start + info.data_offsets.0 as u64);
            let outcome = file.seek(start).and_then(|_| file.read_exact(bytes));
            outcome.map_err(|error| unreadable(self.caller, path, &error))
        };
        let name = format!("`{name}` in {}", path.display());
        like.read(self.caller, &name, (dtype, is_transposed), &mut fill)
    }
}

/// An ordinary file, and its length.
pub(super) fn open(caller: Caller, path: &Path) -> Result<(File, u64)> {
    let open = || {
        // Opening a pipe could wait for ever.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not an ordinary file"));
        }
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        Ok((file, length))
    };
    open().map_err(|error| unreadable(caller, path, &error))
}

pub(super) fn unreadable(caller: Caller, path: &Path, error: &io::Error) -> Error {
    if error.kind() == io::ErrorKind::UnexpectedEof {
        return invalid(caller, path, "was truncated while it was being read");
    }
    caller.error(
        ErrorKind::Io,
        format!("cannot read {}: {error}", path.display()),
    )
}

pub(super) fn invalid(caller: Caller, path: &Path, predicate: &str) -> Error {
    caller.error(
        ErrorKind::InvalidFile,
        format!("{} {predicate}", path.display()),
    )
}

enum Fault {
    Io(io::Error),
    /// The rest of a sentence about the file.
    Invalid(String),
}

/// The header and where it ends. The tensors that it lists fill the rest of the file exactly.
fn read_header(file: &mut File, file_length: u64) -> Result<(Metadata, u64), Fault> {
    let refuse = |cause: String| Err(Fault::Invalid(cause));
    let mut prefix = [0; PREFIX];
    let Some(available) = file_length.checked_sub(PREFIX as u64) else {
        return refuse(format!("is truncated: it has only {file_length} bytes"));
    };
    file.read_exact(&mut prefix).map_err(Fault::Io)?;
    let length = u64::from_le_bytes(prefix);
    if length > LONGEST_HEADER {
        return refuse(other_format(&prefix).map_or_else(
            || {
                format!(
                    "is not a safetensors file, or is corrupt: it claims a header of {length} \
                     bytes, past the limit of {LONGEST_HEADER}"
                )
            },
            |format| format!("is not a safetensors file, but looks like {format}"),
        ));
    }
    let Some(available) = available.checked_sub(length) else {
        return refuse(format!(
            "is truncated: its header has {length} bytes, but only {available} are there"
        ));
    };
    let mut text = vec![0; length as usize];
    file.read_exact(&mut text).map_err(Fault::Io)?;
    // This also checks that the tensors follow each other, and that their lengths fit their sizes.
    let header: Metadata = serde_json::from_slice(&text)
        .map_err(|error| Fault::Invalid(format!("has a corrupt header: {error}")))?;
    match header.data_len() as u64 {
        needed if needed > available => refuse(format!(
            "is truncated: its tensors have {needed} bytes, but only {available} are there"
        )),
        needed if needed < available => refuse(format!(
            "is corrupt: {} bytes follow its last tensor",
            available - needed
        )),
        _ => Ok((header, PREFIX as u64 + length)),
    }
}

/// What people have in hand when they think that they have safetensors.
fn other_format(start: &[u8; PREFIX]) -> Option<&'static str> {
    Some(match start {
        [b'P', b'K', 3, 4, ..] | [0x80, 2..=5, ..] => {
            "the work of `torch.save`; convert it with `safetensors.torch.save_file`"
        }
        b"version " => "a Git LFS pointer; fetch its contents with `git lfs pull`",
        [b'G', b'G', b'U', b'F', ..] => "GGUF",
        [b'<', b'!' | b'h' | b'H' | b'?', ..] => "a web page, which a failed download can leave",
        _ => return None,
    })
}
