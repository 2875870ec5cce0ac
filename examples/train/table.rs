//! A user's table, as examples to train and to test on.

use std::error::Error;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum, builder::BoolishValueParser};
use tapeless::data::{self, DecimalMark, Table, TableOptions};

use crate::dataset::{Classes, Dataset, Example, Features};

/// Fractions with more values than this are taken for a measurement.
const MOST_FRACTIONAL_CLASSES: usize = 10;

/// In a table of fewer rows, a column may count up by chance.
const FEWEST_NUMBERED_ROWS: usize = 10;

/// How many standard deviations from the mean a test value may be, so that `f32` stays finite.
const FARTHEST: f64 = 1e6;

#[derive(Args)]
#[command(next_help_heading = "Your own table")]
pub struct Choices {
    /// Train on this table of numbers, with a column of class names or numbers.
    #[arg(long, value_name = "FILE.csv")]
    pub data: Option<PathBuf>,
    /// The column of classes, by its name or its number from 1 [default: the last]
    #[arg(long, value_name = "NAME", requires = "data")]
    label: Option<String>,
    /// A column to leave out, by its name or number. Repeat it for more.
    #[arg(long, value_name = "NAME", requires = "data")]
    ignore: Vec<String>,
    /// Whether the table has a header, where the file leaves that in doubt.
    #[arg(
        long,
        value_name = "yes|no",
        requires = "data",
        hide_possible_values = true
    )]
    #[arg(value_parser = BoolishValueParser::new())]
    header: Option<bool>,
    /// The decimal mark, where the file leaves that in doubt.
    #[arg(long, value_enum, requires = "data")]
    decimal: Option<Mark>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    Point,
    Comma,
}

impl Choices {
    fn for_reading(&self) -> TableOptions {
        let mut options = TableOptions::new();
        let mut columns = self.label.iter().chain(&self.ignore);
        let names_a_column = columns.any(|column| column.parse::<usize>().is_err());
        if let Some(has_header) = self.header.or(names_a_column.then_some(true)) {
            options = options.header(has_header);
        }
        match self.decimal {
            Some(Mark::Point) => options.decimal(DecimalMark::Point),
            Some(Mark::Comma) => options.decimal(DecimalMark::Comma),
            None => options,
        }
    }
}

/// The examples, and a line that says what the table was found to hold. `note` is told of doubts.
pub fn load(
    path: &Path,
    choices: &Choices,
    note: &mut dyn FnMut(&str),
) -> Result<(Dataset, String), Box<dyn Error>> {
    let table = Table::read_with(path, choices.for_reading())?;
    table.notes().iter().for_each(|text| note(text));
    if table.column_count() < 2 {
        let why = "it has one column; separate cells with commas, semicolons or tabs";
        return Err(format!("{}: {why}", path.display()).into());
    }
    let ignored = choices.ignore.iter().map(|name| table.column(name));
    let ignored = ignored.collect::<Result<Vec<_>, _>>()?;
    let mut columns: Vec<_> = (0..table.column_count()).collect();
    columns.retain(|column| !ignored.contains(column));
    let label = match &choices.label {
        Some(name) => table.column(name)?,
        None => *columns.last().ok_or("--ignore leaves no column")?,
    };
    columns.retain(|&column| column != label);

    let classes = table.classes(label)?;
    let mut counts = vec![0; classes.names.len()];
    // Every fifth row of each class, from its second: a class has rows to train on first.
    let is_test = classes.labels.iter().map(|&class| {
        counts[class] += 1;
        counts[class] % 5 == 2
    });
    let is_test: Vec<_> = is_test.collect();
    let of_label = format!("{}: {}", path.display(), table.describe(label));
    check(&classes).map_err(|why| format!("{of_label} {why}; choose another with --label"))?;
    let lone = (classes.names.iter().zip(&counts)).filter(|&(_, &count)| count == 1);
    for (name, _) in lone.take(5) {
        note(&format!("the class {name:?} has only one row"));
    }

    let mut features = Vec::new();
    for column in columns {
        let described = table.describe(column);
        let mut values = (table.numbers(column))
            .map_err(|error| format!("{error} (--ignore leaves a column out)"))?;
        if numbers_the_rows(&values) {
            note(&format!(
                "{described} only numbers the rows, and is left out"
            ));
        } else if standardize(&mut values, &is_test) {
            features.push(values);
        } else {
            note(&format!(
                "{described} has one value in all training rows, and is left out"
            ));
        }
    }
    if features.is_empty() {
        return Err(format!("{}: no column is left to learn from", path.display()).into());
    }

    let mut dataset = Dataset {
        train: Vec::new(),
        test: Vec::new(),
        features: Features(features.len()),
        classes: Classes(classes.names.len()),
        noun: "rows",
    };
    for (row, &label) in classes.labels.iter().enumerate() {
        let features = features.iter().map(|values| values[row] as f32).collect();
        match is_test[row] {
            true => dataset.test.push(Example { features, label }),
            false => dataset.train.push(Example { features, label }),
        }
    }
    Ok((dataset, summary(features.len(), &classes.names, &counts)))
}

/// Refuses a column that is unlikely to be meant as classes.
fn check(classes: &data::Classes) -> Result<(), String> {
    let (count, rows) = (classes.names.len(), classes.labels.len());
    let is_fraction = |name: &String| name.parse().is_ok_and(|value: f64| value.fract() != 0.0);
    let is_measured = count > MOST_FRACTIONAL_CLASSES && classes.names.iter().any(is_fraction);
    match &classes.names[..] {
        [only] => Err(format!(
            "has only the class {only:?}, and training needs two"
        )),
        _ if is_measured || count == rows || count > MOST_FRACTIONAL_CLASSES.max(rows / 2) => {
            Err(format!(
                "has {count} different values in {rows} rows, so it does not look like classes"
            ))
        }
        _ => Ok(()),
    }
}

/// In a table that is sorted by class, such a column gives the answer away.
fn numbers_the_rows(values: &[f64]) -> bool {
    let counts_up = values.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
    values.len() >= FEWEST_NUMBERED_ROWS && (values[0] == 0.0 || values[0] == 1.0) && counts_up
}

/// Gives the training rows mean 0 and variance 1. False if they all have one value.
fn standardize(values: &mut [f64], is_test: &[bool]) -> bool {
    let rows = values.iter().zip(is_test).filter(|&(_, &is_test)| !is_test);
    let trained: Vec<_> = rows.map(|(&value, _)| value).collect();
    if trained.iter().all(|&value| value == trained[0]) {
        return false;
    }
    // Dividing by the largest first keeps squares from overflowing or vanishing.
    let largest = trained
        .iter()
        .fold(0.0, |most, value| value.abs().max(most));
    let (scaled, count) = (
        trained.iter().map(|value| value / largest),
        trained.len() as f64,
    );
    let mean = scaled.clone().sum::<f64>() / count;
    let deviation = (scaled.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
    for value in values {
        *value = ((*value / largest - mean) / deviation).clamp(-FARTHEST, FARTHEST);
    }
    true
}

fn summary(features: usize, names: &[String], counts: &[usize]) -> String {
    const SHOWN: usize = 12;
    let listed = names.iter().zip(counts).take(SHOWN);
    let mut listed: Vec<_> = listed
        .map(|(name, rows)| format!("{name} ({rows})"))
        .collect();
    listed.extend((names.len() > SHOWN).then(|| "...".into()));
    format!("features: {features}; classes: {}", listed.join(", "))
}
