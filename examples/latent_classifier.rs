//! An adversarial autoencoder, in which a classifier tells encoded points from normal ones:
//! `cargo run --release --example latent_classifier -- --device cuda`.
//!
//! In PyTorch, a model like this ended in "an illegal memory access" during a backward pass,
//! because nobody had moved the classifier to the GPU. Its loss also lacked a sigmoid. The comments
//! marked MISTAKE show what tapeless says about each.

mod common;

use std::process::ExitCode;

use clap::Parser;
use tapeless::prelude::*;
use tapeless::{Result, detect_anomalies};

use crate::common::DeviceName;

const BATCH: Batch = Batch(64);

dim!(Batch);

type Points<D> = Tensor<shape![Batch, 32], f32, D>;
type Latents<D> = Tensor<shape![Batch, 128], f32, D>;
type Scalar<D> = Tensor<shape![], f32, D>;

#[derive(Module)]
struct Autoencoder<D: Device> {
    encoder: Linear<32, 128, f32, D>,
    decoder: Linear<128, 32, f32, D>,
}

#[derive(Module)]
struct Classifier<D: Device> {
    first: Linear<128, 750, f32, D>,
    second: Linear<750, 750, f32, D>,
    out: Linear<750, 1, f32, D>,
    has_sigmoid: bool,
}

#[differentiable]
impl<D: Device> Classifier<D> {
    /// The probability that each point was drawn from the normal distribution.
    fn forward(&self, z: &Latents<D>) -> Tensor<shape![Batch, 1], f32, D> {
        let hidden = self.second.forward(self.first.forward(z).leaky_relu(0.2));
        let scores = self.out.forward(hidden.leaky_relu(0.2));
        if self.has_sigmoid {
            scores.sigmoid()
        } else {
            scores
        }
    }
}

// MISTAKE 2: without the sigmoid, a "probability" is negative and the loss is NaN. Run with
// `--forget-sigmoid`: anomaly mode names the `log` below, though it is fused with its neighbours.
//
//     error: `log` failed in the forward pass at examples/latent_classifier.rs:68:25: the result
//     is NaN at [3, 0]: log(-0.084941745)
//
// `bce_with_logits` on the scores is the safer way to write this loss.
#[differentiable(wrt(classifier))]
fn classifier_loss<D: Device>(
    classifier: &Classifier<D>,
    drawn: &Latents<D>,
    encoded: &Latents<D>,
) -> Scalar<D> {
    let (of_drawn, of_encoded) = (classifier.forward(drawn), classifier.forward(encoded));
    -(of_drawn + 1e-15).log().mean() - (1.0 - of_encoded + 1e-15).log().mean()
}

/// The loss, and the part of it that is the error of the reconstruction.
#[differentiable(wrt(model))]
fn model_loss<D: Device>(
    model: &Autoencoder<D>,
    classifier: &Classifier<D>,
    x: &Points<D>,
) -> (Scalar<D>, Scalar<D>) {
    let encoded = model.encoder.forward(x);
    let error = model.decoder.forward(encoded).mse(x);
    let caught = -(classifier.forward(encoded) + 1e-15).log().mean();
    (4000.0 * error + 30.0 * caught, error)
}

fn train<D: Device>(options: &Options, device: D) -> Result<()> {
    let mut rng = Rng::new(0);
    let mut model = Autoencoder {
        encoder: Linear::new(&mut rng, device)?,
        decoder: Linear::new(&mut rng, device)?,
    };
    let classifier = Classifier {
        first: Linear::new(&mut rng, Cpu)?,
        second: Linear::new(&mut rng, Cpu)?,
        out: Linear::new(&mut rng, Cpu)?,
        has_sigmoid: !options.forget_sigmoid,
    };
    // MISTAKE 1: write `classifier` alone here, which leaves it on the CPU, and the program does not
    // compile. Each call that mixes the two names both devices, of which `D` is the GPU:
    //
    //     model_loss::value_and_grad(&model, &classifier, &x)?;
    //                                        ^^^^^^^^^^^ expected `&Classifier<D>`, found `&Classifier<Cpu>`
    let mut classifier: Classifier<_> = classifier.to_device(device)?;
    let (mut for_model, mut for_classifier) = (AdamW::new(1e-3), AdamW::new(1e-4));

    // It is slow, so switch it on only once a loss has turned NaN.
    detect_anomalies(options.forget_sigmoid);
    for step in 1..=options.steps {
        let x = Points::uniform((BATCH, Const), -1.0..1.0, &mut rng, device)?;
        let drawn = Latents::normal((BATCH, Const), &mut rng, device)?;
        let encoded = model.encoder.forward(&x);
        let (confusion, gradients) =
            classifier_loss::value_and_grad(&classifier, &drawn, &encoded)?;
        for_classifier.step(&mut classifier, &gradients)?;

        let ((_, error), gradients) = model_loss::value_and_grad(&model, &classifier, &x)?;
        for_model.step(&mut model, &gradients)?;
        if step == 1 || step % 50 == 0 || step == options.steps {
            let (error, confusion) = (error.item()?, confusion.item()?);
            println!(
                "step {step}: reconstruction error {error:.4}, classifier loss {confusion:.4}"
            );
        }
    }
    Ok(())
}

/// Trains an adversarial autoencoder on random points.
#[derive(Parser)]
struct Options {
    /// Where to train.
    #[arg(long, value_enum, default_value_t = DeviceName::Cpu)]
    device: DeviceName,
    /// How many batches to train on.
    #[arg(long, default_value_t = 200)]
    steps: u64,
    /// Leave out the classifier's sigmoid, and have anomaly mode find the NaN.
    #[arg(long)]
    forget_sigmoid: bool,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = match options.device {
        DeviceName::Cpu => train(&options, Cpu),
        DeviceName::Cuda => Cuda::open(0).and_then(|gpu| train(&options, gpu)),
    };
    let report = |error| eprintln!("error: {error}");
    outcome
        .map_err(report)
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
