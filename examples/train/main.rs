//! Trains a 64-128-10 classifier on handwritten digits: `cargo run --release --example train`.
//!
//! With `-- --data FILE.csv`, it trains on your table instead.

mod classifier;
#[path = "../common/mod.rs"]
mod common;
mod dataset;
mod digits;
mod options;
mod plot;
mod table;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use tapeless::prelude::*;

use crate::classifier::{Classifier, loss, score};
use crate::common::DeviceName;
use crate::dataset::Dataset;
use crate::options::{BATCH_SIZE, Options, progress_bar};
use crate::plot::Point;

/// Gives the scores at the end and, if there is to be a plot, those at the start of each epoch.
fn train<D: Device>(
    mut data: Dataset,
    options: &Options,
    device: D,
) -> tapeless::Result<Vec<Point>> {
    let mut rng = Rng::new(options.seed);
    let mut model = Classifier::new(&data, &mut rng, device)?;
    let mut optimizer = AdamW::new(1e-3);

    let steps_per_epoch = data.train.len().div_ceil(BATCH_SIZE) as u64;
    let steps = options.steps(steps_per_epoch);
    let point = |model: &_, data: &Dataset, step| -> tapeless::Result<_> {
        Ok(Point {
            epochs: step as f64 / steps_per_epoch as f64,
            train: score(model, data, &data.train, device)?,
            test: score(model, data, &data.test, device)?,
        })
    };
    let mut points = Vec::new();
    let progress = progress_bar(steps);
    for step in 0..steps {
        let position = (step % steps_per_epoch) as usize;
        if position == 0 {
            rng.shuffle(&mut data.train);
            if options.plot.is_some() {
                points.push(point(&model, &data, step)?);
            }
        }
        let examples = (data.train.chunks(BATCH_SIZE))
            .nth(position)
            .expect("the epoch has this batch");
        let (x, labels) = data.batch(examples, device)?;

        let (value, gradients) = loss::value_and_grad(&model, &x, &labels)?;
        optimizer.step(&mut model, &gradients)?;

        // Reading a value waits for the device, so do it once an epoch.
        if position == 0 {
            progress.set_message(format!("loss {:.4}", value.item()?));
        }
        progress.inc(1);
    }
    progress.finish_and_clear();

    let last = point(&model, &data, steps)?;
    let (trained, tested, noun) = (data.train.len(), data.test.len(), data.noun);
    println!("{steps} steps on {device:?}, with {trained} training and {tested} test {noun}");
    println!("train loss: {:.6}", last.train.loss);
    println!("test accuracy: {:.4}", last.test.accuracy);
    points.push(last);
    Ok(points)
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    let data = options.load_data(false)?;
    let points = match options.device {
        DeviceName::Cpu => train(data, options, Cpu)?,
        DeviceName::Cuda => train(data, options, Cuda::open(0)?)?,
    };
    options.write_plot(&points)
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
