//! Where the titles end, and whether a header follows them.

use std::collections::{BTreeMap, BTreeSet};

use super::grid::{Grid, Row, SAMPLE};
use super::number::{Reading, is_number};
use crate::data::input::{Fault, quoted};

/// The header is looked for in this many rows.
const TOP: usize = 100;

pub(super) struct Layout {
    /// How many rows come above the table.
    pub(super) titles: usize,
    pub(super) has_header: bool,
    pub(super) width: usize,
}

impl Layout {
    /// `header` is the caller's word on whether there is one.
    pub(super) fn of(grid: &Grid, header: Option<bool>) -> Result<Self, Fault> {
        let usual = Usual::of(grid).ok_or("the file has only blank rows")?;
        let top: Vec<_> = grid.rows().take(TOP).collect();
        // Of the rows of words above the data, the header has the most names: units repeat, and
        // titles and the names of groups leave gaps.
        let above = top.iter().position(|&row| usual.fits(row)).unwrap_or(0);
        let mut candidates: Vec<_> = (0..above).filter(|_| header != Some(false)).collect();
        candidates.sort_by_cached_key(|&at| usual.distinct_cells(top[at]));
        let named = (candidates.into_iter()).rfind(|&at| usual.is_row_of_names(top[at]));
        let is_in_table = |&row: &Row| !usual.is_title(row) || usual.shares_text(row);
        let first = || top.iter().position(is_in_table);
        let titles = named.or_else(first).unwrap_or(0);
        let has_header = match header {
            Some(has_header) => has_header,
            None => named.is_some() || usual.is_header(top[titles])?,
        };

        let (row, mut width) = (top[titles], usual.width);
        if has_header && row.width() < width {
            let (line, names, column) = (row.line(), row.width(), row.width() + 1);
            return Err(format!(
                "row {line}, column {column}: the header ends after {names} cells, but most rows \
                 have {width}; name every column, and quote cells that contain the separator"
            )
            .into());
        } else if has_header {
            width = row.width();
        }
        if let Some(row) = grid.rows().skip(titles).find(|row| row.width() > width) {
            let (line, column) = (row.line(), row.width());
            let cell = quoted(row.cell(column - 1));
            return Err(format!(
                "row {line}, column {column}: {cell} is past the table's {width} columns"
            )
            .into());
        }
        Ok(Self {
            titles,
            has_header,
            width,
        })
    }
}

/// What most rows are like.
struct Usual<'a> {
    grid: &'a Grid,
    width: usize,
    /// The columns that mostly hold numbers, and the rest.
    numeric: Vec<usize>,
    textual: Vec<usize>,
}

impl<'a> Usual<'a> {
    fn of(grid: &'a Grid) -> Option<Self> {
        let sample = grid.rows().take(SAMPLE);
        // Rows with numbers come first, since a short table may have more titles than data.
        let mut counts = BTreeMap::<_, [usize; 2]>::new();
        for row in sample.clone() {
            let [with_numbers, all] = counts.entry(row.width()).or_default();
            *with_numbers += usize::from(row.cells().any(is_number));
            *all += 1;
        }
        let (width, [_, rows]) = counts.into_iter().max_by_key(|&(_, count)| count)?;
        let full: Vec<_> = sample.filter(|row| row.width() == width).collect();
        let (numeric, textual) = (0..width).partition(|&column| {
            let numbers = full.iter().filter(|row| is_number(row.cell(column)));
            2 * numbers.count() >= rows
        });
        Some(Self {
            grid,
            width,
            numeric,
            textual,
        })
    }

    fn fits(&self, row: Row) -> bool {
        let is_numeric = |&column: &usize| is_number(row.cell(column));
        row.width() >= self.width && self.numeric.iter().all(is_numeric)
    }

    fn distinct_cells(&self, row: Row) -> usize {
        let cells = row.cells().take(self.width).filter(|cell| !cell.is_empty());
        cells.collect::<BTreeSet<_>>().len()
    }

    fn is_title(&self, row: Row) -> bool {
        let mut cells = row.filled();
        let first = cells.next().unwrap_or_default();
        let is_alone = self.width > 1 && cells.next().is_none() && !is_number(first);
        is_alone || (row.cell(0).starts_with('#') && row.width() != self.width)
    }

    fn is_row_of_names(&self, row: Row) -> bool {
        let is_numeric = |&column: &usize| is_number(row.cell(column));
        !self.is_title(row) && !self.numeric.iter().any(is_numeric) && !self.shares_text(row)
    }

    /// Whether a word of this row is also in that column of a row of data, as a class name is.
    fn shares_text(&self, row: Row) -> bool {
        self.grid.rows().any(|other| {
            let mut columns = (self.textual.iter()).take_while(|&&at| at < other.width());
            let is_shared =
                |&at: &usize| !row.cell(at).is_empty() && row.cell(at) == other.cell(at);
            other.line() != row.line() && columns.any(is_shared) && self.fits(other)
        })
    }

    /// A column of words that repeat, as class names do.
    fn column_of_classes(&self) -> Option<usize> {
        let sample = self.grid.rows().take(SAMPLE);
        let full: Vec<_> = sample.filter(|row| row.width() == self.width).collect();
        self.textual.iter().copied().find(|&column| {
            let words: BTreeSet<_> = full.iter().map(|row| row.cell(column)).collect();
            !words.contains("") && 2 * (words.len() - 1) < full.len() && full.len() > 2
        })
    }

    /// Judges the first row of the table, which may have numbers for names or a fault for a number.
    fn is_header(&self, row: Row) -> Result<bool, Fault> {
        if self.shares_text(row) {
            return Ok(false);
        }
        let filled = (self.numeric.iter().copied()).filter(|&column| !row.cell(column).is_empty());
        let (numbers, words): (Vec<_>, Vec<_>) = filled.partition(|&at| is_number(row.cell(at)));
        if numbers.is_empty() {
            return Ok(true);
        }
        let classes = (self.column_of_classes()).filter(|&column| !row.cell(column).is_empty());
        let odd_word = words.first().copied().or(classes);
        let (column, doubt) = match (odd_word, counts_up(row, &numbers)) {
            (None, false) => return Ok(false),
            (Some(_), true) => return Ok(true),
            (Some(column), false) => (
                column,
                "is unlike the cells below it, but stands by numbers",
            ),
            (None, true) => (
                numbers[0],
                "starts a count, like the names that pandas gives",
            ),
        };
        let (line, cell) = (row.line(), quoted(row.cell(column)));
        Err(format!(
            "row {line}, column {}: {cell} {doubt}; say with the option `header` whether this \
             row is a header",
            column + 1
        )
        .into())
    }
}

/// Whether these cells are 0, 1, 2 and so on.
fn counts_up(row: Row, columns: &[usize]) -> bool {
    let is_its_place =
        |(place, &column)| Reading::of(row.cell(column)) == Reading::Either(place as f64);
    columns.len() > 2 && columns.iter().enumerate().all(is_its_place)
}
