//! A column of labels.

use std::collections::BTreeMap;

use super::Table;
use super::number::is_number;
use crate::data::input::{Fault, quoted};

/// What programs write for a missing value, in lower case.
const MISSING: &[&str] = &[
    "?", "na", "n/a", "nan", "<na>", "null", "#n/a", "#div/0!", "#name?", "#num!", "#ref!",
    "#value!",
];

/// The classes in a column of a [`Table`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Classes {
    /// Each class once: by value if all are numbers, and otherwise sorted as strings.
    pub names: Vec<String>,
    /// The position in `names` of each row's class.
    pub labels: Vec<usize>,
}

impl Classes {
    pub(super) fn of(table: &Table, column: usize) -> Result<Self, Fault> {
        let cells = || table.cells(column).map(|(_, cell)| cell);
        if cells().all(is_number) {
            return Ok(Self::of_numbers(&table.numbers_in(column)?));
        }
        let mut counts = BTreeMap::<_, usize>::new();
        cells().for_each(|cell| *counts.entry(cell).or_default() += 1);
        let is_mostly_numbers =
            2 * cells().filter(|cell| is_number(cell)).count() > table.row_count();

        let mut spellings = BTreeMap::new();
        for (row, cell) in table.cells(column) {
            let folded = cell.trim_end_matches('.').to_lowercase();
            let is_missing = MISSING.contains(&&*folded);
            let (first, line) = *spellings.entry(folded).or_insert((cell, row.line()));
            let fault = if cell.is_empty() {
                String::new()
            } else if is_missing {
                "marks a missing value; if it is a class, rename it".into()
            } else if cell.contains(char::is_control) {
                "has a line break or another control character".into()
            } else if is_mostly_numbers && counts[cell] == 1 && !is_number(cell) {
                "is not a number, as the other classes are".into()
            // Single letters are spared, since `a` and `A` are two classes of handwriting.
            } else if first != cell && first.chars().chain(cell.chars()).count() > 2 {
                let first = quoted(first);
                format!("is almost the {first} of row {line}; spell them alike, or further apart")
            } else {
                continue;
            };
            return Err(table.fault_in(row, column, &fault));
        }
        let names: Vec<_> = counts.into_keys().collect();
        let label = |cell| names.partition_point(|&name| name < cell);
        Ok(Self {
            labels: cells().map(label).collect(),
            names: names.into_iter().map(String::from).collect(),
        })
    }

    /// So `1` and `1.0` are one class, and 2 comes before 10.
    fn of_numbers(numbers: &[f64]) -> Self {
        let mut values = numbers.to_vec();
        values.sort_by(f64::total_cmp);
        values.dedup();
        let label = |number| values.partition_point(|value| value < number);
        Self {
            labels: numbers.iter().map(label).collect(),
            // Adding zero takes the sign off -0.
            names: values
                .iter()
                .map(|value| (value + 0.0).to_string())
                .collect(),
        }
    }
}
