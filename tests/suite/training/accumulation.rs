//! Micro-batches.

use tapeless::ErrorKind::{ForeignGradients, InvalidArgument};
use tapeless::prelude::*;

use super::{Weights, assert_refused, gradients, values_of, weights};
use crate::support::{Outcome, Scalar, Vector, alone, on_each_device, values, vector};

on_each_device!(
    unequal_micro_batches_count_by_their_sizes,
    an_empty_micro_batch_counts_for_nothing,
    half_gradients_add_up_in_f32,
    a_parameter_may_be_used_by_only_some_micro_batches,
    micro_batches_may_be_clipped_one_by_one,
    a_refused_micro_batch_leaves_the_sum,
    a_clone_adds_up_by_itself,
    memory_does_not_grow_with_the_steps,
);

#[differentiable(wrt(gains))]
fn mean<D: Device>(
    gains: &[Weights<f32, D>; 2],
    used: usize,
    x: &Vector<f32, D>,
) -> Scalar<f32, D> {
    (x * gains[used].sum()).mean()
}

/// The gradient of each gain, from micro-batches that each use one of them.
fn accumulated<D: Device>(
    micro_batches: &[(usize, &[f32])],
    device: D,
) -> tapeless::Result<[Option<f64>; 2]> {
    let gains = [(); 2].map(|()| weights(&[1.0], device));
    let mut accumulator = Accumulator::new();
    for &(used, x) in micro_batches {
        let (_, gradients) = mean::value_and_grad(&gains, used, &vector(x, device))?;
        accumulator.add(gradients, x.len())?;
    }
    let gradients = accumulator.take_mean()?;
    assert!(accumulator.is_empty());
    Ok(gains.map(|gain| gradients.get(&gain).unwrap().map(|it| values(&it)[0])))
}

fn unequal_micro_batches_count_by_their_sizes<D: Device>(device: D) -> Outcome {
    let (short, long) = ((0, &[4.0][..]), (0, &[0.0; 3][..]));
    assert_eq!(accumulated(&[short, long], device)?, [Some(1.0), None]);
    assert_eq!(accumulated(&[long, short], device)?, [Some(1.0), None]);
    Ok(())
}

fn an_empty_micro_batch_counts_for_nothing<D: Device>(device: D) -> Outcome {
    let (empty, full) = ((0, &[][..]), (0, &[3.0][..]));
    assert_eq!(accumulated(&[empty, full], device)?, [Some(3.0), None]);
    assert_eq!(accumulated(&[full, empty], device)?, [Some(3.0), None]);
    assert_eq!(accumulated(&[empty], device)?, [None, None]);
    Ok(())
}

fn a_parameter_may_be_used_by_only_some_micro_batches<D: Device>(device: D) -> Outcome {
    let found = accumulated(&[(0, &[1.0, 7.0]), (1, &[2.0, 10.0])], device)?;
    assert_eq!(found, [Some(2.0), Some(3.0)]);
    Ok(())
}

/// In `bf16`, 256 + 1 is 256. In `f16`, 60,000 + 60,000 is infinite.
fn half_gradients_add_up_in_f32<D: Device>(device: D) -> Outcome {
    let (coarse, mut accumulator) = (weights::<bf16, D>(&[0.0], device), Accumulator::new());
    for slope in [256.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0] {
        accumulator.add(gradients(&coarse, &[slope])?, 1)?;
    }
    assert_eq!(values_of(&accumulator.take_mean()?, &coarse), [33.0]);

    let (narrow, mut accumulator) = (weights::<f16, D>(&[0.0], device), Accumulator::new());
    accumulator.add(gradients(&narrow, &[60_000.0])?, 100)?;
    accumulator.add(gradients(&narrow, &[60_000.0])?, 300)?;
    let mean = accumulator.take_mean()?;
    assert_eq!(values_of(&mean, &narrow), [60_000.0]);
    let mut narrow = narrow;
    Sgd::new(0.5).step(&mut narrow, &mean)?;
    assert_eq!(values(&narrow), [-30_000.0]);
    Ok(())
}

fn micro_batches_may_be_clipped_one_by_one<D: Device>(device: D) -> Outcome {
    let (weights, mut accumulator) = (weights::<f32, D>(&[0.0], device), Accumulator::new());
    for (slope, count) in [(1000.0, 1), (0.5, 2), (-2000.0, 5)] {
        let mut gradients = gradients(&weights, &[slope])?;
        gradients.clip_norm(1.0)?;
        accumulator.add(gradients, count)?;
    }
    assert_eq!(values_of(&accumulator.take_mean()?, &weights), [-0.375]);
    Ok(())
}

fn a_refused_micro_batch_leaves_the_sum<D: Device>(device: D) -> Outcome {
    let (own, mut accumulator) = (weights::<f32, D>(&[0.0], device), Accumulator::new());
    assert_refused(accumulator.take_mean(), InvalidArgument, "no gradients");
    let kept = gradients(&own, &[2.0])?;
    accumulator.add(kept.clone(), 1)?;
    let foreign = gradients(&own.clone(), &[9.0])?;
    assert_refused(accumulator.add(foreign, 1), ForeignGradients, "another");
    for count in [-1.0, f64::NAN, f64::INFINITY] {
        let outcome = accumulator.add(kept.clone(), count);
        assert_refused(outcome, InvalidArgument, &format!("count is {count}"));
    }
    accumulator.add(gradients(&own, &[4.0])?, 1)?;
    assert_eq!(values_of(&accumulator.take_mean()?, &own), [3.0]);
    assert_eq!(values_of(&kept, &own), [2.0], "a clone keeps its values");
    Ok(())
}

fn memory_does_not_grow_with_the_steps<D: Device>(device: D) -> Outcome {
    alone(|| {
        let mut weights = weights::<f16, D>(&[1.0, 2.0], device);
        let (mut optimizer, mut ema) = (AdamW::new(1e-3), Ema::new(&weights, 0.9));
        let (mut accumulator, mut scale) = (Accumulator::new(), LossScale::new());
        let mut live_after = |steps| -> tapeless::Result<usize> {
            for _ in 0..steps {
                accumulator.add(gradients(&weights, &[1.0, 2.0])?, 1)?;
                accumulator.add(gradients(&weights, &[3.0, 4.0])?, 2)?;
                let mut mean = accumulator.take_mean()?;
                assert!(scale.unscale(&mut mean)?);
                mean.clip_norm(1.0)?;
                assert!(optimizer.step(&mut weights.clone(), &mean).is_err());
                optimizer.step(&mut weights, &mean)?;
                ema.update(&weights)?;
            }
            Ok(device.memory().live_bytes)
        };
        assert_eq!(live_after(3)?, live_after(50)?);
        Ok(())
    })
}

fn a_clone_adds_up_by_itself<D: Device>(device: D) -> Outcome {
    let gains = [(); 2].map(|()| weights(&[1.0], device));
    let gradients_at = |x| mean::value_and_grad(&gains, 0, &vector(&[x], device)).map(|it| it.1);
    let mut first = Accumulator::new();
    first.add(gradients_at(2.0)?, 1)?;
    let mut second = first.clone();
    second.add(gradients_at(6.0)?, 1)?;
    for (mut accumulator, expected) in [(first, 2.0), (second, 4.0)] {
        let gradient = accumulator.take_mean()?.get(&gains[0])?.unwrap();
        assert_eq!(values(&gradient), [expected]);
    }
    Ok(())
}
