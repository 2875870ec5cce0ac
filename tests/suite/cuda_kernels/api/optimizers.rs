//! Optimizer steps, which give the CPU's bits.

use tapeless::prelude::*;

use super::Layout::Contiguous;
use super::Within::Exactly;
use super::{Block, Case, Record, Three, on_both_devices};
use crate::support::Outcome;

/// Its gradient is `slopes`.
#[differentiable(wrt(weights))]
fn loss<E: Float, D: Device>(
    weights: &Param<Three, E, D>,
    slopes: &Block<E, D>,
) -> Tensor<(), E, D> {
    (slopes * weights).sum()
}

fn steps<E: Float, D: Device>(record: &mut Record, device: D) -> Outcome {
    for len in [0, 3, 1029] {
        let case = Case([1, 1, len], Contiguous);
        let mut plain = Sgd::new(0.1);
        let mut with_momentum = Sgd::new(0.1).momentum(0.9).weight_decay(0.01);
        let mut adamw = AdamW::new(0.01).weight_decay(0.1);
        let mut rms_prop = RmsProp::new(0.01).momentum(0.5).centered();
        let mut weights = Param::new(case.block::<E, D>(0, device)?);
        let mut models = [(); 4].map(|()| weights.clone());
        for step in 1..4 {
            let slopes = case.block(step, device)?;
            let gradients =
                |model: &_| loss::value_and_grad(model, &slopes).map(|(_, gradients)| gradients);
            let [first, second, third, fourth] = &mut models;
            plain.step(first, &gradients(first)?)?;
            with_momentum.step(second, &gradients(second)?)?;
            adamw.step(third, &gradients(third)?)?;
            rms_prop.step(fourth, &gradients(fourth)?)?;
            for (optimizer, model) in models.iter().enumerate() {
                record.note((len, step, optimizer), Exactly, model);
            }
        }
        weights.set(case.block_of(|_| f64::INFINITY, device)?)?;
        let (_, gradients) = loss::value_and_grad(&weights, &case.block(1, device)?)?;
        Sgd::new(0.1).step(&mut weights, &gradients)?;
        record.note((len, "infinite weights"), Exactly, &weights);
    }
    Ok(())
}

on_both_devices!(steps);
