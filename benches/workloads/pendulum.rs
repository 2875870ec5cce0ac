//! `pendulum`: the example's step. It is on scalars, so its time is the overhead of each op.

#[path = "../../examples/pendulum/model.rs"]
mod model;

use tapeless::Result;
use tapeless::prelude::*;

use self::model::{Pendulum, misfit};
use super::{Scalar, Scale, Workload, adamw};

#[derive(Module)]
pub struct Swing<D: Device> {
    release: Buffer<shape![], f64, D>,
    observed: Buffer<shape![Dyn], f64, D>,
    /// The same angles, as the example takes them.
    #[module(skip)]
    angles: Vec<Scalar<f64, D>>,
}

pub fn workload<D: Device>(_: Scale, device: D) -> Result<Workload<Pendulum<D>, Swing<D>, f64, D>> {
    let release = Tensor::full((), 1.2, device)?;
    let angles = Pendulum::new([6.54, 0.3], device)?.swing(&release);
    let observed: Vec<_> = angles.iter().map(Tensor::item).collect::<Result<_>>()?;
    Ok(Workload {
        model: Pendulum::new([5.0, 0.8], device)?,
        data: Swing {
            release: Buffer::new(release),
            observed: Buffer::new(Tensor::from_slice(&observed, (Dyn(angles.len()),), device)?),
            angles,
        },
        value_and_grad: |model, swing| {
            misfit::value_and_grad(model, &swing.release.get(), &swing.angles)
        },
        optimizer: adamw(),
    })
}
