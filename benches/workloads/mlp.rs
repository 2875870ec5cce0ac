//! `tiny` and `mlp`: a small and a larger classifier of vectors.

use tapeless::Result;
use tapeless::prelude::*;

use super::{Batch, Digits, Examples, Scalar, Scale, Workload, adamw};

type Inputs<const WIDTH: usize, D> = Tensor<shape![Batch, { WIDTH }], f32, D>;
type Labels<D> = Tensor<shape![Batch], Digits, D>;
type Vectors<const WIDTH: usize, D> = Examples<shape![Batch, { WIDTH }], Batch, D>;

#[derive(Module)]
pub struct Tiny<D: Device> {
    hidden: Linear<64, 32, f32, D>,
    out: Linear<32, 10, f32, D>,
}

#[differentiable(wrt(model))]
fn tiny_loss<D: Device>(model: &Tiny<D>, x: &Inputs<64, D>, labels: &Labels<D>) -> Scalar<f32, D> {
    let hidden = model.hidden.forward(x).relu();
    model.out.forward(hidden).cross_entropy(labels)
}

pub fn tiny<D: Device>(
    scale: Scale,
    device: D,
) -> Result<Workload<Tiny<D>, Vectors<64, D>, f32, D>> {
    let (rng, batch) = (&mut Rng::new(0), Batch(scale.of(32)));
    Ok(Workload {
        model: Tiny {
            hidden: Linear::new(rng, device)?,
            out: Linear::new(rng, device)?,
        },
        data: Examples::random((batch, Const), batch, rng, device)?,
        value_and_grad: |model, data| {
            tiny_loss::value_and_grad(model, &data.x.get(), &data.labels.get())
        },
        optimizer: adamw(),
    })
}

#[derive(Module)]
pub struct Wide<D: Device> {
    first: Linear<784, 512, f32, D>,
    hidden: Linear<512, 512, f32, D>,
    out: Linear<512, 10, f32, D>,
}

#[differentiable(wrt(model))]
fn wide_loss<D: Device>(model: &Wide<D>, x: &Inputs<784, D>, labels: &Labels<D>) -> Scalar<f32, D> {
    let hidden = model.first.forward(x).relu();
    let hidden = model.hidden.forward(hidden).relu();
    model.out.forward(hidden).cross_entropy(labels)
}

pub fn wide<D: Device>(
    scale: Scale,
    device: D,
) -> Result<Workload<Wide<D>, Vectors<784, D>, f32, D>> {
    let (rng, batch) = (&mut Rng::new(0), Batch(scale.of(128)));
    Ok(Workload {
        model: Wide {
            first: Linear::new(rng, device)?,
            hidden: Linear::new(rng, device)?,
            out: Linear::new(rng, device)?,
        },
        data: Examples::random((batch, Const), batch, rng, device)?,
        value_and_grad: |model, data| {
            wide_loss::value_and_grad(model, &data.x.get(), &data.labels.get())
        },
        optimizer: adamw(),
    })
}
