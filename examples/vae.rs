//! A variational autoencoder whose loss draws noise and returns metrics:
//! `cargo run --release --example vae`.

use tapeless::Result;
use tapeless::prelude::*;

const SIDE: usize = 6;
const PIXELS: usize = SIDE * SIDE;
const LATENT: usize = 4;

dim!(Batch);

// In a shape, a constant goes in braces. A bare name is a type.
type Images = Tensor<shape![Batch, { PIXELS }], f32, Cpu>;
type Codes = Tensor<shape![Batch, { LATENT }], f32, Cpu>;
type Scalar = Tensor<shape![], f32, Cpu>;

#[derive(Module)]
struct Vae {
    encoder: Linear<PIXELS, 64, f32, Cpu>,
    mean: Linear<64, LATENT, f32, Cpu>,
    log_variance: Linear<64, LATENT, f32, Cpu>,
    decoder: Linear<LATENT, 64, f32, Cpu>,
    logits: Linear<64, PIXELS, f32, Cpu>,
}

#[differentiable]
impl Vae {
    fn encode(&self, x: &Images) -> (Codes, Codes) {
        let h = self.encoder.forward(x).relu();
        (self.mean.forward(h), self.log_variance.forward(h))
    }

    fn decode(&self, z: &Codes) -> Images {
        self.logits.forward(self.decoder.forward(z).relu())
    }
}

/// They stay tensors, so that only the steps that print them wait for their values.
struct Metrics {
    reconstruction: Scalar,
    divergence: Scalar,
    accuracy: Scalar,
}

/// The negative evidence lower bound. In a tuple, the first element is the loss.
#[differentiable(wrt(vae))]
fn loss(vae: &Vae, x: &Images, rng: &mut Rng) -> (Scalar, Metrics) {
    let (mean, log_variance) = vae.encode(x);
    let z = mean + (0.5 * log_variance).exp() * mean.normal_like(rng);
    let logits = vae.decode(z);

    let reconstruction = logits.bce_with_logits_each(x).sum_axis::<1>().mean();
    let terms = mean.square() + log_variance.exp() - log_variance - 1.0;
    let divergence = 0.5 * terms.sum_axis::<1>().mean();
    let metrics = Metrics {
        reconstruction,
        divergence,
        accuracy: logits.gt(0.0).eq(x.gt(0.5)).cast::<f32>().mean(),
    };
    (reconstruction + divergence, metrics)
}

/// Images of one row and one column. There are 36, so no model's loss is below ln 36 = 3.58.
fn crosses(batch: Batch, rng: &mut Rng) -> Result<Images> {
    let mut pixels = Vec::new();
    for _ in 0..batch.size() {
        let (row, column) = (rng.below(SIDE), rng.below(SIDE));
        pixels.extend((0..PIXELS).map(|at| f32::from(at / SIDE == row || at % SIDE == column)));
    }
    Tensor::from_slice(&pixels, (batch, Const), Cpu)
}

fn main() -> Result<()> {
    let rng = &mut Rng::new(0);
    let mut vae = Vae {
        encoder: Linear::new(rng, Cpu)?,
        mean: Linear::new(rng, Cpu)?,
        log_variance: Linear::new(rng, Cpu)?,
        decoder: Linear::new(rng, Cpu)?,
        logits: Linear::new(rng, Cpu)?,
    };
    let mut optimizer = Adam::new(1e-2);
    for step in 0..=600 {
        let x = crosses(Batch(64), rng)?;
        let ((value, metrics), gradients) = loss::value_and_grad(&vae, &x, rng)?;
        optimizer.step(&mut vae, &gradients)?;
        if step % 100 == 0 {
            println!(
                "step {step:3}: loss {value:.2} = reconstruction {:.2} + divergence {:.2}, pixels right {}",
                metrics.reconstruction, metrics.divergence, metrics.accuracy
            );
        }
    }

    println!("decoded from random codes:");
    let codes = Codes::normal((Batch(8), Const), rng, Cpu)?;
    let images = vae.decode(&codes).gt(0.0).to_vec()?;
    for row in 0..SIDE {
        let draw = |image: &[bool]| -> String {
            let pixels = image[row * SIDE..][..SIDE].iter();
            pixels.map(|&lit| if lit { '#' } else { '.' }).collect()
        };
        let rows: Vec<_> = images.chunks(PIXELS).map(draw).collect();
        println!("{}", rows.join("  "));
    }
    Ok(())
}
