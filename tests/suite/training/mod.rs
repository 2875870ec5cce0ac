//! Optimizers, and the rest of a training recipe.

mod accumulation;
mod averaging;
mod clipping;
mod initial_values;
mod loss_scaling;
mod recipes;
mod settings;
mod summary;

use tapeless::prelude::*;
use tapeless::{ErrorKind, Gradients, Result};

use crate::pytorch::Recording;
use crate::support::{Precision, Scalar, Vector, values, vector};

const PYTORCH: Recording = Recording(include_str!("../pytorch/optimizers.txt"));

pub type Weights<E, D> = Param<shape![Dyn], E, D>;

pub fn weights<E: Precision, D: Device>(values: &[f64], device: D) -> Weights<E, D> {
    Param::new(rounded(values, device))
}

pub fn rounded<E: Precision, D: Device>(values: &[f64], device: D) -> Vector<E, D> {
    let elements: Vec<_> = values.iter().map(|&value| E::nearest(value)).collect();
    vector(&elements, device)
}

#[differentiable(wrt(weights))]
fn sloped<E: Float, D: Device>(weights: &Weights<E, D>, slopes: &Vector<E, D>) -> Scalar<E, D> {
    (slopes * weights).sum()
}

/// Gradients of `weights` with these values.
pub fn gradients<E: Precision, D: Device>(
    weights: &Weights<E, D>,
    slopes: &[f64],
) -> Result<Gradients<Weights<E, D>>> {
    Ok(sloped::value_and_grad(weights, &rounded(slopes, weights.device()))?.1)
}

fn values_of<E: Float, D: Device>(
    gradients: &Gradients<Weights<E, D>>,
    weights: &Weights<E, D>,
) -> Vec<f64> {
    values(&gradients.get(weights).unwrap().unwrap())
}

/// Fails unless `outcome` is such an error, reported at a line of these tests.
#[track_caller]
pub fn assert_refused<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else {
        panic!("no error, where one should say `{words}`");
    };
    assert!(error.to_string().contains(words), "no `{words}`: {error}");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.location().file().starts_with("tests"), "{error}");
}
