//! The header of a .npy file: a signature, a version, a length, and a Python literal such as
//! `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.

use super::Header;
use super::element::Stored;
use crate::data::input::{Fault, Input, quoted};

/// NumPy's own limits.
const LONGEST_HEADER: usize = 10_000;
const MOST_AXES: usize = 64;

/// Reads what follows the first four bytes.
pub(super) fn header(input: &mut Input) -> Result<Header, Fault> {
    let length = match input.header(4)?[..] {
        [b'P', b'Y', 1, 0] => input.header(2)?,
        [b'P', b'Y', 2 | 3, 0] => input.header(4)?,
        [b'P', b'Y', major, minor] => {
            return Err(format!("it has version {major}.{minor} of .npy, not 1.0 to 3.0").into());
        }
        _ => return Err("the signature of .npy is damaged".into()),
    };
    let length = (length.iter().rev()).fold(0, |high, &byte| high << 8 | usize::from(byte));
    if length > LONGEST_HEADER {
        let message =
            format!("its header claims {length} bytes, and the limit is {LONGEST_HEADER}");
        return Err(message.into());
    }
    let text = input.header(length)?;
    let text = String::from_utf8_lossy(&text);
    // No entry that we accept has a space or a quote inside it.
    let literal: String = text.replace('"', "'").split_whitespace().collect();
    if literal.contains("'descr':[") {
        return Err("its elements are records; save each field as an array of its own".into());
    }
    let malformed = || format!("its header is malformed: {}", quoted(text.trim()));
    let (descr, is_column_major, sizes) = entries(&literal).ok_or_else(malformed)?;
    if sizes.len() > MOST_AXES {
        return Err(format!("it has {} axes, and the limit is {MOST_AXES}", sizes.len()).into());
    }
    Ok(Header {
        sizes,
        stored: Stored::from_numpy(descr)?,
        is_column_major,
    })
}

/// The values of the three keys, each of which must be there once.
fn entries(literal: &str) -> Option<(&str, bool, Vec<usize>)> {
    let mut rest = literal.strip_prefix('{')?.strip_suffix('}')?;
    let (mut descr, mut order, mut shape) = (None, None, None);
    while !rest.is_empty() {
        let (key, tail) = rest.split_once(':')?;
        let end = match tail.starts_with('(') {
            true => tail.find(')')? + 1,
            false => tail.find(',').unwrap_or(tail.len()),
        };
        let slot = match key {
            "'descr'" => &mut descr,
            "'fortran_order'" => &mut order,
            "'shape'" => &mut shape,
            _ => return None,
        };
        if slot.replace(&tail[..end]).is_some() {
            return None;
        }
        rest = tail[end..].strip_prefix(',').unwrap_or(&tail[end..]);
    }
    let is_column_major = match order? {
        "True" => true,
        "False" => false,
        _ => return None,
    };
    let sizes = shape?.strip_prefix('(')?.strip_suffix(')')?;
    // Python 2 put an `L` after a long integer.
    let size = |size: &str| size.trim_end_matches('L').parse().ok();
    let sizes = sizes.split_terminator(',').map(size).collect::<Option<_>>();
    let descr = descr?.strip_prefix('\'')?.strip_suffix('\'')?;
    Some((descr, is_column_major, sizes?))
}
