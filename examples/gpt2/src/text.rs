//! Text to tokens, and back.

use std::path::Path;

use crate::Result;

/// The tokenizer takes far more memory than its input has bytes, so it gets about this many at once.
const PIECE: usize = 1 << 16;

/// A file as it is: line ends and any byte order mark stay.
pub fn read(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path);
    Ok(text.map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}

/// GPT-2's byte-level BPE.
pub struct Tokenizer(tokenizers::Tokenizer);

impl Tokenizer {
    /// Reads a `tokenizer.json`, without any truncation or padding that it was saved with.
    pub fn parse(json: &str) -> Result<Self> {
        let mut tokenizer: tokenizers::Tokenizer = json.trim_start_matches('\u{feff}').parse()?;
        tokenizer.with_padding(None).with_truncation(None)?;
        Ok(Self(tokenizer))
    }

    /// The tokens of `text`, with none added.
    pub fn encode(&self, mut text: &str) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        while !text.is_empty() {
            let (piece, rest) = text.split_at(end_of_piece(text));
            tokens.extend(self.0.encode_fast(piece, false)?.get_ids());
            text = rest;
        }
        Ok(tokens)
    }

    /// Takes tokens one at a time, and gives the text that each completes. A character can span
    /// several tokens.
    pub fn decoder(&self) -> impl FnMut(u32) -> Result<String> {
        let mut stream = self.0.decode_stream(false);
        move |token| Ok(stream.step(token)?.unwrap_or_default())
    }
}

/// No token reaches from a word into the space after it, so a cut there changes nothing.
fn end_of_piece(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_cut = |&end: &usize| bytes[end - 1].is_ascii_graphic() && bytes[end] == b' ';
    (PIECE..text.len()).find(is_cut).unwrap_or(text.len())
}
