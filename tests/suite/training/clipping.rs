//! Norms and limits at their edges.

use tapeless::ErrorKind::InvalidArgument;
use tapeless::prelude::*;

use super::{Weights, assert_refused, gradients, values_of, weights};
use crate::support::{Outcome, Scalar, assert_close, gpu, on_each_device, values};

on_each_device!(
    the_norm_covers_any_number_of_parameters,
    half_gradients_have_a_norm_beyond_their_range,
    factors_and_limits_apply_in_order,
    gradients_that_are_not_finite_stay_visible,
    limits_are_checked,
);

/// Each gradient is the parameter's own values.
#[differentiable(wrt(parts))]
#[allow(clippy::ptr_arg)] // a slice is not a module
fn energy<D: Device>(parts: &Vec<Weights<f32, D>>) -> Scalar<f32, D> {
    let mut total = parts[0].square().sum();
    for part in parts.iter().skip(1) {
        total += part.square().sum();
    }
    total / 2.0
}

fn the_norm_covers_any_number_of_parameters<D: Device>(device: D) -> Outcome {
    for count in [1, 7, 8, 16] {
        // The first is empty.
        let part = |length| weights(&vec![length as f64; length], device);
        let mut parts: Vec<_> = (0..count).map(part).collect();
        // The sum of the first cubes is a square.
        let expected = (0..count).sum::<usize>() as f64;
        assert_eq!(energy::value_and_grad(&parts)?.1.norm()?.item()?, expected);
        parts.freeze();
        let (_, mut absent) = energy::value_and_grad(&parts)?;
        assert_eq!(absent.clip_norm(1.0)?.item()?, 0.0);
    }
    Ok(())
}

fn half_gradients_have_a_norm_beyond_their_range<D: Device>(device: D) -> Outcome {
    let weights = weights::<f16, D>(&[0.0; 2], device);
    let mut gradients = gradients(&weights, &[48_000.0, 64_000.0])?;
    let norm = gradients.clip_norm(5.0)?.item()?;
    assert_close(&[norm], &[80_000.0], 1e-7, "norm");
    assert_eq!(values_of(&gradients, &weights), [3.0, 4.0]);
    Ok(())
}

fn factors_and_limits_apply_in_order<D: Device>(device: D) -> Outcome {
    let weights = weights::<f32, D>(&[0.0; 2], device);
    let mut gradients = gradients(&weights, &[3.0, -4.0])?;
    gradients.scale(-4.0)?;
    assert_eq!(gradients.clip_norm(f64::INFINITY)?.item()?, 20.0);
    let unclipped = gradients.clone();
    gradients.clip_norm(10.0)?;
    gradients.scale(0.5)?;
    assert_close(&[gradients.norm()?.item()?], &[5.0], 1e-6, "norm");
    gradients.clip_values(3.5)?;
    assert_close(&values_of(&gradients, &weights), &[-3.0, 3.5], 1e-6, "both");
    assert_eq!(values_of(&unclipped, &weights), [-12.0, 16.0]);
    Ok(())
}

fn gradients_that_are_not_finite_stay_visible<D: Device>(device: D) -> Outcome {
    let (weights, nan) = (weights::<f32, D>(&[0.0; 2], device), f64::NAN);
    for (bad, by_norm, by_value) in [(nan, nan, nan), (f64::INFINITY, 0.0, 2.0)] {
        let [mut first, mut second] = [(); 2].map(|()| gradients(&weights, &[1.0, bad]).unwrap());
        assert_close(&[first.clip_norm(2.0)?.item()?], &[bad], 0.0, "norm");
        assert_close(&values_of(&first, &weights), &[by_norm, nan], 0.0, "norm");
        second.clip_values(2.0)?;
        assert_close(
            &values_of(&second, &weights),
            &[1.0, by_value],
            0.0,
            "value",
        );
    }
    Ok(())
}

fn limits_are_checked<D: Device>(device: D) -> Outcome {
    let weights = weights::<f32, D>(&[0.0], device);
    let mut gradients = gradients(&weights, &[3.0])?;
    for limit in [0.0, -1.0, f64::NAN] {
        let words = format!("limit is {limit}");
        assert_refused(gradients.clip_norm(limit), InvalidArgument, &words);
        assert_refused(gradients.clip_values(limit), InvalidArgument, &words);
    }
    assert_refused(gradients.scale(f64::NAN), InvalidArgument, "factor is NaN");
    assert_eq!(values_of(&gradients, &weights), [3.0]);
    Ok(())
}

#[test]
fn a_model_on_two_devices_is_clipped_as_one() -> Outcome {
    #[differentiable(wrt(model))]
    fn on_gpu(model: &(Weights<f32, Cpu>, Weights<f32, Cuda>)) -> Scalar<f32, Cuda> {
        model.1.sum()
    }
    #[differentiable(wrt(model))]
    fn on_cpu(model: &(Weights<f32, Cpu>, Weights<f32, Cuda>)) -> Scalar<f32, Cpu> {
        model.0.sum()
    }

    let Some(gpu) = gpu() else { return Ok(()) };
    let mut model = (weights(&[0.0], Cpu), weights(&[0.0], gpu));
    let mut accumulator = Accumulator::new();
    accumulator.add(on_cpu::value_and_grad(&model)?.1, 3)?;
    accumulator.add(on_gpu::value_and_grad(&model)?.1, 4)?;
    let mut gradients = accumulator.take_mean()?;
    gradients.clip_norm(0.5)?;
    Sgd::new(1.0).step(&mut model, &gradients)?;
    let found = [values(&model.0), values(&model.1)].concat();
    assert_close(&found, &[-0.3, -0.4], 1e-6, "weights");
    Ok(())
}
