//! Loss scaling for `f16`.

use tapeless::ErrorKind::{Anomaly, InvalidArgument};
use tapeless::prelude::*;

use super::{PYTORCH, Weights, assert_refused, gradients, rounded, sloped, values_of, weights};
use crate::support::{Outcome, Scalar, on_each_device, values};

on_each_device!(
    the_scale_follows_pytorch,
    a_gradient_below_the_range_of_f16_moves_its_weight,
    one_overflowing_micro_batch_skips_the_whole_step,
    gradients_that_no_scale_can_save_are_an_error,
);

fn the_scale_follows_pytorch<D: Device>(device: D) -> Outcome {
    let mut scale = LossScale::new().starting_at(1024.0).growth_interval(3);
    let (mut weights, mut sgd) = (weights::<f16, D>(&[0.0], device), Sgd::new(1.0));
    let mut scales = Vec::new();
    for overflows in PYTORCH.numbers("scaler.overflows") {
        // 1,000 times any of these scales is past the range of `f16`.
        let slope = rounded(&[if overflows == 1.0 { 1000.0 } else { 1.0 }], device);
        let (_, mut gradients) = sloped::vjp(&weights, &slope, &scale.cotangent(device)?)?;
        if scale.unscale(&mut gradients)? {
            sgd.step(&mut weights, &gradients)?;
        }
        scales.push(scale.value());
    }
    assert_eq!(scales, PYTORCH.numbers("scaler.scales"));
    assert_eq!(values(&weights), PYTORCH.numbers("scaler.weight"));
    Ok(())
}

fn a_gradient_below_the_range_of_f16_moves_its_weight<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(weights))]
    fn faint<D: Device>(weights: &Weights<f16, D>) -> Scalar<f16, D> {
        weights.sum() * 0.5f64.powi(30)
    }

    let (mut weights, mut scale) = (weights(&[0.0], device), LossScale::new());
    assert_eq!(
        values_of(&faint::value_and_grad(&weights)?.1, &weights),
        [0.0]
    );
    let (_, mut gradients) = faint::vjp(&weights, &scale.cotangent(device)?)?;
    assert!(scale.unscale(&mut gradients)?);
    assert_eq!(gradients.clip_norm(1.0)?.item()?, 0.5f64.powi(30));
    Sgd::new(2f64.powi(30)).step(&mut weights, &gradients)?;
    assert_eq!(values(&weights), [-1.0]);
    Ok(())
}

fn one_overflowing_micro_batch_skips_the_whole_step<D: Device>(device: D) -> Outcome {
    let mut scale = LossScale::new().starting_at(1024.0);
    let (weights, mut accumulator) = (weights::<f16, D>(&[0.0], device), Accumulator::new());
    let mut step = |slopes: [f64; 2]| -> tapeless::Result<_> {
        for slope in slopes {
            let (slope, cotangent) = (rounded(&[slope], device), scale.cotangent(device)?);
            accumulator.add(sloped::vjp(&weights, &slope, &cotangent)?.1, 1)?;
        }
        let mut mean = accumulator.take_mean()?;
        let finite = scale.unscale(&mut mean)?;
        Ok((finite.then(|| values_of(&mean, &weights)[0]), scale.value()))
    };
    assert_eq!(step([1.0, 3.0])?, (Some(2.0), 1024.0));
    assert_eq!(step([1.0, 100.0])?, (None, 512.0));
    assert_eq!(step([1.0, 100.0])?, (Some(50.5), 512.0));
    Ok(())
}

fn gradients_that_no_scale_can_save_are_an_error<D: Device>(device: D) -> Outcome {
    let mut gradients = gradients(&weights::<f16, D>(&[0.0], device), &[f64::NAN])?;
    let mut scale = LossScale::new();
    for _ in 0..15 {
        assert!(!scale.unscale(&mut gradients)?);
    }
    assert_refused(scale.unscale(&mut gradients), Anomaly, "at a scale of 1");
    for start in [0.0, 0.5, 1000.0, -2.0, f64::NAN, f64::INFINITY] {
        let outcome = LossScale::new()
            .starting_at(start)
            .cotangent::<f16, D>(device);
        assert_refused(outcome, InvalidArgument, &format!("scale is {start},"));
    }
    Ok(())
}
