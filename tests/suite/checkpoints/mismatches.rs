//! A sound checkpoint of another run is refused, and so is a save that could not be loaded.

use tapeless::ErrorKind::{InvalidArgument, Io, SizeMismatch, WeightMismatch};
use tapeless::data::Batches;
use tapeless::prelude::*;

use super::resuming::{VERSION_1, parts};
use super::run::Run;
use super::{Scratch, bytes_of};
use crate::support::{Outcome, values};
use crate::training::{assert_refused, gradients, weights};

#[test]
fn every_part_that_differs_is_listed() -> Outcome {
    let (file, mut run) = (Scratch::holding(VERSION_1), Run::new(1, Cpu)?);
    let (mut sgd, mut best) = (Sgd::new(0.1), 0.0);
    for words in [
        "wrong kind: `optimizer` is AdamW, not Sgd",
        "missing: the part `best` (f64)",
        "extra: the part `ema` (Ema)",
        "extra: the part `losses` (Vec<f64>)",
    ] {
        let checkpoint = parts(&mut run.model, &mut sgd).part("best", &mut best);
        assert_refused(checkpoint.load(&file.path), WeightMismatch, words);
    }
    Ok(())
}

#[test]
fn a_part_that_does_not_fit_leaves_every_other_as_it_was() -> Outcome {
    let file = Scratch::holding(VERSION_1);
    let [mut shorter, mut unbiased] = [1, 2].map(|seed| Run::new(seed, Cpu).unwrap());
    shorter.data = Batches::new(9, 4)?.prefetch(|examples, _| Ok(examples.to_vec()));
    unbiased.model.out.bias = None;
    for (mut run, kind, words) in [
        (shorter, SizeMismatch, "of 10, but the data has 9 examples"),
        (unbiased, WeightMismatch, "extra: `model.out.bias` [2]"),
    ] {
        let before = run.bytes();
        assert_refused(run.checkpoint().resume(&file.path), kind, words);
        assert!(run.bytes() == before);
    }
    Ok(())
}

#[test]
fn sizes_dtypes_and_moments_must_be_the_same() -> Outcome {
    let (mut weight, mut sgd) = (weights::<f32, _>(&[1.0], Cpu), Sgd::new(0.5).momentum(0.9));
    let gradients = gradients(&weight, &[1.0])?;
    sgd.step(&mut weight, &gradients)?;
    let file = Scratch::holding(&bytes_of(parts(&mut weight, &mut sgd)));

    let outcome = parts(&mut weights::<bf16, _>(&[1.0], Cpu), &mut sgd).load(&file.path);
    assert_refused(outcome, WeightMismatch, "`model` is f32, not bf16");
    let outcome = parts(&mut weights::<f32, _>(&[1.0; 2], Cpu), &mut sgd).load(&file.path);
    assert_refused(outcome, WeightMismatch, "`model` is [1], not [2]");
    let outcome = parts(&mut weight, &mut Sgd::new(0.5)).load(&file.path);
    assert_refused(outcome, WeightMismatch, "extra: `optimizer.momentum_buffer");
    Ok(())
}

#[test]
fn an_optimizer_needs_its_model() -> Outcome {
    // With no moments, it has only a count of steps for each parameter.
    let (mut weight, mut sgd) = (weights::<f32, _>(&[1.0], Cpu), Sgd::new(0.5));
    let gradients = gradients(&weight, &[1.0])?;
    sgd.step(&mut weight, &gradients)?;
    let file = Scratch::holding(&bytes_of(parts(&mut weight, &mut sgd)));

    let outcome = parts(&mut weight.clone(), &mut sgd).save(&file.path);
    assert_refused(outcome, InvalidArgument, "would lose, 1 in all");
    let alone = Checkpoint::new().part("optimizer", &mut sgd);
    let words = "extra: `optimizer.steps.model`";
    assert_refused(alone.load_subset(&file.path), WeightMismatch, words);
    parts(&mut weight, &mut sgd).load(&file.path)?;
    assert_eq!(values(&weight), [0.5]);
    Ok(())
}

#[test]
fn names_and_paths_are_checked() {
    let (file, mut first, mut second) = (Scratch::new(), 0u64, 0u64);
    for name in ["", "a.b", "tapeless", "first"] {
        let checkpoint = Checkpoint::new().part("first", &mut first);
        let checkpoint = checkpoint.part(name, &mut second);
        let words = format!("name `{name}`");
        assert_refused(checkpoint.save(&file.path), InvalidArgument, &words);
        // A run finds out as it starts, and not at its first save.
        assert_refused(checkpoint.resume(&file.path), InvalidArgument, &words);
    }
    let empty = Checkpoint::new;
    assert_refused(empty().load(&file.path), Io, "run.checkpoint");
    assert_refused(empty().save(file.path.join("inner")), Io, "cannot write");
    assert_refused(
        empty().resume(file.path.parent().unwrap()),
        Io,
        "cannot read",
    );
}
