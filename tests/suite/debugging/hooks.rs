//! `inspect_gradient` and `map_gradient`.

use std::cell::RefCell;

use tapeless::prelude::*;
use tapeless::{ErrorKind, Pass};

use super::{N, Scalar, Vector, line_marked, vector};
use crate::support::{Outcome, assert_values, on_each_device, values};

/// A gradient's values, sizes and strides.
type Sighting = (Vec<f64>, Vec<usize>, Vec<usize>);

thread_local! {
    static SEEN: RefCell<Vec<Sighting>> = const { RefCell::new(Vec::new()) };
}

fn note<S: Shape, D: Device>(gradient: &Tensor<S, f32, D>) {
    let (sizes, strides) = (gradient.sizes().to_vec(), gradient.strides().to_vec());
    SEEN.with_borrow_mut(|seen| seen.push((values(gradient), sizes, strides)));
}

type Matrix<D> = Tensor<shape![2, 3], f32, D>;

#[differentiable(wrt(x))]
fn watched_twice<D: Device>(x: &Matrix<D>) -> Tensor<shape![3], f32, D> {
    let columns = x.inspect_gradient(note).t();
    columns.inspect_gradient(note).sum_axis::<1>()
}

fn a_hook_sees_the_gradient_in_its_real_layout<D: Device>(device: D) -> Outcome {
    let x = Tensor::new([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], device)?;
    let (value, gradient) = watched_twice::vjp(&x, &Tensor::new([1.0, 2.0, 3.0], device)?)?;
    assert_values(&value, &[5.0, 7.0, 9.0]);
    assert_values(&gradient, &[1.0, 2.0, 3.0, 1.0, 2.0, 3.0]);
    let of_columns = (vec![1.0, 1.0, 2.0, 2.0, 3.0, 3.0], vec![3, 2], vec![1, 0]);
    let of_x = (values(&gradient), vec![2, 3], vec![0, 1]);
    assert_eq!(SEEN.take(), [of_columns, of_x]);
    assert_eq!((x.strides(), x.t().strides()), (&[3, 1][..], &[1, 3][..]));
    Ok(())
}

#[differentiable(wrt(x))]
fn shared<D: Device>(x: &Vector<f32, D>) -> Vector<f32, D> {
    let h = (2.0 * x).inspect_gradient(note);
    h.sum() + &h * &h
}

fn a_hook_is_called_once_with_the_sum_over_all_uses<D: Device>(device: D) -> Outcome {
    let (x, upstream) = (vector(&[1.0, 2.0], device)?, vector(&[1.0, 10.0], device)?);
    assert_values(&shared::vjp(&x, &upstream)?.1, &[30.0, 182.0]);
    assert_eq!(SEEN.take(), [(vec![15.0, 91.0], vec![2], vec![1])]);
    Ok(())
}

#[differentiable(wrt(x))]
fn reversed<D: Device>(x: &Vector<f32, D>, scale: f64) -> Vector<f32, D> {
    x.map_gradient(move |gradient| gradient * -scale).square() + x
}

fn a_hook_replaces_only_the_gradient_that_passes_through_it<D: Device>(device: D) -> Outcome {
    let (x, upstream) = (vector(&[1.0, 2.0], device)?, vector(&[1.0, 10.0], device)?);
    let (value, gradient) = reversed::vjp(&x, 3.0, &upstream)?;
    assert_values(&value, &[2.0, 6.0]);
    assert_values(&gradient, &[-5.0, -110.0]);
    Ok(())
}

#[differentiable(wrt(x))]
fn doubled<D: Device>(x: &Vector<f32, D>, turns: usize) -> Scalar<f32, D> {
    let mut h = x.clone();
    for _ in 1..=turns {
        h = 2.0 * h.inspect_gradient(note);
    }
    h.sum()
}

fn a_hook_in_a_loop_is_called_for_each_turn<D: Device>(device: D) -> Outcome {
    let _ = doubled::value_and_grad(&vector(&[1.0], device)?, 3)?;
    let seen: Vec<_> = SEEN.take().into_iter().flat_map(|it| it.0).collect();
    assert_eq!(seen, [2.0, 4.0, 8.0]);
    Ok(())
}

fn too_long<D: Device>(gradient: Vector<f32, D>) -> Vector<f32, D> {
    Tensor::zeros((N(gradient.element_count() + 1),), gradient.device()).unwrap()
}

#[differentiable(wrt(x))]
fn resized<D: Device>(x: &Vector<f32, D>) -> Scalar<f32, D> {
    x.map_gradient(too_long).sum() // resizes
}

fn a_replacement_of_other_sizes_is_an_error<D: Device>(device: D) -> Outcome {
    let error = resized::value_and_grad(&vector(&[1.0, 2.0], device)?).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::SizeMismatch);
    assert_eq!(
        (error.op(), error.pass()),
        ("map_gradient", Some(Pass::Backward))
    );
    let line = line_marked(include_str!("hooks.rs"), "resizes");
    assert_eq!(error.location().line(), line);
    assert!(error.to_string().ends_with("sizes [2], but returned [3]"));
    Ok(())
}

#[differentiable(wrt(weight))]
fn weighted<D: Device>(weight: &Param<shape![N], f32, D>, x: &Vector<f32, D>) -> Scalar<f32, D> {
    let _unused = weight.inspect_gradient(note);
    (weight.inspect_gradient(note) * x.map_gradient(too_long)).sum()
}

fn a_hook_is_not_called_without_a_gradient<D: Device>(device: D) -> Outcome {
    let mut weight = Param::new(vector(&[1.0, 2.0], device)?);
    let x = vector(&[3.0, 4.0], device)?;
    let (_, gradients) = weighted::value_and_grad(&weight, &x)?;
    assert_values(&gradients.get(&weight)?.unwrap(), &[3.0, 4.0]);
    assert_eq!(SEEN.take(), [(vec![3.0, 4.0], vec![2], vec![1])]);

    assert_values(&weighted(&weight, &x), &[11.0]);
    assert_values(
        &x.inspect_gradient(note).map_gradient(too_long),
        &[3.0, 4.0],
    );
    weight.freeze();
    assert_values(&weighted::value_and_grad(&weight, &x)?.0, &[11.0]);
    assert_eq!(SEEN.take(), []);
    Ok(())
}

on_each_device!(
    a_hook_sees_the_gradient_in_its_real_layout,
    a_hook_is_called_once_with_the_sum_over_all_uses,
    a_hook_replaces_only_the_gradient_that_passes_through_it,
    a_hook_in_a_loop_is_called_for_each_turn,
    a_replacement_of_other_sizes_is_an_error,
    a_hook_is_not_called_without_a_gradient,
);
