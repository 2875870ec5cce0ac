//! Trains a convolutional network on 28 x 28 images in MNIST's format:
//!
//! ```sh
//! cargo run --release --example cnn -- --data /usr/share/datasets/fashion-mnist --epochs 2
//! ```
//!
//! That folder comes from Debian's package `dataset-fashion-mnist`.

#[path = "../common/mod.rs"]
mod common;
mod idx;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use tapeless::prelude::*;

use crate::common::DeviceName;
use crate::idx::{CLASSES, SIDE, Split};

const BATCH_SIZE: usize = 64;

dim!(Batch);

type Images<D> = Tensor<shape![Batch, 1, { SIDE }, { SIDE }], f32, D>;
type Labels<D> = Tensor<shape![Batch], Index<Const<CLASSES>>, D>;

#[derive(Module)]
struct Cnn<D: Device> {
    first: Conv2d<1, 32, Same<3>, f32, D>,
    second: Conv2d<32, 64, Same<3>, f32, D>,
    hidden: Linear<3136, 128, f32, D>,
    out: Linear<128, CLASSES, f32, D>,
}

#[differentiable]
impl<D: Device> Cnn<D> {
    fn forward(&self, x: &Images<D>) -> Tensor<shape![Batch, { CLASSES }], f32, D> {
        // Pooling before the ReLU gives the same values, and leaves it a quarter of the work.
        let h = self.first.forward(x).max_pool2d(Tiles::<2>).relu();
        let h = self.second.forward(h).max_pool2d(Tiles::<2>).relu();
        let features = h.flatten::<1, Const<3136>>();
        self.out.forward(self.hidden.forward(features).relu())
    }
}

#[differentiable(wrt(model))]
fn loss<D: Device>(model: &Cnn<D>, x: &Images<D>, labels: &Labels<D>) -> Tensor<shape![], f32, D> {
    model.forward(x).cross_entropy(labels)
}

/// Copies the examples at these positions to `device`, with pixels scaled to `-1.0..=1.0`.
fn batch<D: Device>(
    split: &Split,
    positions: &[usize],
    device: D,
) -> tapeless::Result<(Images<D>, Labels<D>)> {
    let batch = Batch(positions.len());
    let pixels = positions.iter().flat_map(|&at| &split.images[at]);
    let pixels: Vec<_> = pixels
        .map(|&pixel| f32::from(pixel) / 127.5 - 1.0)
        .collect();
    let labels: Vec<_> = positions.iter().map(|&at| split.labels[at]).collect();
    Ok((
        Tensor::from_slice(&pixels, (batch, Const, Const, Const), device)?,
        Tensor::from_indices(&labels, (batch,), Const, device)?,
    ))
}

/// The mean loss and the accuracy.
fn evaluate<D: Device>(model: &Cnn<D>, split: &Split, device: D) -> tapeless::Result<(f64, f64)> {
    let positions: Vec<_> = (0..split.labels.len()).collect();
    let (mut total, mut correct) = (0.0, 0.0);
    for positions in positions.chunks(BATCH_SIZE) {
        let (x, labels) = batch(split, positions, device)?;
        let logits = model.forward(&x);
        total += f64::from(logits.cross_entropy(&labels).item()?) * positions.len() as f64;
        correct += logits
            .argmax::<1>()
            .eq(&labels)
            .cast::<f64>()
            .sum()
            .item()?;
    }
    let count = positions.len() as f64;
    Ok((total / count, correct / count))
}

fn train<D: Device>(options: &Options, device: D) -> Result<(), Box<dyn Error>> {
    let train = Split::load(&options.data, "train")?;
    let test = Split::load(&options.data, "t10k")?;
    let mut rng = Rng::new(options.seed);
    let mut model = Cnn {
        first: Conv2d::new(&mut rng, device)?,
        second: Conv2d::new(&mut rng, device)?,
        hidden: Linear::new(&mut rng, device)?,
        out: Linear::new(&mut rng, device)?,
    };
    let mut optimizer = AdamW::new(1e-3);

    let mut order: Vec<_> = (0..train.labels.len()).collect();
    let steps = options
        .epochs
        .saturating_mul(order.len().div_ceil(BATCH_SIZE) as u64);
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} steps, {eta} left  {msg}")?;
    let progress = ProgressBar::new(steps).with_style(style);
    for _ in 0..options.epochs {
        rng.shuffle(&mut order);
        for positions in order.chunks(BATCH_SIZE) {
            let (x, labels) = batch(&train, positions, device)?;
            let (value, gradients) = loss::value_and_grad(&model, &x, &labels)?;
            optimizer.step(&mut model, &gradients)?;
            // Reading a value waits for the device, so do it only now and then.
            if progress.position().is_multiple_of(50) {
                progress.set_message(format!("loss {:.4}", value.item()?));
            }
            progress.inc(1);
        }
    }
    progress.finish_and_clear();

    let (train_loss, _) = evaluate(&model, &train, device)?;
    let (_, accuracy) = evaluate(&model, &test, device)?;
    let (trained, tested) = (train.labels.len(), test.labels.len());
    println!("{steps} steps on {device:?}, with {trained} training and {tested} test images");
    println!("train loss: {train_loss:.6}");
    println!("test accuracy: {accuracy:.4}");
    Ok(())
}

/// Trains a convolutional network on images in MNIST's format.
#[derive(Parser)]
struct Options {
    /// The folder with train-images-idx3-ubyte, train-labels-idx1-ubyte and their two t10k
    /// counterparts, gzipped or not.
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// How many passes to make over the training set.
    #[arg(long, value_name = "N", default_value_t = 2)]
    epochs: u64,
    /// Where to train.
    #[arg(long, value_enum, default_value_t = DeviceName::Cpu)]
    device: DeviceName,
    /// Seeds the initial weights and the order of the images.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    match options.device {
        DeviceName::Cpu => train(options, Cpu),
        DeviceName::Cuda => train(options, Cuda::open(0)?),
    }
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
