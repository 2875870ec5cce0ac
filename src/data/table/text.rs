//! From a file's bytes to text whose lines end in `\n`.

use crate::data::input::{Fault, ZIP};

const OLD_EXCEL: &[u8] = &[0xd0, 0xcf, 0x11, 0xe0];
const SAVE_AS_UTF8: &str = "save the table as CSV in UTF-8";

/// Where Windows-1252 differs from Latin-1: the bytes from 0x80.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

pub(super) fn decode(bytes: Vec<u8>, notes: &mut Vec<String>) -> Result<String, Fault> {
    if bytes.starts_with(ZIP) || bytes.starts_with(OLD_EXCEL) {
        return Err(format!("it is a spreadsheet or an archive, not text; {SAVE_AS_UTF8}").into());
    }
    let mut text = match &bytes[..] {
        [0xff, 0xfe, ..] => utf16(&bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] => utf16(&bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).or_else(|error| western(error.as_bytes(), notes))?,
    };
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    match text.find('\0') {
        Some(at) => Err(not_text(&text[..at], "a zero byte")),
        None => Ok(text),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Fault> {
    let (pairs, rest) = bytes.as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>();
    let text = text.ok().filter(|_| rest.is_empty());
    text.ok_or("the UTF-16 text is damaged or cut short".into())
}

/// What Excel calls CSV. Were it of another code page, names would be misspelt, but no number.
fn western(bytes: &[u8], notes: &mut Vec<String>) -> Result<String, Fault> {
    if !bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii()) {
        let before = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        return Err(not_text(before, "bytes that are not UTF-8"));
    }
    notes.push("the text is not UTF-8, and is read as Windows-1252".into());
    let letter = |&byte: &u8| {
        let place = usize::from(byte).checked_sub(0x80);
        (place.and_then(|place| WINDOWS_1252.chars().nth(place))).unwrap_or(byte.into())
    };
    Ok(bytes.iter().map(letter).collect())
}

fn not_text(before: &str, what: &str) -> Fault {
    let row = before.split('\n').count();
    format!("row {row} has {what}; {SAVE_AS_UTF8}").into()
}
