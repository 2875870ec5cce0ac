//! `cnn`: two convolutions with pooling, and two linear layers.

use tapeless::Result;
use tapeless::prelude::*;

use super::{Batch, Digits, Examples, Scalar, Scale, Workload, adamw};

type Images = shape![Batch, 1, 28, 28];
type Data<D> = Examples<Images, Batch, D>;

#[derive(Module)]
pub struct Cnn<D: Device> {
    first: Conv2d<1, 32, Same<3>, f32, D>,
    second: Conv2d<32, 64, Same<3>, f32, D>,
    hidden: Linear<3136, 128, f32, D>,
    out: Linear<128, 10, f32, D>,
}

#[differentiable(wrt(model))]
fn loss<D: Device>(
    model: &Cnn<D>,
    x: &Tensor<Images, f32, D>,
    labels: &Tensor<shape![Batch], Digits, D>,
) -> Scalar<f32, D> {
    let h = model.first.forward(x).relu().max_pool2d(Tiles::<2>);
    let h = model.second.forward(h).relu().max_pool2d(Tiles::<2>);
    let h = model.hidden.forward(h.flatten::<1, Const<3136>>()).relu();
    model.out.forward(h).cross_entropy(labels)
}

pub fn workload<D: Device>(scale: Scale, device: D) -> Result<Workload<Cnn<D>, Data<D>, f32, D>> {
    let (rng, batch) = (&mut Rng::new(0), Batch(scale.of(64)));
    Ok(Workload {
        model: Cnn {
            first: Conv2d::new(rng, device)?,
            second: Conv2d::new(rng, device)?,
            hidden: Linear::new(rng, device)?,
            out: Linear::new(rng, device)?,
        },
        data: Examples::random((batch, Const, Const, Const), batch, rng, device)?,
        value_and_grad: |model, data| {
            loss::value_and_grad(model, &data.x.get(), &data.labels.get())
        },
        optimizer: adamw(),
    })
}
