//! `pool`: the largest of five views of each voxel, and its gradient, with no optimizer.

use tapeless::Result;
use tapeless::prelude::*;

use super::{Batch, NoData, Scalar, Scale, Workload};

#[derive(Module)]
pub struct Views<D: Device> {
    x: Param<shape![Batch, 442_368, 5], f32, D>,
}

#[differentiable(wrt(views))]
fn loss<D: Device>(views: &Views<D>) -> Scalar<f32, D> {
    views.x.max_pool1d(Tiles::<5>).sum()
}

pub fn workload<D: Device>(scale: Scale, device: D) -> Result<Workload<Views<D>, NoData, f32, D>> {
    let shape = (Batch(scale.of(128)), Const, Const);
    Ok(Workload {
        model: Views {
            x: Param::new(Tensor::normal(shape, &mut Rng::new(0), device)?),
        },
        data: NoData,
        value_and_grad: |views, _| loss::value_and_grad(views),
        optimizer: None,
    })
}
