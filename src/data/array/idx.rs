//! The header of an IDX file: two zero bytes, a byte for the element type and one for the number of
//! axes, then the size of each axis as a `u32`. Everything is big-endian.

use super::Header;
use super::element::Stored;
use crate::data::input::{Fault, Input};

/// Reads what follows the first four bytes.
pub(super) fn header(code: u8, axes: u8, input: &mut Input) -> Result<Header, Fault> {
    let in_numpy = match code {
        0x08 => ">u1",
        0x09 => ">i1",
        0x0b => ">i2",
        0x0c => ">i4",
        0x0d => ">f4",
        0x0e => ">f8",
        _ => return Err(format!("not an IDX file: {code:#04x} is no element type").into()),
    };
    let sizes = input.header(4 * usize::from(axes))?;
    let size = |bytes: &[u8; 4]| u32::from_be_bytes(*bytes) as usize;
    Ok(Header {
        sizes: sizes.as_chunks().0.iter().map(size).collect(),
        stored: Stored::from_numpy(in_numpy)?,
        is_column_major: false,
    })
}
