//! Arrays from .npy and IDX files.

mod element;
mod idx;
mod npy;

use std::fmt;
use std::path::{Path, PathBuf};

use self::element::Stored;
use super::input::{Fault, Input, ZIP};
use crate::__private::error;
use crate::{Device, Element, ErrorKind, Result, Tensor, shape::Shape};

/// The contents of a file in NumPy's `.npy` format or in MNIST's IDX, gzipped or not.
///
/// ```
/// use tapeless::data::Array;
/// use tapeless::prelude::*;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("images.idx");
/// # std::fs::write(&path, [0, 0, 8, 2, 0, 0, 0, 1, 0, 0, 0, 2, 7, 255]).unwrap();
/// let images = Array::read(&path)?; // of bytes
/// let shape = (Dyn(images.sizes()[0]), Const::<2>);
/// let images: Tensor<_, f32, _> = images.to_tensor(shape, Cpu)?;
/// assert_eq!(images.to_vec()?, [7.0, 255.0]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone)]
pub struct Array {
    path: PathBuf,
    header: Header,
    bytes: Vec<u8>,
}

/// What both formats say before their elements.
#[derive(Clone)]
struct Header {
    sizes: Vec<usize>,
    stored: Stored,
    is_column_major: bool,
}

impl Array {
    /// Reads a file whose elements take at most 2 GiB. Its contents say what format it has.
    ///
    /// # Errors
    /// If the file is unreadable, damaged, too large or in another format.
    #[track_caller]
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_within(path, 1 << 31)
    }

    /// As [`read`](Self::read), with another limit on the bytes of the elements.
    #[track_caller]
    pub fn read_within(path: impl AsRef<Path>, limit: u64) -> Result<Self> {
        match Self::parse(path.as_ref(), limit) {
            Ok(array) => Ok(array),
            Err(fault) => Err(fault.of("Array::read", path.as_ref())),
        }
    }

    fn parse(path: &Path, limit: u64) -> Result<Self, Fault> {
        let mut input = Input::open(path)?;
        let header = match input.header(4)?[..] {
            [0, 0, code, axes] => idx::header(code, axes, &mut input)?,
            [0x93, b'N', b'U', b'M'] => npy::header(&mut input)?,
            ref start if start == ZIP => {
                return Err("it is a zip archive, as .npz files are; unpack its arrays".into());
            }
            ref start => {
                return Err(format!("not a .npy or IDX file: it starts with {start:02x?}").into());
            }
        };
        let sizes = &header.sizes;
        let times = |bytes: u64, &size: &usize| bytes.saturating_mul(size as u64);
        let promised = sizes.iter().fold(header.stored.width as u64, times);
        if promised > limit {
            let message = format!("sizes {sizes:?} take more than the limit of {limit} bytes");
            return Err(message.into());
        }
        // Asking for more also makes gzip compare its checksum.
        let bytes = input.next(promised.saturating_add(1))?;
        let message = match bytes.len() as u64 {
            found if found < promised => format!(
                "the file is cut short: sizes {sizes:?} take {promised} bytes, and it has {found}"
            ),
            found if found > promised => {
                format!("there is more data than the {promised} bytes that sizes {sizes:?} take")
            }
            _ => {
                return Ok(Self {
                    path: path.into(),
                    header,
                    bytes,
                });
            }
        };
        Err(message.into())
    }

    /// The size of each axis.
    pub fn sizes(&self) -> &[usize] {
        &self.header.sizes
    }

    /// Rust's name for the type of the file's elements, such as `u8` or `f64`.
    pub fn dtype(&self) -> &'static str {
        self.header.stored.name
    }

    /// The elements in row-major order. A float type gets the nearest value.
    ///
    /// # Errors
    /// At the first element that `E` cannot hold, such as 1.5 or 300 for a `u8`.
    #[track_caller]
    pub fn to_vec<E: Element>(&self) -> Result<Vec<E>> {
        let stored = self.header.stored;
        let count = self.bytes.len() / stored.width;
        let mut elements = Vec::with_capacity(count);
        for offset in 0..count {
            let start = self.header.place_in_file(offset) * stored.width;
            let value = stored.decode(&self.bytes[start..][..stored.width]);
            let Some(element) = value.to_element::<E>() else {
                let (position, name) = (self.header.position(offset), E::NAME);
                let message =
                    format!("the element at {position:?} is {value}, which {name} cannot hold");
                return Err(Fault::from(message).of("Array::to_vec", &self.path));
            };
            elements.push(element);
        }
        Ok(elements)
    }

    /// A tensor of the elements. Fails as [`to_vec`](Self::to_vec) does, or if `shape` is not the file's.
    #[track_caller]
    pub fn to_tensor<S: Shape, E: Element, D: Device>(
        &self,
        shape: S,
        device: D,
    ) -> Result<Tensor<S, E, D>> {
        let (sizes, wanted) = (self.sizes(), shape.to_sizes());
        if *sizes != *wanted {
            let path = self.path.display();
            let message = format!("{path}: its sizes are {sizes:?}, not {wanted:?}");
            return Err(error("Array::to_tensor", ErrorKind::SizeMismatch, message));
        }
        Tensor::from_slice(&self.to_vec()?, shape, device)
    }
}

impl Header {
    /// Where the file keeps the element with this row-major offset.
    fn place_in_file(&self, mut offset: usize) -> usize {
        if !self.is_column_major {
            return offset;
        }
        let mut place = 0;
        for size in self.sizes.iter().rev() {
            (place, offset) = (place * size + offset % size, offset / size);
        }
        place
    }

    fn position(&self, mut offset: usize) -> Vec<usize> {
        let mut position = self.sizes.clone();
        for size in position.iter_mut().rev() {
            (offset, *size) = (offset / *size, offset % *size);
        }
        position
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({:?}, {})", self.sizes(), self.dtype())
    }
}
