//! Values and gradients against those that scripts/fixtures/layers.py recorded from PyTorch.

use tapeless::prelude::*;

use super::cases::Op::{self, Attention, Bce, Huber, L1, Labels, Mse, Rotary};
use super::cases::{Case, IGNORED, Mask, SMOOTHED, Sizes, WEIGHTED, axes, outcome, patterned};
use crate::pytorch::Recording;
use crate::support::{Outcome, Precision, assert_close, on_each_device, values};
use crate::trials::Layout;

const RECORDING: Recording = Recording(include_str!("../pytorch/layers.txt"));

const ROWS: Sizes = [2, 1, 2, 9];
const IMAGES: Sizes = [2, 4, 1, 3];
const PAIRS: Sizes = [2, 2, 1, 3];
const SCORES: Sizes = [2, 3, 1, 5];
const ALL: u8 = IGNORED | WEIGHTED | SMOOTHED;

#[rustfmt::skip]
const CASES: &[(&str, Case)] = &[
    ("layer_norm", Op::LayerNorm.on(ROWS)),
    ("layer_norm_bare", Op::LayerNorm.on(ROWS).plain()),
    ("rms_norm", Op::RmsNorm.on(ROWS)),
    ("group_norm", Op::GroupNorm(2).on(IMAGES)),
    ("instance_norm", Op::GroupNorm(4).on(IMAGES)),
    ("batch_norm", Op::BatchNorm(Some(0.1)).on(IMAGES)),
    ("batch_norm_flat", Op::BatchNorm(Some(0.1)).on([5, 4, 1, 1])),
    ("batch_norm_bare", Op::BatchNorm(Some(0.1)).on(IMAGES).plain()),
    ("batch_norm_eval", Op::BatchNorm(None).on(IMAGES)),
    ("attention", Attention(false, Mask::None).on([2, 2, 3, 2]).seeing(4, 3)),
    ("causal", Attention(true, Mask::None).on([1, 2, 4, 4])),
    ("causal_cached", Attention(true, Mask::None).on([1, 2, 2, 4]).seeing(5, 4)),
    ("causal_few_keys", Attention(true, Mask::None).on([1, 2, 5, 4]).seeing(3, 4)),
    ("masked", Attention(false, Mask::Matrix).on([1, 2, 4, 4])),
    ("causal_padded", Attention(true, Mask::Padding).on([2, 1, 4, 4])),
    ("rotary", Rotary.on([2, 2, 3, 4])),
    ("mse", Mse.on(PAIRS)),
    ("mse_each", Mse.on(PAIRS).plain()),
    ("l1", L1.on(PAIRS)),
    ("l1_each", L1.on(PAIRS).plain()),
    ("huber", Huber.on(PAIRS)),
    ("huber_each", Huber.on(PAIRS).plain()),
    ("bce", Bce.on(PAIRS)),
    ("bce_each", Bce.on(PAIRS).plain()),
    ("ce", Labels(true, 0).on(SCORES)),
    ("ce_ignored", Labels(true, IGNORED).on(SCORES)),
    ("ce_weighted", Labels(true, WEIGHTED).on(SCORES)),
    ("ce_smoothed", Labels(true, SMOOTHED).on(SCORES)),
    ("ce_ignored_weighted_smoothed", Labels(true, ALL).on(SCORES)),
    ("ce_each", Labels(true, 0).on(SCORES).plain()),
    ("ce_each_ignored", Labels(true, IGNORED).on(SCORES).plain()),
    ("ce_each_weighted", Labels(true, WEIGHTED).on(SCORES).plain()),
    ("ce_each_smoothed", Labels(true, SMOOTHED).on(SCORES).plain()),
    ("ce_each_ignored_weighted_smoothed", Labels(true, ALL).on(SCORES).plain()),
    ("nll", Labels(false, 0).on(SCORES)),
    ("nll_ignored_weighted", Labels(false, IGNORED | WEIGHTED).on(SCORES)),
    ("nll_each", Labels(false, 0).on(SCORES).plain()),
    ("nll_each_ignored_weighted", Labels(false, IGNORED | WEIGHTED).on(SCORES).plain()),
];

/// Takes a case's name, a tensor's position in it, its values and PyTorch's.
type Check<'a> = &'a dyn Fn(&str, usize, &[f64], &[f64]);

fn compare<E: Precision, D: Device>(layouts: &[Layout], device: D, check: Check<'_>) -> Outcome {
    for (name, case) in CASES {
        for &layout in layouts {
            for (position, found) in outcome::<E, D>(case, layout, device)?.iter().enumerate() {
                check(
                    name,
                    position,
                    found,
                    &RECORDING.numbers(&format!("{name}.{position}")),
                );
            }
        }
    }
    Ok(())
}

fn within<E: Precision, D: Device>(layouts: &[Layout], device: D) -> Outcome {
    compare::<E, D>(layouts, device, &|name, position, found, expected| {
        assert_close(
            found,
            expected,
            32.0 * E::EPSILON,
            &format!("{name}.{position}"),
        );
    })
}

/// Fails if an error is over twice the largest that PyTorch made.
pub fn assert_near_pytorchs_error(name: &str, position: usize, found: &[f64], expected: &[f64]) {
    let theirs = RECORDING.numbers(name)[position];
    let mut errors = found
        .iter()
        .zip(expected)
        .map(|(found, expected)| (found - expected).abs());
    let too_large = errors.find(|error| *error > 2.0 * theirs || error.is_nan());
    assert_eq!(
        (found.len(), too_large),
        (expected.len(), None),
        "{position} of {name} against {theirs}"
    );
}

fn within_twice_pytorchs_error<E: Precision, D: Device>(dtype: &str, device: D) -> Outcome {
    compare::<E, D>(
        &[Layout::Contiguous],
        device,
        &|name, position, found, expected| {
            assert_near_pytorchs_error(&format!("{name}.{dtype}"), position, found, expected);
        },
    )
}

fn in_f64<D: Device>(device: D) -> Outcome {
    within::<f64, D>(&[Layout::Contiguous, Layout::Reversed], device)
}

fn in_f32<D: Device>(device: D) -> Outcome {
    within::<f32, D>(&[Layout::Contiguous], device)
}

fn in_f16<D: Device>(device: D) -> Outcome {
    within_twice_pytorchs_error::<f16, D>("f16", device)
}

fn in_bf16<D: Device>(device: D) -> Outcome {
    within_twice_pytorchs_error::<bf16, D>("bf16", device)
}

fn running_statistics<D: Device>(device: D) -> Outcome {
    let layer = BatchNormOf::<_, f64, D>::with_dims(Dyn(4), device)?;
    for seed in 0..3 {
        let _ = layer.forward(&patterned(seed, axes(IMAGES), device)?);
    }
    for (name, buffer) in [
        ("running_mean", &layer.running_mean),
        ("running_var", &layer.running_var),
    ] {
        assert_close(
            &values(&buffer.get()),
            &RECORDING.numbers(name),
            1e-15,
            name,
        );
    }
    Ok(())
}

on_each_device!(in_f64, in_f32, in_f16, in_bf16, running_statistics);
