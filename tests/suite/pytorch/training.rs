//! Ten steps of each optimizer give PyTorch's losses and weights.

use tapeless::Gradients;
use tapeless::prelude::*;

use super::Recording;
use crate::classifier::{Batch, Classifier, loss};
use crate::support::{Outcome, Precision, assert_close, on_each_device};

const RECORDING: Recording = Recording(include_str!("training.txt"));
const BATCH: Batch = Batch(6);
const INPUTS: Dyn = Dyn(4);
const HIDDEN: Dyn = Dyn(5);
const CLASSES: Dyn = Dyn(3);

fn assert_run<E: Precision, D: Device>(
    run: &str,
    device: D,
    mut step: impl FnMut(&mut Classifier<E, D>, &Gradients<Classifier<E, D>>) -> Outcome,
) -> Outcome {
    let layer = |name: &str, inputs, outputs| -> tapeless::Result<_> {
        let weight = RECORDING.tensor(&format!("{name}.weight"), (outputs, inputs), device)?;
        let bias = RECORDING.tensor(&format!("{name}.bias"), (outputs,), device)?;
        Ok(LinearOf {
            weight: Param::new(weight),
            bias: Some(Param::new(bias)),
        })
    };
    let mut model = Classifier {
        hidden: layer("hidden", INPUTS, HIDDEN)?,
        out: layer("out", HIDDEN, CLASSES)?,
    };
    let (batches, labels) = (RECORDING.elements("batches"), RECORDING.indices("labels"));
    let mut losses = Vec::new();
    for (x, labels) in batches
        .chunks(BATCH.0 * INPUTS.0)
        .zip(labels.chunks(BATCH.0))
    {
        let x = Tensor::from_slice(x, (BATCH, INPUTS), device)?;
        let labels = Tensor::from_indices(labels, (BATCH,), CLASSES, device)?;
        let (value, gradients) = loss::value_and_grad(&model, &x, &labels)?;
        step(&mut model, &gradients)?;
        losses.push(value.item()?.to_f64());
    }

    let assert_recorded = |found: &[f64], name: &str| {
        let name = format!("{run}.{name}");
        // Two roundings for each of the ten steps.
        assert_close(found, &RECORDING.numbers(&name), 20.0 * E::EPSILON, &name);
    };
    assert_recorded(&losses, "losses");
    for ((name, _), found) in model.parameter_sizes().iter().zip(model.weights()) {
        assert_recorded(&found, name);
    }
    Ok(())
}

/// One test per line: `name = optimizer;`, in `f32` and `f64`.
macro_rules! runs {
    ($($run:ident = $optimizer:expr;)*) => {
        $(fn $run<D: Device>(device: D) -> Outcome {
            let (name, mut single, mut double) = (stringify!($run), $optimizer, $optimizer);
            assert_run::<f32, D>(name, device, |model, gradients| single.step(model, gradients))?;
            assert_run::<f64, D>(name, device, |model, gradients| double.step(model, gradients))
        })*
        on_each_device!($($run),*);
    };
}

runs! {
    adamw = AdamW::new(0.01);
    adamw_with_settings = AdamW::new(0.05).betas(0.8, 0.95).eps(1e-3).weight_decay(0.2);
    sgd = Sgd::new(0.1);
    sgd_with_settings = Sgd::new(0.1).momentum(0.9).weight_decay(0.05);
}
