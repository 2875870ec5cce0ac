//! The command line, and what follows from it: the data, the number of steps and the plot.

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};

use crate::common::DeviceName;
use crate::dataset::Dataset;
use crate::plot::{self, Point};
use crate::table;

pub const BATCH_SIZE: usize = 32;

/// Trains a classifier on the UCI optical digits (Alpaydin and Kaynak, CC BY 4.0), or on a table.
#[derive(Parser)]
pub struct Options {
    /// Where to train.
    #[arg(long, value_enum, default_value_t = DeviceName::Cpu)]
    pub device: DeviceName,
    /// How many passes to make over the training set.
    #[arg(long, default_value_t = 50)]
    epochs: u64,
    /// Stop after this many steps, even within an epoch.
    #[arg(long)]
    steps: Option<u64>,
    /// Seeds the initial weights and the order of the examples.
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// Draw the loss and the accuracy of each epoch.
    #[arg(long, value_name = "FILE.svg", value_parser = plot::destination)]
    pub plot: Option<PathBuf>,
    #[command(flatten)]
    table: table::Choices,
}

impl Options {
    /// Prints what it makes of a table, unless `is_quiet`.
    pub fn load_data(&self, is_quiet: bool) -> Result<Dataset, Box<dyn Error>> {
        let Some(path) = &self.table.data else {
            return Ok(Dataset::digits());
        };
        let mut print_note = |note: &str| {
            if !is_quiet {
                eprintln!("note: {note}");
            }
        };
        let (data, summary) = table::load(path, &self.table, &mut print_note)?;
        if !is_quiet {
            println!("{summary}");
        }
        Ok(data)
    }

    pub fn steps(&self, steps_per_epoch: u64) -> u64 {
        let all = self.epochs.saturating_mul(steps_per_epoch);
        all.min(self.steps.unwrap_or(u64::MAX))
    }

    pub fn write_plot(&self, points: &[Point]) -> Result<(), Box<dyn Error>> {
        if let Some(path) = &self.plot {
            fs::write(path, plot::draw(points)?)
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        Ok(())
    }
}

/// It is drawn only on a terminal.
pub fn progress_bar(steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} steps  {msg}");
    ProgressBar::new(steps).with_style(style.expect("the template is valid"))
}
