//! `PRelu`, on rows and on images.

use tapeless::prelude::*;
use tapeless::{ErrorKind, PReluOf};

use super::Recording;
use crate::support::{Outcome, Precision, on_each_device, values};

const RECORDING: Recording = Recording(include_str!("prelu.txt"));

on_each_device!(values_and_gradients, empty_and_unfit_inputs);

#[differentiable(wrt(x, layer))]
fn prelu<S: HasChannels<Dyn>, E: Float, D: Device>(
    x: &Tensor<S, E, D>,
    layer: &PReluOf<Dyn, E, D>,
) -> Tensor<S, E, D> {
    layer.forward(x)
}

fn check<E: Precision, S: HasChannels<Dyn>, D: Device>(name: &str, shape: S, device: D) -> Outcome {
    let mut layer = PReluOf::<_, E, _>::with_dims(Dyn(3), device)?;
    assert_eq!(values(&layer.weight), RECORDING.numbers("initial"));
    let weight = RECORDING.tensor(&format!("{name}.weight"), (Dyn(3),), device)?;
    layer.weight.set(weight)?;

    let tensor = |part| RECORDING.tensor(&format!("{name}.{part}"), shape, device);
    let (result, (of_x, gradients)) = prelu::vjp(&tensor("x")?, &layer, &tensor("upstream")?)?;
    let of_weight = gradients.get(&layer.weight)?.unwrap();
    let found = [values(&result), values(&of_x), values(&of_weight)];
    RECORDING.assert_accurate::<E>(name, &found, 4.0);
    Ok(())
}

fn values_and_gradients<D: Device>(device: D) -> Outcome {
    let images = (Dyn(2), Dyn(3), Dyn(3), Dyn(5));
    check::<f32, _, _>("rows", (Dyn(4), Dyn(3)), device)?;
    check::<f32, _, _>("images", images, device)?;
    check::<bf16, _, _>("images", images, device)
}

fn empty_and_unfit_inputs<D: Device>(device: D) -> Outcome {
    let layer = PReluOf::<_, f32, _>::with_dims(Dyn(3), device)?;
    let empty = Tensor::ones((Dyn(0), Dyn(3)), device)?;
    let (_, (_, gradients)) = prelu::vjp(&empty, &layer, &empty)?;
    assert_eq!(values(&gradients.get(&layer.weight)?.unwrap()), [0.0; 3]);

    let one_channel = Tensor::ones((Dyn(3), Dyn(1)), device)?;
    let error = prelu::vjp(&one_channel, &layer, &one_channel).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::SizeMismatch);
    assert!(error.to_string().contains(file!()), "{error}");
    Ok(())
}
