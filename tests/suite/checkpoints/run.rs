//! A small run that has every kind of state. The committed checkpoint is of this model.

use tapeless::Result;
use tapeless::data::{Batches, Prefetched};
use tapeless::prelude::*;

use crate::support::{Outcome, Scalar};

pub const EXAMPLES: usize = 10;

#[derive(Module)]
pub struct Network<D: Device> {
    pub hidden: Linear<3, 4, f16, D>,
    pub norm: BatchNorm<4, f16, D>,
    pub dropout: Dropout,
    pub out: Linear<4, 2, f16, D>,
}

type Inputs<D> = Tensor<shape![Dyn, 3], f16, D>;
type Labels<D> = Tensor<shape![Dyn], Index<Const<2>>, D>;

#[differentiable(wrt(model))]
fn loss<D: Device>(model: &Network<D>, x: &Inputs<D>, labels: &Labels<D>) -> Scalar<f16, D> {
    let hidden = model.norm.forward(model.hidden.forward(x)).tanh();
    let logits = model.out.forward(model.dropout.forward(hidden));
    logits.cross_entropy(labels)
}

pub struct Run<D: Device> {
    pub model: Network<D>,
    pub optimizer: AdamW,
    pub ema: Ema<Network<D>>,
    pub scale: LossScale,
    pub noise: Rng,
    pub data: Prefetched<Vec<usize>, ()>,
    pub losses: Vec<f64>,
}

impl<D: Device> Run<D> {
    /// Runs of different seeds share no state.
    pub fn new(seed: u64, device: D) -> Result<Self> {
        let mut rng = Rng::new(seed);
        let model = Network {
            hidden: Linear::new(&mut rng, device)?,
            norm: BatchNorm::new(device)?,
            dropout: Dropout::new(0.25, &mut rng)?,
            out: Linear::new(&mut rng, device)?,
        };
        let batches = Batches::new(EXAMPLES, 4)?.shuffled(seed).epochs(u64::MAX);
        Ok(Self {
            optimizer: AdamW::new(0.01 * (1 + seed) as f64)
                .schedule(Schedule::cosine(100).warm_up(4).floor(0.1))
                .group(ParamGroup::of(&model.norm).weight_decay(0.0)),
            ema: Ema::new(&model, 0.9),
            // It soon doubles past the range of `f16`, so some steps are skipped.
            scale: LossScale::new().growth_interval(3),
            data: batches.prefetch(|examples, _| Ok(examples.to_vec())),
            noise: rng,
            losses: Vec::new(),
            model,
        })
    }

    pub fn checkpoint(&mut self) -> Checkpoint<'_> {
        Checkpoint::new()
            .part("optimizer", &mut self.optimizer)
            .model("model", &mut self.model)
            .part("ema", &mut self.ema)
            .part("scale", &mut self.scale)
            .part("noise", &mut self.noise)
            .part("data", &mut self.data)
            .part("losses", &mut self.losses)
    }

    pub fn step(&mut self) -> Outcome {
        let (examples, device) = (self.data.next(), self.model.out.weight.device());
        let examples = examples.unwrap().unwrap();
        let rows = Dyn(examples.len());
        let mut feature = |example| example as f32 / 4.0 + (self.noise.next_u64() % 8) as f32;
        let features = examples.iter().flat_map(|&example| [example; 3]);
        let x: Vec<_> = features.map(|it| f16::from_f32(feature(it))).collect();
        let x = Tensor::from_slice(&x, (rows, Const), device)?;
        let labels: Vec<_> = examples.iter().map(|example| example % 2).collect();
        let labels = Tensor::from_indices(&labels, (rows,), Const, device)?;

        let cotangent = self.scale.cotangent(device)?;
        let (value, mut gradients) = loss::vjp(&self.model, &x, &labels, &cotangent)?;
        if self.scale.unscale(&mut gradients)? {
            gradients.clip_norm(1.0)?;
            self.optimizer.step(&mut self.model, &gradients)?;
            self.ema.update(&self.model)?;
        }
        self.losses.push(value.item()?.to_f64());
        Ok(())
    }

    /// Carries on until it has seen this many batches.
    pub fn until(mut self, batches: usize) -> Result<Self> {
        while self.losses.len() < batches {
            self.step()?;
        }
        Ok(self)
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        super::bytes_of(self.checkpoint())
    }
}
