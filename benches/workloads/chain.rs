//! `chain`: a long elementwise expression and both its gradients, with no optimizer.

use tapeless::Result;
use tapeless::prelude::*;

use super::{NoData, Scalar, Scale, Workload};

#[derive(Module)]
pub struct Pair<D: Device> {
    x: Param<shape![Dyn], f32, D>,
    y: Param<shape![Dyn], f32, D>,
}

#[differentiable(wrt(pair))]
fn loss<D: Device>(pair: &Pair<D>) -> Scalar<f32, D> {
    let (x, y) = (&pair.x, &pair.y);
    (x.tanh() * y.sigmoid() + 0.1 * x * y).square().mean()
}

pub fn workload<D: Device>(scale: Scale, device: D) -> Result<Workload<Pair<D>, NoData, f32, D>> {
    let (rng, shape) = (&mut Rng::new(0), (Dyn(scale.of(1 << 22)),));
    Ok(Workload {
        model: Pair {
            x: Param::new(Tensor::normal(shape, rng, device)?),
            y: Param::new(Tensor::normal(shape, rng, device)?),
        },
        data: NoData,
        value_and_grad: |pair, _| loss::value_and_grad(pair),
        optimizer: None,
    })
}
