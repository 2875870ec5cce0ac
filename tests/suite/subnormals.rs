//! Where training would make subnormal numbers in bulk, the CPU gives 0, and keeps all larger ones.

use tapeless::optim::Rule;
use tapeless::prelude::*;

use crate::support::{Outcome, Scalar, Vector, values, vector};

type Pairs<E> = Tensor<shape![Dyn, 2], E, Cpu>;
type Labels = Vector<Index<Const<2>>, Cpu>;
type Heads<E> = Tensor<shape![Dyn, 1, Dyn, 1], E, Cpu>;

/// By how much the first of two scores leads, from a tie to past the last subnormal `f64`.
const GAPS: usize = 760;

fn scores<E: Float>() -> Vector<E, Cpu> {
    let pairs = (0..GAPS).flat_map(|gap| [0.0, -(gap as f64)]);
    vector(&pairs.collect::<Vec<_>>(), Cpu).cast()
}

/// Asserts that the second of each pair is its probability, or 0 if it trails by over `widest`.
#[track_caller]
fn assert_probabilities(pairs: &[f64], widest: usize) {
    assert_eq!(pairs.len(), 2 * GAPS);
    for (gap, pair) in pairs.chunks(2).enumerate() {
        let exact = 1.0 / (1.0 + (gap as f64).exp());
        let expected = if gap > widest { 0.0 } else { exact };
        let found = pair[1];
        assert!(
            (found - expected).abs() <= 1e-5 * expected,
            "{found:e} at {gap}"
        );
    }
}

#[differentiable(wrt(logits))]
fn mean<E: Float>(logits: &Pairs<E>, labels: &Labels) -> Scalar<E, Cpu> {
    logits.cross_entropy(labels) * GAPS as f64
}

#[differentiable(wrt(logits))]
fn terms<E: Float>(logits: &Pairs<E>, labels: &Labels) -> Scalar<E, Cpu> {
    logits.cross_entropy_each(labels).sum()
}

#[differentiable(wrt(logits))]
fn composed<E: Float>(logits: &Pairs<E>, labels: &Labels) -> Scalar<E, Cpu> {
    logits.log_softmax::<1>().nll_each(labels).sum()
}

fn losses<E: Float>(widest: usize) -> Outcome {
    let logits = scores::<E>().reshape((Dyn(GAPS), Const));
    let labels = Tensor::from_indices(&[0; GAPS], (Dyn(GAPS),), Const, Cpu)?;
    for loss in [
        mean::value_and_grad,
        terms::value_and_grad,
        composed::value_and_grad,
    ] {
        assert_probabilities(&values(&loss(&logits, &labels)?.1), widest);
    }
    Ok(())
}

#[test]
fn a_loss_has_no_gradient_for_a_negligible_probability() -> Outcome {
    losses::<f32>(69)?;
    losses::<f64>(690)
}

#[differentiable(wrt(values))]
fn attended<E: Float>(queries: &Heads<E>, keys: &Heads<E>, values: &Heads<E>) -> Scalar<E, Cpu> {
    queries.attention(keys, values).sum()
}

/// With the identity as its values, attention gives its weights. So does their gradient.
fn attention<E: Float>(widest: usize) -> Outcome {
    let keys: Heads<E> = scores().reshape((Dyn(GAPS), Const, Dyn(2), Const));
    let queries = Heads::ones((Dyn(GAPS), Const, Dyn(1), Const), Cpu)?;
    let identity = vector(&[1.0, 0.0, 0.0, 1.0].repeat(GAPS), Cpu).cast::<E>();
    let identity = identity.reshape((Dyn(GAPS), Const::<1>, Dyn(2), Const::<2>));
    assert_probabilities(&values(&queries.attention(&keys, identity)), widest);
    let (_, gradient) = attended::value_and_grad(&queries, &keys, &keys.ones_like())?;
    assert_probabilities(&values(&gradient), widest);
    Ok(())
}

#[test]
fn attention_gives_no_weight_to_a_negligible_key() -> Outcome {
    attention::<f32>(69)?;
    attention::<f64>(690)
}

#[test]
fn softmax_keeps_its_subnormal_results() {
    let probabilities = vector(&[0.0_f32, -95.0], Cpu).softmax::<0>();
    assert!((values(&probabilities)[1] / (-95.0_f64).exp() - 1.0).abs() < 1e-3);
}

#[differentiable(wrt(weights))]
fn unaffected(weights: &Param<shape![Dyn], f32, Cpu>) -> Scalar<f32, Cpu> {
    (weights * 0.0).sum()
}

/// What becomes of weights whose gradient is zero, as that of a pixel that is always black is.
fn after_training(mut optimizer: Optimizer<impl Rule>, start: f32) -> tapeless::Result<f32> {
    let mut weights = Param::new(vector(&[start], Cpu));
    for step in 0..3000 {
        let (_, gradients) = unaffected::value_and_grad(&weights)?;
        optimizer.step(&mut weights, &gradients)?;
        assert!(!weights.to_vec()?[0].is_subnormal(), "at step {step}");
    }
    weights.sum().item()
}

#[test]
fn decay_takes_an_unused_weight_to_zero() -> Outcome {
    assert_eq!(
        after_training(Adam::new(1e-3).weight_decay(1e-4), 0.05)?,
        0.0
    );
    assert_eq!(
        after_training(AdamW::new(0.1).weight_decay(0.5), 0.05)?,
        0.0
    );
    assert_eq!(after_training(Sgd::new(0.1).weight_decay(0.5), 0.05)?, 0.0);
    assert_eq!(
        after_training(RmsProp::new(1e-3).weight_decay(1e-5), 1e-9)?,
        0.0
    );
    Ok(())
}

#[test]
fn a_small_weight_is_kept_unless_it_is_negligible_and_decays() -> Outcome {
    assert_eq!(after_training(Sgd::new(0.1), 1e-35)?, 1e-35);
    assert_eq!(
        after_training(Sgd::new(0.1).weight_decay(1e-9), 2e-30)?,
        2e-30
    );
    Ok(())
}
