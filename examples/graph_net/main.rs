//! Classifies digits as graphs, by spline convolution and cluster pooling:
//! `cargo run --release --example graph_net`.
//!
//! Such a network is full of indices, and one bad one can fault a GPU at a different step on each
//! run. The comments marked "Mistake" show the usual causes, and what each gives here on every run.

#[path = "../common/mod.rs"]
mod common;
#[path = "../train/digits.rs"]
mod digits;
mod graphs;
mod spline;

use std::num::NonZero;
use std::process::ExitCode;

use clap::Parser;
use tapeless::Result;
use tapeless::prelude::*;

use crate::common::DeviceName;
use crate::digits::Digit;
use crate::graphs::{Clusters, Features, Level, Nodes};
use crate::spline::{SplineConv, Stencil};

const BATCH_SIZE: usize = 32;

dim!(Batch);

/// A batch of digits, at each level of the network.
struct Graphs<D: Device> {
    ink: Features<1, D>,
    fine: Stencil<D>,
    clusters: Clusters<D>,
    coarse: Stencil<D>,
    /// Which quarter of which image holds each coarse node.
    quarters: Tensor<shape![Nodes], Index<Dyn>, D>,
    labels: Tensor<shape![Batch], Index<Const<10>>, D>,
}

impl<D: Device> Graphs<D> {
    fn of(examples: &[Digit], device: D) -> Result<Self> {
        let (fine, ink) = Level::of_pixels(examples, device)?;
        let (coarse, clusters) = fine.pooled(4)?;
        let labels: Vec<_> = examples.iter().map(|digit| digit.label).collect();
        Ok(Self {
            ink,
            fine: Stencil::of(&fine)?,
            clusters,
            coarse: Stencil::of(&coarse)?,
            quarters: coarse.cells(2)?,
            // Mistake: labels that count from 1. They are refused before any kernel sees them:
            //   the index at [3] is 10, outside the range 0..10
            labels: Tensor::from_indices(&labels, (Batch(labels.len()),), Const, device)?,
        })
    }
}

#[derive(Module)]
struct GraphNet<D: Device> {
    fine: SplineConv<1, 16, D>,
    coarse: SplineConv<16, 32, D>,
    out: Linear<128, 10, f32, D>,
}

#[differentiable]
impl<D: Device> GraphNet<D> {
    fn forward(&self, graphs: &Graphs<D>) -> Tensor<shape![Batch, 10], f32, D> {
        let h = self.fine.forward(&graphs.ink, &graphs.fine).elu();
        let h = h.segment_max(&graphs.clusters);
        // Mistake: `&graphs.fine` here, the edges from before pooling. Indices carry the size that
        // they were checked against, so the first step fails at this line, whatever their values.
        // For 1024 nodes pooled to 361, with nine rows of the table to each:
        //   indices into an axis of size 9216 were used on one of size 3249
        let h = self.coarse.forward(h, &graphs.coarse).elu();
        let quarters = h.segment_max(&graphs.quarters);
        self.out
            .forward(quarters.reshape_as::<shape![Batch, 128]>())
    }
}

#[differentiable(wrt(model))]
fn loss<D: Device>(model: &GraphNet<D>, graphs: &Graphs<D>) -> Tensor<shape![], f32, D> {
    model.forward(graphs).cross_entropy(&graphs.labels)
}

fn train<D: Device>(options: &Options, device: D) -> Result<()> {
    let (mut train, mut test) = digits::load();
    if let Some(limit) = options.limit {
        train.truncate(limit.get());
        test.truncate(limit.get());
    }
    let mut rng = Rng::new(options.seed);
    let mut model = GraphNet {
        fine: SplineConv::new(&mut rng, device)?,
        coarse: SplineConv::new(&mut rng, device)?,
        out: Linear::new(&mut rng, device)?,
    };
    let mut optimizer = AdamW::new(1e-2);

    for epoch in 1..=options.epochs {
        rng.shuffle(&mut train);
        let mut total = Tensor::new(0f32, device)?;
        for examples in train.chunks(BATCH_SIZE) {
            let (value, gradients) = loss::value_and_grad(&model, &Graphs::of(examples, device)?)?;
            optimizer.step(&mut model, &gradients)?;
            total += value * examples.len();
        }
        println!(
            "epoch {epoch}: mean loss {:.4}",
            (total / train.len()).item()?
        );
    }

    let train_loss = loss(&model, &Graphs::of(&train, device)?).item()?;
    let test = Graphs::of(&test, device)?;
    let correct = model.forward(&test).argmax::<1>().eq(&test.labels);
    println!("train loss: {train_loss:.6}");
    println!("test accuracy: {:.4}", correct.cast::<f32>().mean().item()?);
    Ok(())
}

/// Trains a graph network on the UCI optical digits (Alpaydin and Kaynak, CC BY 4.0).
#[derive(Parser)]
struct Options {
    /// Where to train.
    #[arg(long, value_enum, default_value_t = DeviceName::Cpu)]
    device: DeviceName,
    /// How many passes to make over the training set.
    #[arg(long, default_value_t = 8)]
    epochs: u64,
    /// Use at most this many digits to train on, and as many to test on.
    #[arg(long, value_name = "N")]
    limit: Option<NonZero<usize>>,
    /// Seeds the initial weights and the order of the examples.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = match options.device {
        DeviceName::Cpu => train(&options, Cpu),
        DeviceName::Cuda => Cuda::open(0).and_then(|gpu| train(&options, gpu)),
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
