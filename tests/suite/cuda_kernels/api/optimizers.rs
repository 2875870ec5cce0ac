//! Optimizer steps, which give the CPU's bits.

use tapeless::optim::ParamGroup;
use tapeless::prelude::*;

use super::Layout::Contiguous;
use super::Within::Exactly;
use super::{Block, Case, Record, Three, on_both_devices};
use crate::support::{Outcome, assert_close};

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

#[differentiable(wrt(model))]
fn total<E: Float, D: Device>(
    model: &Vec<Param<Three, E, D>>,
    slopes: &[Block<E, D>],
) -> Tensor<(), E, D> {
    let mut total = loss(&model[0], &slopes[0]);
    for index in 1..model.len() {
        total += loss(&model[index], &slopes[index]);
    }
    total
}

/// More than one launch takes, each with its own size, settings and number of steps.
fn many_parameters<E: Float, D: Device>(record: &mut Record, device: D) -> Outcome {
    let len = |index: usize| match index {
        5 => 0,
        40 | 127 => 20_011,
        _ => 1 + index % 19,
    };
    let blocks = |seed| -> tapeless::Result<Vec<_>> {
        let block =
            |index| Case([1, 1, len(index)], Contiguous).block::<E, D>(seed + index, device);
        (0..130).map(block).collect()
    };
    let mut model: Vec<_> = blocks(0)?.into_iter().map(Param::new).collect();
    let own_settings = ParamGroup::of(&model[39])
        .rate_factor(3.0)
        .weight_decay(0.5);
    let mut adamw = AdamW::new(0.01).group(own_settings);
    let slopes = blocks(1)?;
    model[2].freeze();
    for _ in 0..2 {
        let (_, gradients) = total::value_and_grad(&model, &slopes)?;
        adamw.step(&mut model, &gradients)?;
        model[2].unfreeze();
    }
    for (index, weights) in model.iter().enumerate() {
        record.note(index, Exactly, weights);
    }
    let norm = total::value_and_grad(&model, &slopes)?.1.norm()?.item()?;
    let elements = slopes.iter().flat_map(crate::support::values);
    let expected = elements.map(|slope| slope * slope).sum::<f64>().sqrt();
    assert_close(&[norm], &[expected], 1e-6, "the norm");
    Ok(())
}

on_both_devices!(steps, many_parameters);
