//! The `train` example, with each batch of 32 split between any number of processes:
//!
//! ```sh
//! cargo build --release --features mpi --example data_parallel
//! mpirun -n 2 target/release/examples/data_parallel
//! ```

#[path = "../train/classifier.rs"]
mod classifier;
#[path = "../common/mod.rs"]
mod common;
#[path = "../train/dataset.rs"]
mod dataset;
#[path = "../train/digits.rs"]
mod digits;
#[path = "../train/options.rs"]
mod options;
#[path = "../train/plot.rs"]
mod plot;
#[path = "../train/table.rs"]
mod table;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use indicatif::ProgressBar;
use tapeless::prelude::*;

use crate::classifier::{Classifier, loss, score};
use crate::common::DeviceName;
use crate::dataset::{Dataset, Example};
use crate::options::{BATCH_SIZE, Options, progress_bar};
use crate::plot::{Point, Score};

/// Trains as the `train` example does, on the processes that `mpirun` or `srun` starts.
#[derive(Parser)]
struct Job {
    /// Save here after each epoch. If the file exists, carry on from it, on any number of ranks.
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

fn checkpoint<'a, D: Device>(
    world: &'a World,
    model: &'a mut Classifier<D>,
    optimizer: &'a mut AdamW,
) -> Checkpoint<'a> {
    let shared = Checkpoint::new().shared(world);
    shared.model("model", model).part("optimizer", optimizer)
}

/// Gives the scores at the end and, if there is to be a plot, those at the start of each epoch.
fn train<D: Device>(
    world: &World,
    mut data: Dataset,
    job: &Job,
    device: D,
) -> tapeless::Result<Vec<Point>> {
    let mut rng = Rng::new(job.options.seed);
    let mut model = Classifier::new(&data, &mut rng, device)?;
    let mut optimizer = AdamW::new(1e-3);
    world.broadcast(&mut model)?;
    if let Some(path) = &job.checkpoint {
        checkpoint(world, &mut model, &mut optimizer).resume(path)?;
    }

    let steps_per_epoch = data.train.len().div_ceil(BATCH_SIZE) as u64;
    let done = optimizer.steps();
    let steps = job.options.steps(steps_per_epoch).max(done);
    let joint_score = |model: &_, data: &_, examples: &[Example]| -> tapeless::Result<_> {
        let shard = world.shard(examples);
        let own = score(model, data, shard, device)?;
        let [loss, accuracy] = world.mean([own.loss, own.accuracy], shard.len())?;
        Ok(Score { loss, accuracy })
    };
    let point = |model: &_, data: &Dataset, step| -> tapeless::Result<_> {
        Ok(Point {
            epochs: step as f64 / steps_per_epoch as f64,
            train: joint_score(model, data, &data.train)?,
            test: joint_score(model, data, &data.test)?,
        })
    };
    let mut points = Vec::new();
    let progress = match world.rank() {
        0 => progress_bar(steps - done),
        _ => ProgressBar::hidden(),
    };
    for step in 0..steps {
        let position = (step % steps_per_epoch) as usize;
        // Every rank shuffles alike, also in the epochs that a resumed run has behind it.
        if position == 0 {
            rng.shuffle(&mut data.train);
        }
        if step < done {
            continue;
        }
        if position == 0 && job.options.plot.is_some() {
            points.push(point(&model, &data, step)?);
        }
        let batch = data.train.chunks(BATCH_SIZE).nth(position);
        let examples = world.shard(batch.expect("the epoch has this batch"));
        let (x, labels) = data.batch(examples, device)?;

        let (_, mut gradients) = loss::value_and_grad(&model, &x, &labels)?;
        world.average(&model, &mut gradients, examples.len())?;
        optimizer.step(&mut model, &gradients)?;

        let is_due = (step + 1) % steps_per_epoch == 0 || step + 1 == steps;
        if let Some(path) = job.checkpoint.as_ref().filter(|_| is_due) {
            checkpoint(world, &mut model, &mut optimizer).save(path)?;
        }
        progress.inc(1);
    }
    progress.finish_and_clear();

    let last = point(&model, &data, steps)?;
    if world.rank() == 0 {
        let (ranks, noun) = (world.size(), data.noun);
        let (trained, tested) = (data.train.len(), data.test.len());
        println!(
            "{steps} steps on {ranks} x {device:?}, with {trained} training and {tested} test {noun}"
        );
        println!("train loss: {:.6}", last.train.loss);
        println!("test accuracy: {:.4}", last.test.accuracy);
    }
    points.push(last);
    Ok(points)
}

fn run(world: &World, job: &Job) -> Result<(), Box<dyn Error>> {
    let data = job.options.load_data(world.rank() != 0)?;
    let points = match job.options.device {
        DeviceName::Cpu => train(world, data, job, Cpu)?,
        DeviceName::Cuda => train(world, data, job, Cuda::open(world.local_rank())?)?,
    };
    match world.rank() {
        0 => job.options.write_plot(&points),
        _ => Ok(()),
    }
}

fn main() -> ExitCode {
    let job = Job::parse();
    let Err(error) = World::run(|world| run(world, &job)) else {
        return ExitCode::SUCCESS;
    };
    // In one write, so that the lines of several ranks do not mix.
    let line = format!("error: {error}\n");
    eprint!("{line}");
    ExitCode::FAILURE
}
