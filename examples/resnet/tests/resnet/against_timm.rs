//! The real weights on the CPU, against what scripts/record_timm.py recorded.

use resnet::Result;
use resnet::finetune::Encoded;
use resnet::model::{Batch, Classes, Images, Labels};
use resnet::pretrained::Pretrained;
use tapeless::data::Batches;
use tapeless::prelude::*;

use crate::summaries::{assert_near, assert_summary, images, of_gradients, summary};
use crate::{PICTURE, loss};

pub fn recorded(name: &str) -> Vec<f64> {
    let mut lines = include_str!("timm.txt").lines();
    let numbers = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    let numbers = numbers.expect(name).split(' ');
    numbers.map(|number| number.parse().unwrap()).collect()
}

fn batch(classes: usize) -> Result<(Images<Cpu>, Labels<Cpu>)> {
    let labels = Tensor::from_indices(&[1, 0, 2, 1], (Batch(4),), Classes(classes), Cpu)?;
    Ok((images([4, 40, 36], Cpu)?, labels))
}

fn every(step: usize, values: Vec<f32>) -> Vec<f64> {
    values.into_iter().step_by(step).map(f64::from).collect()
}

#[track_caller]
fn assert_relative(name: &str, found: &[f64], tolerance: f64) {
    assert_near(name, found, &recorded(name), tolerance, f64::abs);
}

#[test]
fn logits_loss_gradients_and_ten_steps_of_the_whole_model() -> Result<()> {
    let mut model = Pretrained::load(None, Cpu)?.model;
    let (x, labels) = batch(1000)?;
    let logits = model.forward(&x);
    let (sample, scale) = (every(13, logits.to_vec()?), |logit: f64| {
        logit.abs().max(1.0)
    });
    assert_near("logits", &sample, &recorded("logits"), 1e-4, scale);
    assert_summary(
        "logits",
        &summary(&logits)?,
        &recorded("logits.summary"),
        1e-4,
    );

    for mode in ["eval", "train"] {
        let (value, gradients) = loss::value_and_grad(&model, &x, &labels)?;
        assert_relative(&format!("{mode}.loss"), &[value.item()?.into()], 1e-4);
        for (name, found) in of_gradients(&model, &gradients)? {
            let name = format!("{mode}.{name}");
            assert_summary(&name, &found, &recorded(&name), 1e-3);
        }
        model.train();
    }

    // These steps use the running statistics, which the pass in training mode has just moved.
    model.eval();
    let (mut optimizer, mut losses) = (Sgd::new(1e-5).momentum(0.9), Vec::new());
    for _ in 0..10 {
        let (value, gradients) = loss::value_and_grad(&model, &x, &labels)?;
        optimizer.step(&mut model, &gradients)?;
        losses.push(value.item()?.into());
    }
    assert_relative("whole.losses", &losses, 1e-3);
    let name = "whole.logits.summary";
    assert_summary(name, &summary(&model.forward(&x))?, &recorded(name), 1e-3);
    Ok(())
}

#[test]
fn pixels_and_ten_steps_of_a_new_head() -> Result<()> {
    let Pretrained { model, config } = Pretrained::load(None, Cpu)?;
    let pixels = every(499, config.preprocessing.load(&[PICTURE], Cpu)?.to_vec()?);
    // Pillow rounds to a level between its two passes, so the results may be one level apart.
    let level = 1.0 / 255.0 / 0.224;
    assert_near(
        "pixels",
        &pixels,
        &recorded("picture.pixels"),
        1.001,
        |_| level,
    );

    let (x, labels) = batch(3)?;
    let features = model.features(&x);
    let batches = Batches::new(4, 3)?.epochs(5);
    let (_, losses) = Encoded { features, labels }.fit(Classes(3), batches, 0.01)?;
    assert_relative("head.losses", &every(1, losses), 1e-3);
    Ok(())
}
