//! Ten steps of each recipe give PyTorch's gradient norms and weights.

use tapeless::optim::Optimizer;
use tapeless::optim::Rule;
use tapeless::prelude::*;
use tapeless::{Gradients, Result};

use super::{PYTORCH, gradients, weights};
use crate::classifier::{Batch, Classifier, loss};
use crate::support::{Outcome, Precision, assert_close, on_each_device, values};

on_each_device!(
    each_optimizer_follows_pytorch,
    clipping_follows_pytorch,
    a_whole_recipe_follows_pytorch,
    half_types_take_the_steps_of_f32,
);

type Model<E, D> = Classifier<E, D>;
type Step<'a, M> = &'a mut dyn FnMut(&mut M, Gradients<M>) -> Outcome;

fn recorded<E: Precision>(name: &str) -> Vec<E> {
    PYTORCH.numbers(name).into_iter().map(E::nearest).collect()
}

fn model<E: Precision, D: Device>(device: D) -> Result<Model<E, D>> {
    let layer = |name: &str, inputs, outputs| -> Result<_> {
        let [weight, bias] = ["weight", "bias"].map(|it| recorded(&format!("{name}.{it}")));
        Ok(LinearOf {
            weight: Param::new(Tensor::from_slice(&weight, (outputs, inputs), device)?),
            bias: Some(Param::new(Tensor::from_slice(&bias, (outputs,), device)?)),
        })
    };
    Ok(Classifier {
        hidden: layer("hidden", Dyn(4), Dyn(5))?,
        out: layer("out", Dyn(5), Dyn(3))?,
    })
}

#[track_caller]
fn assert_recorded<E: Precision>(found: &[f64], name: &str) {
    // Two roundings for each of the ten steps.
    assert_close(found, &PYTORCH.numbers(name), 20.0 * E::EPSILON, name);
}

/// PyTorch took each batch of six whole. Here it is cut into micro-batches of these `sizes`.
fn assert_run<E: Precision, D: Device>(
    run: &str,
    mut model: Model<E, D>,
    sizes: &[usize],
    step: Step<'_, Model<E, D>>,
) -> Outcome {
    let device = model.out.weight.device();
    let mut inputs = recorded::<E>("batches").into_iter();
    let mut labels = PYTORCH.numbers("labels").into_iter().map(|it| it as usize);
    let (mut accumulator, mut norms) = (Accumulator::new(), Vec::new());
    for _ in 0..10 {
        for &size in sizes {
            let x: Vec<_> = inputs.by_ref().take(size * 4).collect();
            let x = Tensor::from_slice(&x, (Batch(size), Dyn(4)), device)?;
            let y: Vec<_> = labels.by_ref().take(size).collect();
            let y = Tensor::from_indices(&y, (Batch(size),), Dyn(3), device)?;
            accumulator.add(loss::value_and_grad(&model, &x, &y)?.1, size)?;
        }
        let gradients = accumulator.take_mean()?;
        norms.push(gradients.norm()?.item()?);
        step(&mut model, gradients)?;
    }
    assert_recorded::<E>(&norms, &format!("{run}.norms"));
    assert_recorded::<E>(&model.weights().concat(), &format!("{run}.weights"));
    Ok(())
}

fn assert_optimizer<D: Device>(run: &str, optimizer: Optimizer<impl Rule>, device: D) -> Outcome {
    let (mut single, mut double) = (optimizer.clone(), optimizer);
    assert_run::<f32, D>(run, model(device)?, &[6], &mut |it, g| single.step(it, &g))?;
    assert_run::<f64, D>(run, model(device)?, &[6], &mut |it, g| double.step(it, &g))
}

fn each_optimizer_follows_pytorch<D: Device>(device: D) -> Outcome {
    assert_optimizer("adam", Adam::new(0.01).weight_decay(0.1), device)?;
    let nesterov = Sgd::new(0.1).momentum(0.9).nesterov().weight_decay(0.05);
    assert_optimizer("nesterov", nesterov, device)?;
    let plain = || RmsProp::new(0.01);
    let with_momentum = plain().alpha(0.9).eps(1e-3).momentum(0.5);
    for (run, optimizer) in [
        ("rms_prop", plain()),
        ("rms_prop_with_momentum", with_momentum.weight_decay(0.1)),
        ("rms_prop_centered", plain().centered()),
        ("rms_prop_with_both", plain().momentum(0.5).centered()),
    ] {
        assert_optimizer(run, optimizer, device)?;
    }
    Ok(())
}

fn clipping_follows_pytorch<D: Device>(device: D) -> Outcome {
    let norms = PYTORCH.numbers("clipped_norm.norms");
    assert!(norms.iter().any(|&norm| norm < 0.7) && norms.iter().any(|&norm| norm > 0.7));
    let (mut norms, mut sgd) = (Vec::new(), Sgd::new(0.1));
    assert_run::<f64, D>("clipped_norm", model(device)?, &[6], &mut |it, mut g| {
        norms.push(g.clip_norm(0.7)?.item()?);
        sgd.step(it, &g)
    })?;
    assert_recorded::<f64>(&norms, "clipped_norm.norms");
    let fresh = model(device)?;
    assert_run::<f32, D>("clipped_values", fresh, &[2, 4], &mut |it, mut g| {
        g.clip_values(0.1)?;
        sgd.step(it, &g)
    })
}

fn a_whole_recipe_follows_pytorch<D: Device>(device: D) -> Outcome {
    let model = model::<f64, D>(device)?;
    let mut optimizer = AdamW::new(0.05)
        .weight_decay(0.2)
        .schedule(Schedule::cosine(10).warm_up(3))
        .group(ParamGroup::of(&model.hidden).rate_factor(0.1))
        .group(ParamGroup::matching(&model, |name, _| name.ends_with("bias")).weight_decay(0.0));
    let mut ema = Ema::new(&model, 0.75);
    assert_run(
        "recipe",
        model,
        &[3, 0, 2, 1],
        &mut |model, mut gradients| {
            gradients.clip_norm(0.7)?;
            optimizer.step(model, &gradients)?;
            ema.update(model)
        },
    )?;
    assert_recorded::<f64>(&ema.model().weights().concat(), "recipe.average");
    Ok(())
}

/// Each step is far too small for a half type, so only the masters can add them up.
fn half_types_take_the_steps_of_f32<D: Device>(device: D) -> Outcome {
    fn trained<E: Precision, D: Device>(device: D) -> Result<Vec<f64>> {
        let mut weights = weights::<E, D>(&[1.0, -2.0, 4.0], device);
        let mut optimizer = RmsProp::new(1e-4).momentum(0.5).weight_decay(0.1);
        for step in 0..40 {
            let mut gradients = gradients(&weights, &[0.5, -3.0, f64::from(step % 3)])?;
            gradients.clip_norm(1.0)?;
            optimizer.step(&mut weights, &gradients)?;
        }
        Ok(values(&weights))
    }
    fn assert_rounded<E: Precision>(found: Vec<f64>, exact: &[f64]) {
        let rounded: Vec<_> = exact.iter().map(|&it| E::nearest(it).to_f64()).collect();
        assert_ne!(rounded[0], 1.0);
        assert_eq!(found, rounded);
    }
    let exact = trained::<f32, D>(device)?;
    assert_rounded::<f16>(trained::<f16, D>(device)?, &exact);
    assert_rounded::<bf16>(trained::<bf16, D>(device)?, &exact);
    Ok(())
}
