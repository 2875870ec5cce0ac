//! A file's bytes, gzipped or not, and what can be wrong with them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::__private::error;
use crate::{Error, ErrorKind};

const GZIP: &[u8] = &[0x1f, 0x8b];

/// How the archives of Excel and NumPy start.
pub(super) const ZIP: &[u8] = b"PK\x03\x04";

/// An [`Error`] that does not yet name its file and caller. A bare message is of an invalid file.
pub(super) struct Fault(ErrorKind, String);

impl Fault {
    #[track_caller]
    pub(super) fn of(self, op: &'static str, path: &Path) -> Error {
        error(op, self.0, format!("{}: {}", path.display(), self.1))
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self(ErrorKind::InvalidFile, message)
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::OutOfMemory => Self(ErrorKind::OutOfMemory, error.to_string()),
            _ => Self(ErrorKind::Io, error.to_string()),
        }
    }
}

pub(super) struct Input {
    stream: Box<dyn Read>,
    is_gzip: bool,
    /// The size on disk, which is 0 for a pipe.
    stored: u64,
}

impl Input {
    pub(super) fn open(path: &Path) -> Result<Self, Fault> {
        let file = File::open(path)?;
        let stored = file.metadata()?.len();
        let mut file = BufReader::new(file);
        // The name is no guide: downloads are often unpacked without being renamed.
        let is_gzip = match file.fill_buf()? {
            [] => return Err("the file is empty".into()),
            start => start.starts_with(GZIP),
        };
        let stream: Box<dyn Read> = match is_gzip {
            true => Box::new(MultiGzDecoder::new(file)),
            false => Box::new(file),
        };
        Ok(Self {
            stream,
            is_gzip,
            stored,
        })
    }

    /// Up to `most` bytes. Memory grows with the bytes that are there, whatever a header claims.
    pub(super) fn next(&mut self, most: u64) -> Result<Vec<u8>, Fault> {
        use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};

        let mut bytes = Vec::new();
        let Err(error) = self.stream.by_ref().take(most).read_to_end(&mut bytes) else {
            return Ok(bytes);
        };
        match error.kind() {
            InvalidData | InvalidInput | UnexpectedEof if self.is_gzip => {
                Err(format!("the gzip data is damaged or cut short ({error})").into())
            }
            _ => Err(error.into()),
        }
    }

    /// The next `count` bytes of a header.
    pub(super) fn header(&mut self, count: usize) -> Result<Vec<u8>, Fault> {
        let bytes = self.next(count as u64)?;
        match bytes.len() == count {
            true => Ok(bytes),
            false => Err("the file ends inside its header".into()),
        }
    }

    /// The whole file, unless it is or unpacks to more than `limit` bytes.
    pub(super) fn all(mut self, limit: u64) -> Result<Vec<u8>, Fault> {
        if self.is_gzip || self.stored <= limit {
            let bytes = self.next(limit.saturating_add(1))?;
            if bytes.len() as u64 <= limit {
                return Ok(bytes);
            }
        }
        let verb = if self.is_gzip { "unpacks to" } else { "holds" };
        Err(format!("the file {verb} more than the limit of {limit} bytes").into())
    }
}

/// A piece of a file, quoted and kept short for a message.
pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
