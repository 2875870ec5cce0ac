//! Losses, norms, dropout, attention and rotary embeddings.

use tapeless::prelude::*;

use super::{COLUMNS, Matrix, ROWS, SHAPE, assert_ends_in, corner, last_of, ones};
use crate::support::{Outcome, Scalar, assert_close, assert_values, values, vector};

on_demand!(
    nll_reaches_every_row,
    a_pointwise_loss,
    dropout_reaches_every_row,
    layer_norm,
    batch_norm,
    batch_norm_of_images,
    attention_with_many_keys,
    attention_with_many_queries,
    attention_with_many_scores,
    rotary,
);

type Heads<D> = Tensor<(Dyn, Dyn, Dyn, Dyn), f16, D>;

fn heads(sizes: [usize; 4]) -> (Dyn, Dyn, Dyn, Dyn) {
    sizes.map(Dyn).into()
}

#[differentiable(wrt(x))]
fn summed_nll<D: Device>(x: &Matrix<D>, labels: &Tensor<(Dyn,), Index<Dyn>, D>) -> Scalar<f16, D> {
    x.nll_each(labels).sum()
}

fn nll_reaches_every_row<D: Device>(device: D) -> Outcome {
    let labels = Tensor::from_indices(&vec![0; ROWS], (Dyn(ROWS),), Dyn(COLUMNS), device)?;
    let (_, gradient) = summed_nll::value_and_grad(&Tensor::zeros(SHAPE, device)?, &labels)?;
    assert_values(&gradient.narrow::<1, _>(0, One), &vec![-1.0; ROWS]);
    assert_values(&gradient.sum_axis::<1>(), &vec![-1.0; ROWS]);
    Ok(())
}

fn a_pointwise_loss<D: Device>(device: D) -> Outcome {
    let x = corner(SHAPE, device) * 3 + 1;
    assert_ends_in(&x.huber_each(ones(device)?, 1.0), &[2.5]);
    Ok(())
}

fn dropout_reaches_every_row<D: Device>(device: D) -> Outcome {
    let kept = ones(device)?.dropout(0.5, &mut Rng::new(0));
    // A row's mean has a standard deviation of 0.0055.
    let means = values(&kept.mean_axis::<1>());
    assert_close(&means, &vec![1.0; ROWS], 0.05, "each row's mean");
    let [first, last] = [0, ROWS - 1].map(|row| values(&kept.narrow::<0, _>(row, One)));
    assert!(first != last);
    Ok(())
}

#[differentiable(wrt(layer, x))]
fn by_row<D: Device>(layer: &LayerNormOf<Dyn, f16, D>, x: &Matrix<D>) -> Matrix<D> {
    layer.forward(x)
}

/// Rows are independent, and the upstream gradient is zero in all but the last.
fn layer_norm<D: Device>(device: D) -> Outcome {
    let layer = LayerNormOf::with_dims(Dyn(COLUMNS), device)?;
    let run = |shape| -> tapeless::Result<_> {
        let x = corner(shape, device);
        let (y, (of_layer, of_x)) = by_row::vjp(&layer, &x, &x)?;
        let weight = layer.weight.as_ref().expect("it is affine");
        Ok((y, of_x, of_layer.get(weight)?.expect("it is used")))
    };
    let (alone, among_all) = (run((Dyn(1), Dyn(COLUMNS)))?, run(SHAPE)?);
    assert_ends_in(&among_all.0, &values(&alone.0));
    assert_ends_in(&among_all.1, &values(&alone.1));
    assert_values(&among_all.2, &values(&alone.2));
    assert!(values(&alone.1)[COLUMNS - 1] > 1.0);
    Ok(())
}

#[differentiable(wrt(x))]
fn by_column<D: Device>(layer: &BatchNormOf<Dyn, f16, D>, x: &Matrix<D>) -> Matrix<D> {
    layer.forward(x)
}

/// Only the last channel varies.
fn batch_norm<D: Device>(device: D) -> Outcome {
    let (layer, x) = (
        BatchNormOf::with_dims(Dyn(COLUMNS), device)?,
        corner(SHAPE, device),
    );
    let (y, gradient) = by_column::vjp(&layer, &x, &x)?;
    let mean = 1.0 / ROWS as f64;
    let scale = (mean * (1.0 - mean) + layer.eps).sqrt().recip();
    let slope = layer.eps * scale.powi(3);
    for (found, factor) in [(y, scale), (gradient, slope)] {
        let expected: Vec<_> = last_of(ROWS).iter().map(|x| (x - mean) * factor).collect();
        let last = values(&found.narrow::<1, _>(COLUMNS - 1, One));
        assert_close(&last, &expected, 1e-3, "the last channel");
        assert_ends_in(&found.max_axis::<0>(), &last[ROWS - 1..]);
    }
    Ok(())
}

/// The statistics of channels that have many positions. Only the last varies.
fn batch_norm_of_images<D: Device>(device: D) -> Outcome {
    let layer = BatchNormOf::with_dims(Dyn(ROWS), device)?;
    let y = layer.forward(&corner((Dyn(1), Dyn(ROWS), Dyn(COLUMNS)), device));
    let mean = 1.0 / COLUMNS as f64;
    let peak = (1.0 - mean) / (mean * (1.0 - mean) + layer.eps).sqrt();
    let expected: Vec<_> = last_of(ROWS).iter().map(|last| last * peak).collect();
    assert_close(&values(&y.max_axis::<2>()), &expected, 1e-3, "each peak");
    Ok(())
}

#[differentiable(wrt(queries, keys))]
fn attend<D: Device>(queries: &Heads<D>, keys: &Heads<D>, values: &Heads<D>) -> Heads<D> {
    queries.attention(keys, values)
}

/// The queries are zero, so each of 512 keys has an equal share. Only the last has a value.
fn attention_with_many_keys<D: Device>(device: D) -> Outcome {
    let queries = Heads::zeros(heads([ROWS, 1, 1, 64]), device)?;
    let keys = corner(heads([ROWS, 1, 512, 64]), device);
    let values = corner(heads([ROWS, 1, 512, 1]), device) * 512;
    let upstream = Heads::full(heads([ROWS, 1, 1, 1]), 8, device)?;
    let (y, (of_queries, of_keys)) = attend::vjp(&queries, &keys, &values, &upstream)?;
    assert_ends_in(&y, &[1.0]);
    assert_ends_in(&of_queries, &[511.0 / 512.0]);
    assert_ends_in(&of_keys, &[0.0]);
    Ok(())
}

/// The keys are zero, so the two have equal shares. Only the last query has an upstream gradient.
fn attention_with_many_queries<D: Device>(device: D) -> Outcome {
    let queries = corner(heads([ROWS, 1, 512, 64]), device);
    let keys = Heads::zeros(heads([ROWS, 1, 2, 64]), device)?;
    let values = corner(heads([ROWS, 1, 2, 1]), device) * 2;
    let upstream = corner(heads([ROWS, 1, 512, 1]), device) * 16;
    let (y, (of_queries, of_keys)) = attend::vjp(&queries, &keys, &values, &upstream)?;
    assert_ends_in(&y, &[1.0; 512]);
    assert_ends_in(&of_queries, &[0.0]);
    assert_ends_in(&of_keys, &[&[-1.0][..], &last_of(64)].concat());
    Ok(())
}

/// Only the last query sees a key.
fn attention_with_many_scores<D: Device>(device: D) -> Outcome {
    let mask = vector(&[true], device).pad::<0, Dyn>(ROWS * COLUMNS - 1, 0, 0.0);
    let queries = Heads::ones(heads([1, 1, ROWS, 1]), device)?;
    let keys = corner(heads([1, 1, COLUMNS, 1]), device);
    let y = queries.masked_attention(&keys, &keys, mask.reshape(SHAPE), false);
    assert_ends_in(&y, &[1.0]);
    Ok(())
}

fn rotary<D: Device>(device: D) -> Outcome {
    let turned = |batch| corner(heads([batch, 1, 512, 64]), device).rotary(10_000, 1e4);
    let alone = values(&turned(1));
    assert!(alone[COLUMNS - 33] < -0.9);
    assert_ends_in(&turned(ROWS), &alone);
    Ok(())
}
