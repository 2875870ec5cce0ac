//! A run that is loaded carries on as the one that was saved.

use std::fmt::Debug;

use tapeless::bounds::CheckpointPart;
use tapeless::data::Batches;
use tapeless::optim::Optimizer;
use tapeless::optim::Rule;
use tapeless::prelude::*;
use tapeless::weights;

use super::run::{EXAMPLES, Run};
use super::{Scratch, bytes_of};
use crate::support::{Outcome, alone, on_each_device, values};
use crate::training::{gradients, rounded, weights};

/// Written in format version 1 by `Run::new(0, Cpu)?.until(7)`. Never replace it.
pub const VERSION_1: &[u8] = include_bytes!("version_1.checkpoint");

on_each_device!(
    a_run_resumes_to_the_same_bits,
    a_checkpoint_of_version_1_opens,
    a_schedule_resumes_where_it_was,
    each_optimizer_keeps_its_moments,
    a_master_that_is_out_of_date_is_not_saved,
    saving_and_loading_keep_no_memory,
);

fn a_run_resumes_to_the_same_bits<D: Device>(device: D) -> Outcome {
    let mut unbroken = Run::new(0, device)?.until(9)?;
    assert!(
        (1..9).contains(&unbroken.optimizer.steps()),
        "some steps, but not all, overflow"
    );
    let file = Scratch::new();
    assert!(!Run::new(1, device)?.checkpoint().resume(&file.path)?);
    Run::new(0, device)?.checkpoint().save(&file.path)?;
    for batches in 1..=9 {
        // What loads it has another seed, and may have taken a step of its own.
        let mut run = Run::new(1, device)?.until(batches % 2)?;
        assert!(run.checkpoint().resume(&file.path)?);
        run.until(batches)?.checkpoint().save(&file.path)?;
    }
    assert!(std::fs::read(&file.path).unwrap() == unbroken.bytes());
    Ok(())
}

fn a_checkpoint_of_version_1_opens<D: Device>(device: D) -> Outcome {
    let mut run = Run::new(1, device)?;
    run.checkpoint().load(&Scratch::holding(VERSION_1).path)?;
    assert_eq!((run.optimizer.steps(), run.scale.value()), (6, 65_536.0));
    assert_eq!(
        (run.data.state(), run.noise.state()),
        ([10, 0, 2, 4], [0, 86])
    );
    assert_eq!(run.model.dropout.rng().state()[1], 7);
    assert_eq!((run.losses.len(), run.losses[6]), (7, 0.541015625));
    assert_eq!(values(&run.model.out.weight)[3], 0.2646484375);
    assert_eq!(values(&run.ema.model().out.weight)[1], -0.3935546875);
    assert_eq!(values(&run.model.norm.running_mean.get())[0], 1.3408203125);
    assert!(run.bytes() == VERSION_1, "all of it is kept");
    run.step()
}

fn a_schedule_resumes_where_it_was<D: Device>(device: D) -> Outcome {
    // The rate halves at each step: by a schedule, and then by hand.
    for (schedule, by_hand) in [(Schedule::step(1, 0.5), 1.0), (Schedule::constant(), 0.5)] {
        let (file, mut last) = (Scratch::new(), Vec::new());
        for _ in 0..2 {
            let mut weight = weights::<f32, D>(&[0.0], device);
            let mut sgd = Sgd::new(1.0).schedule(schedule);
            parts(&mut weight, &mut sgd).resume(&file.path)?;
            for _ in 0..2 {
                let gradients = gradients(&weight, &[1.0])?;
                sgd.step(&mut weight, &gradients)?;
                sgd.learning_rate *= by_hand;
            }
            parts(&mut weight, &mut sgd).save(&file.path)?;
            last = values(&weight);
        }
        assert_eq!(last, [-1.875]);
    }
    Ok(())
}

pub fn parts<'a>(
    model: &'a mut impl Module,
    optimizer: &'a mut impl CheckpointPart,
) -> Checkpoint<'a> {
    let checkpoint = Checkpoint::new().model("model", model);
    checkpoint.part("optimizer", optimizer)
}

fn each_optimizer_keeps_its_moments<D: Device>(device: D) -> Outcome {
    fn check<D: Device>(new: Optimizer<impl Rule>, device: D) -> Outcome {
        let file = Scratch::new();
        let mut runs = [1.0, 9.0].map(|it| (weights::<f32, D>(&[it], device), new.clone()));
        for (run, slope) in [(0, 3.0), (0, -1.0), (1, -1.0)] {
            let (weight, optimizer) = &mut runs[run];
            if run == 1 {
                parts(weight, optimizer).load(&file.path)?;
            }
            let gradients = gradients(weight, &[slope])?;
            optimizer.step(weight, &gradients)?;
            if optimizer.steps() == 1 {
                parts(weight, optimizer).save(&file.path)?;
            }
        }
        assert_eq!(values(&runs[0].0), values(&runs[1].0));
        Ok(())
    }
    check(Sgd::new(0.1).momentum(0.9), device)?;
    check(RmsProp::new(0.1).momentum(0.9).centered(), device)
}

fn a_master_that_is_out_of_date_is_not_saved<D: Device>(device: D) -> Outcome {
    let (mut weight, mut sgd) = (weights::<bf16, D>(&[1.0], device), Sgd::new(0.5));
    let (gradients, file) = (gradients(&weight, &[1.0])?, Scratch::new());
    sgd.step(&mut weight, &gradients)?;
    weight.set(rounded(&[8.0], device))?;
    parts(&mut weight, &mut sgd).save(&file.path)?;
    parts(&mut weight, &mut sgd).load(&file.path)?;
    sgd.step(&mut weight, &gradients)?;
    assert_eq!(values(&weight), [7.5]);
    Ok(())
}

fn saving_and_loading_keep_no_memory<D: Device>(device: D) -> Outcome {
    alone(|| {
        let (mut run, file) = (Run::new(0, device)?.until(1)?, Scratch::new());
        let before = device.memory();
        device.reset_peak_memory();
        run.checkpoint().save(&file.path)?;
        // The only new tensors are two generators of 16 bytes.
        assert!(device.memory().peak_bytes < before.live_bytes * 5 / 4);
        run.checkpoint().load(&file.path)?;
        let loaded = device.memory().live_bytes;
        (0..3).try_for_each(|_| run.checkpoint().load(&file.path))?;
        assert_eq!(device.memory().live_bytes, loaded);
        Ok(())
    })
}

#[test]
fn numbers_and_text_come_back_exactly() {
    fn check<P: CheckpointPart + Debug>(mut saved: P, mut loaded: P) {
        let file = Scratch::holding(&bytes_of(Checkpoint::new().part("it", &mut saved)));
        let checkpoint = Checkpoint::new().part("it", &mut loaded);
        checkpoint.load(&file.path).unwrap();
        assert_eq!(format!("{loaded:?}"), format!("{saved:?}"));
    }
    let edges = [0.1 + 0.2, -0.0, 5e-324, f64::MAX, -f64::INFINITY, f64::NAN];
    check(edges.to_vec(), Vec::new());
    check(Vec::new(), vec![1.0f32]);
    check(f32::MIN_POSITIVE / 3.0, 0.0);
    check([u64::MAX, 0], [1, 1]);
    check(i64::MIN, 0);
    check(true, false);
    check(" \"é\"\\\n\0=".to_owned(), String::new());
}

#[test]
fn some_parts_can_be_loaded_alone() -> Outcome {
    let (file, mut whole) = (Scratch::holding(VERSION_1), Run::new(1, Cpu)?);
    whole.checkpoint().load(&file.path)?;
    let (mut model, mut batches) = (Run::new(2, Cpu)?.model, Batches::new(EXAMPLES, 3)?);
    Checkpoint::new()
        .model("model", &mut model)
        .part("data", &mut batches)
        .load_subset(&file.path)?;
    assert_eq!(values(&model.out.weight), values(&whole.model.out.weight));
    assert_eq!(model.dropout.rng(), whole.model.dropout.rng());
    assert_eq!(batches.state(), whole.data.state());
    Ok(())
}

#[test]
fn frozen_parameters_can_be_left_out() -> Outcome {
    let [mut saved, mut loaded] = [0, 1].map(|seed| Run::new(seed, Cpu).unwrap());
    saved.model.hidden.freeze();
    loaded.model.hidden.freeze();
    let (mut saved, frozen) = (saved.until(2)?, values(&loaded.model.hidden.weight));
    fn trained(run: &mut Run<Cpu>) -> Checkpoint<'_> {
        let checkpoint = Checkpoint::new().trained("model", &mut run.model);
        checkpoint.part("optimizer", &mut run.optimizer)
    }
    let file = Scratch::new();
    trained(&mut saved).save(&file.path)?;
    let names: Vec<_> = weights::sizes(&file.path)?
        .into_iter()
        .map(|it| it.0)
        .collect();
    assert!(names.iter().all(|name| !name.contains("hidden")));
    assert!(names.iter().any(|name| name == "model.norm.running_var"));
    trained(&mut loaded).load(&file.path)?;
    assert!(bytes_of(trained(&mut loaded)) == bytes_of(trained(&mut saved)));
    assert_eq!(values(&loaded.model.hidden.weight), frozen);
    Ok(())
}
