//! From text to rows of cells, whatever separates them.

use std::io::Read;

use csv::{ReaderBuilder, StringRecord};

use super::number::is_number;
use crate::data::input::Fault;

/// The comma is last, since it may also be part of a number.
const SEPARATORS: [u8; 4] = *b"\t;|,";

/// How many rows the separator and the layout are judged by.
pub(super) const SAMPLE: usize = 1000;

/// The rows that are not blank, with their cells trimmed.
#[derive(Clone, Default)]
pub(super) struct Grid {
    cells: StringRecord,
    rows: Vec<Span>,
    pub(super) separator: u8,
}

#[derive(Clone, Copy)]
struct Span {
    line: u64,
    start: usize,
    width: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    cells: &'a StringRecord,
    span: Span,
}

impl Grid {
    pub(super) fn split(text: &str) -> Result<Self, Fault> {
        let (first, rest) = text.split_once('\n').unwrap_or_default();
        // Excel reads the separator from such a line.
        let (text, skipped, separator) = match first.trim_start_matches('"').as_bytes() {
            [b's', b'e', b'p', b'=', separator @ 1..=127, ..] => (rest, 1, *separator),
            _ => (text, 0, separator_of(text)),
        };
        match Self::with_separator(text, skipped, separator, usize::MAX) {
            (grid, None) => Ok(grid),
            (_, Some((row, column))) => {
                Err(format!("row {row}, column {column}: a quote is never closed").into())
            }
        }
    }

    /// Up to `most` rows, and the row and column of a quote that runs to the end of the text.
    fn with_separator(
        text: &str,
        skipped: u64,
        separator: u8,
        most: usize,
    ) -> (Self, Option<(u64, usize)>) {
        // The parser closes an open quote in silence. It shows by swallowing this last line.
        const END: &str = "\n\0";
        let mut reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .from_reader(text.as_bytes().chain(END.as_bytes()));
        let mut grid = Self {
            separator,
            ..Self::default()
        };
        let mut record = StringRecord::new();
        while grid.rows.len() < most
            && (reader.read_record(&mut record)).expect("text split at ASCII is text")
            && record.as_slice() != "\0"
        {
            let position = record.position().expect("the reader sets it");
            let from_here = text.bytes().skip(position.byte() as usize);
            let blank_lines = from_here.take_while(|&byte| byte == b'\n').count();
            let line = skipped + position.line() + blank_lines as u64;
            if record.as_slice().ends_with(END) {
                return (grid, Some((line, record.len())));
            }
            grid.push(line, &record);
        }
        (grid, None)
    }

    /// Empty cells at the end of a row are not kept.
    fn push(&mut self, line: u64, record: &StringRecord) {
        let cells = record.iter().map(trimmed);
        let width = record.len()
            - cells
                .clone()
                .rev()
                .take_while(|cell| cell.is_empty())
                .count();
        if width > 0 {
            let start = self.cells.len();
            self.rows.push(Span { line, start, width });
            self.cells.extend(cells.take(width));
        }
    }

    pub(super) fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        let cells = &self.cells;
        self.rows.iter().map(move |&span| Row { cells, span })
    }

    pub(super) fn drop_first(&mut self, rows: usize) {
        self.rows.drain(..rows);
    }
}

/// The parser leaves the quotes on a cell that has a space before it.
fn trimmed(cell: &str) -> &str {
    let inner = cell.trim();
    let unquoted = (inner.strip_prefix('"')).and_then(|inner| inner.strip_suffix('"'));
    (unquoted.filter(|_| cell.starts_with(' '))).map_or(inner, str::trim)
}

/// The first separator that sets a number apart in many rows or, failing that, that splits many.
fn separator_of(text: &str) -> u8 {
    let scores = SEPARATORS.map(|separator| {
        if !text.as_bytes().contains(&separator) {
            return [0, 0];
        }
        let (grid, _) = Grid::with_separator(text, 0, separator, SAMPLE);
        let split = grid.rows().filter(|row| row.width() > 1);
        let with_numbers = split.clone().filter(|row| row.cells().any(is_number));
        [with_numbers.count(), split.count()]
    });
    let by = |test: usize| {
        let best = scores.iter().map(|score| score[test]).max()?;
        scores.iter().position(|score| 2 * score[test] > best)
    };
    by(0).or(by(1)).map_or(b',', |at| SEPARATORS[at])
}

impl<'a> Row<'a> {
    /// The line of the file that it starts on, from 1.
    pub(super) fn line(self) -> u64 {
        self.span.line
    }

    /// The number of its last cell that is not empty, from 1.
    pub(super) fn width(self) -> usize {
        self.span.width
    }

    /// A cell past the end is empty.
    pub(super) fn cell(self, column: usize) -> &'a str {
        match column < self.span.width {
            true => &self.cells[self.span.start + column],
            false => "",
        }
    }

    pub(super) fn cells(self) -> impl Iterator<Item = &'a str> {
        (0..self.width()).map(move |column| self.cell(column))
    }

    /// The cells that are not empty.
    pub(super) fn filled(self) -> impl Iterator<Item = &'a str> {
        self.cells().filter(|cell| !cell.is_empty())
    }
}
