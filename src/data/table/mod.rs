//! Tables as people save them: `text`, then a `grid` of cells, its `layout`, and its decimal `marks`.

mod classes;
mod grid;
mod layout;
mod marks;
mod number;
mod text;

use std::fmt;
use std::path::{Path, PathBuf};

pub use classes::Classes;
pub use number::DecimalMark;

use self::grid::{Grid, Row};
use self::layout::Layout;
use self::number::Reading;
use super::input::{Fault, Input, quoted};
use crate::__private::error;
use crate::{ErrorKind, Result};

/// A table from a CSV file, gzipped or not. It has at least one row of data.
///
/// The encoding, separator, titles, header and decimal mark are worked out from the file. Where it
/// could mean two things, the error names the cell and the one of the [`TableOptions`] that decides.
/// Columns count from 0 in code. Messages count them from 1, and rows as the file's lines.
///
/// ```
/// use tapeless::data::Table;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("iris.csv");
/// std::fs::write(&path, "width;species\n0,2;setosa\n1,4;versicolor\n").unwrap();
/// let table = Table::read(&path)?;
/// assert_eq!(table.numbers(table.column("width")?)?, [0.2, 1.4]);
/// let species = table.classes(table.column_count() - 1)?;
/// assert_eq!(species.names[species.labels[1]], "versicolor");
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone)]
pub struct Table {
    path: PathBuf,
    /// The rows of data.
    grid: Grid,
    columns: Vec<Column>,
    has_header: bool,
    notes: Vec<String>,
}

#[derive(Clone)]
struct Column {
    /// Its place in the file, where wholly empty columns count too.
    place: usize,
    name: String,
    mark: Option<DecimalMark>,
}

/// What the caller knows of a table, for [`Table::read_with`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct TableOptions {
    header: Option<bool>,
    decimal: Option<DecimalMark>,
    limit: u64,
}

impl TableOptions {
    /// Nothing is known, and the limit is 256 MiB.
    pub fn new() -> Self {
        Self {
            header: None,
            decimal: None,
            limit: 1 << 28,
        }
    }

    /// Says whether the first row below any titles names the columns.
    pub fn header(mut self, has_header: bool) -> Self {
        self.header = Some(has_header);
        self
    }

    /// Says which decimal mark every number has.
    pub fn decimal(mut self, mark: DecimalMark) -> Self {
        self.decimal = Some(mark);
        self
    }

    /// Sets the most bytes of text to read.
    pub fn limit(mut self, bytes: u64) -> Self {
        self.limit = bytes;
        self
    }
}

impl Default for TableOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl Table {
    /// As [`read_with`](Self::read_with), with the default options.
    #[track_caller]
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_with(path, TableOptions::default())
    }

    /// Reads a file.
    ///
    /// # Errors
    /// If the file is unreadable, too large, not a table, or could be read in two ways.
    #[track_caller]
    pub fn read_with(path: impl AsRef<Path>, options: TableOptions) -> Result<Self> {
        match Self::parse(path.as_ref(), options) {
            Ok(table) => Ok(table),
            Err(fault) => Err(fault.of("Table::read", path.as_ref())),
        }
    }

    fn parse(path: &Path, options: TableOptions) -> Result<Self, Fault> {
        let mut notes = Vec::new();
        let bytes = Input::open(path)?.all(options.limit)?;
        let mut grid = Grid::split(&text::decode(bytes, &mut notes)?)?;
        let layout = Layout::of(&grid, options.header)?;
        for title in grid.rows().take(layout.titles) {
            let (line, start) = (title.line(), title.filled().next().unwrap_or_default());
            notes.push(format!(
                "row {line}, {}, is skipped as a title",
                quoted(start)
            ));
        }

        let mut is_used = vec![false; layout.width];
        for row in grid.rows().skip(layout.titles) {
            (is_used.iter_mut().zip(row.cells()))
                .for_each(|(used, cell)| *used |= !cell.is_empty());
        }
        let header = grid.rows().nth(layout.titles).filter(|_| layout.has_header);
        // NumPy writes its header as a comment.
        let name = |place| header.map_or("", |row| row.cell(place).trim_start_matches("# "));
        let names: Vec<_> = (0..layout.width).map(name).map(String::from).collect();
        grid.drop_first(layout.titles + usize::from(layout.has_header));
        if grid.rows().len() == 0 {
            return Err("the table has a header, but no rows of data".into());
        }

        let marks = match options.decimal {
            Some(mark) => vec![Some(mark); layout.width],
            None => marks::of_columns(&grid, layout.width),
        };
        if options.decimal.is_none() {
            notes.extend(marks::note_on_thousands(&grid, &marks));
        }
        let columns = (names.into_iter().zip(marks).enumerate())
            .filter(|&(place, _)| is_used[place])
            .map(|(place, (name, mark))| Column { place, name, mark });
        Ok(Self {
            path: path.into(),
            grid,
            columns: columns.collect(),
            has_header: layout.has_header,
            notes,
        })
    }

    /// How many rows of data there are.
    pub fn row_count(&self) -> usize {
        self.grid.rows().len()
    }

    /// How many columns there are. One with neither a name nor a value does not count.
    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    /// The name of each column, if there is a header. A name may be empty.
    pub fn names(&self) -> Option<Vec<&str>> {
        let names = self.columns.iter().map(|column| &*column.name);
        self.has_header.then(|| names.collect())
    }

    /// What was skipped or assumed while reading, to show to whoever gave the file.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The column that has this name or, failing that, has it in another case or as its number from 1.
    ///
    /// # Errors
    /// If there is none, or more than one.
    #[track_caller]
    pub fn column(&self, name: &str) -> Result<usize> {
        let name = name.trim();
        let tests: [&dyn Fn(&Column) -> bool; 3] = [
            &|column| column.name == name,
            &|column| column.name.to_lowercase() == name.to_lowercase(),
            &|column| name.parse() == Ok(column.place + 1),
        ];
        let passing = tests.into_iter().map(|test| {
            let columns = (0..self.column_count()).filter(|&column| test(&self.columns[column]));
            columns.collect::<Vec<_>>()
        });
        let found = passing.into_iter().find(|columns| !columns.is_empty());
        let why = match (found.as_deref(), self.names()) {
            (Some(&[column]), _) => return Ok(column),
            (Some(&[first, second, ..]), _) => {
                let [first, second] = [first, second].map(|column| self.columns[column].place + 1);
                format!("columns {first} and {second} are both named {name:?}; give a number")
            }
            (_, Some(names)) => {
                let shown: Vec<_> = names.iter().take(20).map(|name| quoted(name)).collect();
                let more = if names.len() > 20 { " and more" } else { "" };
                format!(
                    "no column is named {name:?}; there are {}{more}",
                    shown.join(", ")
                )
            }
            (_, None) => {
                let last = self.columns.last().map_or(0, |column| column.place + 1);
                format!("there is no header to name {name:?}; give a number from 1 to {last}")
            }
        };
        let message = format!("{}: {why}", self.path.display());
        Err(error("Table::column", ErrorKind::InvalidArgument, message))
    }

    /// How messages speak of a column, as in `column 3 ("width")`.
    ///
    /// # Panics
    /// If there is no such column.
    #[track_caller]
    pub fn describe(&self, column: usize) -> String {
        let Column { place, name, .. } = &self.columns[column];
        match name.is_empty() {
            true => format!("column {}", place + 1),
            false => format!("column {} ({})", place + 1, quoted(name)),
        }
    }

    /// A column's cells as finite numbers.
    ///
    /// # Errors
    /// At the first cell that is empty, is no number, or could be either of two.
    #[track_caller]
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        self.convert("Table::numbers", column, Self::numbers_in)
    }

    /// A column's cells as classes, which may be names or numbers.
    ///
    /// # Errors
    /// At the first cell that is empty, marks a missing value, or looks like a slip of the hand.
    #[track_caller]
    pub fn classes(&self, column: usize) -> Result<Classes> {
        self.convert("Table::classes", column, Classes::of)
    }

    #[track_caller]
    fn convert<T>(
        &self,
        op: &'static str,
        column: usize,
        convert: fn(&Self, usize) -> Result<T, Fault>,
    ) -> Result<T> {
        if column >= self.column_count() {
            let message = format!(
                "column {column} is outside the range 0..{}",
                self.column_count()
            );
            return Err(error(op, ErrorKind::IndexOutOfRange, message));
        }
        match convert(self, column) {
            Ok(converted) => Ok(converted),
            Err(fault) => Err(fault.of(op, &self.path)),
        }
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = (Row<'_>, &str)> {
        let place = self.columns[column].place;
        self.grid.rows().map(move |row| (row, row.cell(place)))
    }

    fn numbers_in(&self, column: usize) -> Result<Vec<f64>, Fault> {
        let mark = self.columns[column].mark;
        let number = |(row, cell)| {
            if let Some(number) = mark.and_then(|mark| mark.parse(cell)) {
                return Ok(number);
            }
            let fault = match Reading::of(cell) {
                Reading::Either(number) => return Ok(number),
                // Where commas separate cells, nobody groups thousands with points.
                Reading::Ambiguous(number, _)
                    if self.grid.separator == b',' && cell.contains('.') =>
                {
                    return Ok(number);
                }
                Reading::Ambiguous(first, second) => format!(
                    "could be {first} or {second}; say with the option `decimal` whether the \
                     decimal mark is a point or a comma"
                ),
                Reading::Only(own) => {
                    let (own, usual) = (own.name(), own.other().name());
                    format!("needs a decimal {own}, but the column has a decimal {usual}")
                }
                Reading::Text => "is not a number".into(),
            };
            Err(self.fault_in(row, column, &fault))
        };
        self.cells(column).map(number).collect()
    }

    /// `fault` is said of the cell, unless that is empty.
    fn fault_in(&self, row: Row, column: usize, fault: &str) -> Fault {
        let at = format!("row {}, {}", row.line(), self.describe(column));
        match row.cell(self.columns[column].place) {
            "" => format!("{at}: the cell is empty").into(),
            cell => format!("{at}: {} {fault}", quoted(cell)).into(),
        }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Table({} rows, {} columns)",
            self.row_count(),
            self.column_count()
        )
    }
}
