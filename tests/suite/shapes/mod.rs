//! Views and joins: what they share, what they cost, and what they refuse.

mod refusals;
mod views;

use tapeless::prelude::*;
use tapeless::{Pass, Profile};

use crate::support::{Outcome, Scalar, Vector, assert_values, on_each_device, vector};

on_each_device!(
    views_allocate_nothing,
    many_narrows_share_one_gradient,
    a_narrow_leaves_a_shared_gradient_alone,
    a_parameter_made_from_a_view_trains_alone,
    other_dtypes_are_rearranged,
    a_row_of_negative_infinities_has_no_gradient,
    half_types_accumulate_in_f32,
    variance_survives_a_large_mean,
    a_pad_of_infinities_is_no_anomaly,
);

fn allocated(profile: &Profile, pass: Option<Pass>) -> usize {
    let rows = profile.rows().iter().filter(|row| row.pass == pass);
    rows.map(|row| row.allocated_bytes).sum()
}

fn views_allocate_nothing<D: Device>(device: D) -> Outcome {
    let x = Tensor::<shape![2, 3, 8], f32, D>::zeros(Default::default(), device)?;
    let ((), profile) = Profile::record(|| {
        let heads: Tensor<shape![2, 4, 3, Per<Const<8>, Const<4>>], _, _> = x.split_heads(Const);
        let merged: Tensor<shape![2, 3, 8], _, _> = heads.merge_heads();
        let flat: Tensor<shape![2, 24], _, _> = merged.flatten::<1, _>();
        let row = flat.narrow::<0, _>(1, One).squeeze::<0>();
        assert_eq!(row.broadcast_to((Dyn(9), Const::<24>)).strides(), [0, 1]);
        assert_eq!(x.permute::<2, 0, 1>().strides(), [1, 24, 8]);
        assert_eq!(
            (x.unbind::<1>().len(), x.split::<2, _>(Const::<2>).len()),
            (3, 4)
        );
    });
    assert!(
        profile
            .rows()
            .iter()
            .all(|row| row.kernels + row.allocated_bytes == 0),
        "{profile}"
    );
    Ok(())
}

#[differentiable(wrt(x))]
fn sum_of_neighbours<D: Device>(x: &Vector<f32, D>) -> Scalar<f32, D> {
    let mut total = x.narrow::<0, _>(0, Dyn(0)).sum();
    for start in 0..x.element_count() - 1 {
        total += x.narrow::<0, _>(start, Const::<2>).sum();
    }
    total
}

fn many_narrows_share_one_gradient<D: Device>(device: D) -> Outcome {
    const STEPS: usize = 200;
    let x = vector(&[1.0; STEPS], device);
    let (outcome, profile) = Profile::record(|| sum_of_neighbours::value_and_grad(&x));
    let mut expected = [2.0; STEPS];
    (expected[0], expected[STEPS - 1]) = (1.0, 1.0);
    assert_values(&outcome?.1, &expected);
    // A whole gradient for each step would come to `STEPS` times the size of `x`.
    let bytes = allocated(&profile, Some(Pass::Backward));
    assert!((4 * STEPS..16 * STEPS).contains(&bytes), "{profile}");
    Ok(())
}

#[differentiable(wrt(x))]
fn beside_its_first<D: Device>(x: &Vector<f32, D>) -> Vector<f32, D> {
    let first = x.narrow::<0, _>(0, Dyn(1));
    x.concat::<0, Dyn, _>(first)
}

fn a_narrow_leaves_a_shared_gradient_alone<D: Device>(device: D) -> Outcome {
    let (x, upstream) = (
        vector(&[1.0, 2.0], device),
        vector(&[1.0, 10.0, 100.0], device),
    );
    assert_values(&beside_its_first::vjp(&x, &upstream)?.1, &[101.0, 10.0]);
    assert_values(&upstream, &[1.0, 10.0, 100.0]);
    Ok(())
}

#[derive(Module)]
struct Weights<D: Device> {
    values: Param<shape![Dyn], f32, D>,
}

#[differentiable(wrt(weights))]
fn padded_sum<D: Device>(weights: &Weights<D>) -> Scalar<f32, D> {
    weights.values.pad::<0, Dyn>(1, 0, 0.0).cumsum::<0>().sum()
}

fn a_parameter_made_from_a_view_trains_alone<D: Device>(device: D) -> Outcome {
    for (start, expected) in [(0, [-1.0, 1.0]), (1, [0.0, 2.0])] {
        let view = vector(&[1.0, 2.0, 3.0], device).narrow::<0, _>(start, Dyn(2));
        let mut weights = Weights {
            values: Param::new(view),
        };
        let (_, gradients) = padded_sum::value_and_grad(&weights)?;
        Sgd::new(1.0).step(&mut weights, &gradients)?;
        assert_values(&weights.values, &expected);
    }
    Ok(())
}

fn other_dtypes_are_rearranged<D: Device>(device: D) -> Outcome {
    let mask = Tensor::new([[true; 3]; 2], device)?.tril(1);
    assert_eq!(mask.to_vec()?, [true, true, false, true, true, true]);
    let large = vector(&[i64::MAX, -1], device)
        .flip::<0>()
        .pad::<0, Dyn>(1, 0, 7.0);
    assert_eq!(large.to_vec()?, [7, -1, i64::MAX]);
    let labels = Tensor::from_indices(&[4, 0, 2], (Dyn(3),), Dyn(5), device)?;
    let labels = labels
        .flip::<0>()
        .concat::<0, Dyn, _>(labels.narrow::<0, _>(1, Dyn(2)));
    assert_eq!(
        (labels.to_vec()?, labels.bound()),
        (vec![2, 0, 4, 0, 2], Dyn(5))
    );
    Ok(())
}

#[differentiable(wrt(x))]
fn nested_logsumexp<D: Device>(x: &Scalar<f32, D>) -> Scalar<f32, D> {
    let masked = (x + f64::NEG_INFINITY)
        .unsqueeze::<0>()
        .pad::<0, Dyn>(1, 0, f64::NEG_INFINITY);
    [masked.logsumexp(), x.clone()]
        .stack::<0, Dyn>()
        .logsumexp()
}

fn a_row_of_negative_infinities_has_no_gradient<D: Device>(device: D) -> Outcome {
    let (value, gradient) = nested_logsumexp::value_and_grad(&Tensor::ones((), device)?)?;
    assert_eq!((value.item()?, gradient.item()?), (1.0, 1.0));
    assert_values(&vector(&[1000.0f32; 2], device).logsumexp(), &[1000.693147]);
    Ok(())
}

fn half_types_accumulate_in_f32<D: Device>(device: D) -> Outcome {
    let ones = vector(&[f16::ONE; 4096], device);
    assert_values(&ones.cumsum::<0>().narrow::<0, _>(4095, One), &[4096.0]);
    // The squares are past the largest `f16`.
    assert_values(&(&ones * 300).norm(), &[19_200.0]);
    Ok(())
}

fn variance_survives_a_large_mean<D: Device>(device: D) -> Outcome {
    let x = vector(&[1e6f32 - 1.0, 1e6, 1e6 + 1.0], device);
    assert_values(&x.var(1), &[1.0]);
    Ok(())
}

fn a_pad_of_infinities_is_no_anomaly<D: Device>(device: D) -> Outcome {
    let x = vector(&[1.0f32], device);
    tapeless::detect_anomalies(true);
    let padded = x.pad::<0, Dyn>(0, 1, f64::NEG_INFINITY);
    let overflowed = beside_its_first::vjp(&x, &vector(&[f32::MAX; 2], device));
    tapeless::detect_anomalies(false);
    assert_values(&padded, &[1.0, f64::NEG_INFINITY]);
    let error = overflowed.expect_err("the two shares overflow");
    assert_eq!(
        (error.kind(), error.op()),
        (tapeless::ErrorKind::Anomaly, "narrow")
    );
    Ok(())
}

#[differentiable(wrt(x))]
fn with_namesakes(x: &Vector<f32, Cpu>, text: &str) -> Scalar<f32, Cpu> {
    let words = text.split(' ').count();
    let rows = [vec![1, 2], vec![3]];
    x.sum() * (words + rows.concat().len() + rows.iter().flatten().count()) as f64
}

#[test]
fn methods_of_other_types_keep_these_names() -> Outcome {
    let (_, gradient) = with_namesakes::value_and_grad(&vector(&[1.0], Cpu), "a b")?;
    assert_values(&gradient, &[8.0]);
    Ok(())
}
