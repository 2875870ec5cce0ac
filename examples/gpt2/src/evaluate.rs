//! How well a model predicts a text.

use indicatif::ProgressIterator;
use tapeless::prelude::*;

use crate::Result;
use crate::model::{Gpt2, loss};

/// The mean cross-entropy of every token but the first. The model reads them in windows of its
/// context, which do not overlap.
pub fn mean_loss<E: Float, D: Device>(model: &Gpt2<E, D>, tokens: &[u32]) -> Result<f64> {
    let predicted = predicted_count(tokens)?;
    let (inputs, targets) = (&tokens[..predicted], &tokens[1..]);
    let windows = inputs
        .chunks(model.context())
        .zip(targets.chunks(model.context()));
    let mut total = 0.0;
    for (inputs, targets) in windows.progress() {
        let mean = loss(model, &model.tokens(&[inputs])?, &model.tokens(&[targets])?);
        total += f64::from(mean.item()?) * targets.len() as f64;
    }
    Ok(total / predicted as f64)
}

/// How many of `tokens` follow another. It is an error if none does.
pub fn predicted_count(tokens: &[u32]) -> Result<usize> {
    match tokens.len() {
        count @ ..2 => Err(format!("the text must have at least 2 tokens, but has {count}").into()),
        count => Ok(count - 1),
    }
}
