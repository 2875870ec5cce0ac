//! Which decimal mark each column has.

use super::grid::{Grid, Row};
use super::number::{DecimalMark, Reading};
use crate::data::input::quoted;

/// How many cells are numbers only with a point, and only with a comma.
type Votes = [usize; 2];

/// The mark of each of the first `width` columns: that of most of its cells or, if none of them
/// tells, that of all other cells. It is `None` where even those do not settle it.
pub(super) fn of_columns(grid: &Grid, width: usize) -> Vec<Option<DecimalMark>> {
    let mut votes = vec![Votes::default(); width];
    for (column, cell) in grid.rows().flat_map(marked_cells) {
        if let Reading::Only(mark) = Reading::of(cell) {
            votes[column][mark as usize] += 1;
        }
    }
    let of_table = match [0, 1].map(|mark| votes.iter().any(|votes| votes[mark] > 0)) {
        [true, false] => Some(DecimalMark::Point),
        [false, true] => Some(DecimalMark::Comma),
        _ => None,
    };
    let of_column = |votes: Votes| match votes {
        [0, 0] => of_table,
        [points, commas] if points >= commas => Some(DecimalMark::Point),
        _ => Some(DecimalMark::Comma),
    };
    votes.into_iter().map(of_column).collect()
}

/// Points out the first cell that has thousands only on the evidence of other cells.
pub(super) fn note_on_thousands(grid: &Grid, marks: &[Option<DecimalMark>]) -> Option<String> {
    grid.rows().find_map(|row| {
        marked_cells(row).find_map(|(column, cell)| {
            let mark = marks[column].filter(|mark| !cell.contains(mark.symbol()))?;
            let number = mark.other().parse(cell).and(mark.parse(cell))?;
            let (line, column, cell, mark) = (row.line(), column + 1, quoted(cell), mark.name());
            Some(format!(
                "row {line}, column {column}: {cell} is read as {number}, since other cells have \
                 a decimal {mark}"
            ))
        })
    })
}

/// The cells that have a point or a comma, with their columns.
fn marked_cells(row: Row<'_>) -> impl Iterator<Item = (usize, &str)> {
    let cells = row.cells().enumerate();
    cells.filter(|(_, cell)| cell.contains(['.', ',']))
}
