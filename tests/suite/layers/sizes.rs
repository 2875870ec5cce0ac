//! Sizes that cross the kernels' blocks, axes past 65,535, and empty axes.

use tapeless::prelude::*;

use super::cases::Op::{self, Attention, Bce, Huber, L1, Labels, Mse, Rotary};
use super::cases::{Case, IGNORED, Mask, SMOOTHED, WEIGHTED, outcome};
use super::reference::expected;
use crate::support::{Outcome, alone, assert_close, on_each_device};
use crate::trials::Layout::{self, Contiguous, Reversed};

const LONG: usize = 65_541;
const TRAINING: Op = Op::BatchNorm(Some(0.1));
const ALL: u8 = IGNORED | WEIGHTED | SMOOTHED;

fn assert_like_the_reference<D: Device>(cases: &[Case], layout: Layout, device: D) -> Outcome {
    for case in cases {
        let found = outcome::<f64, D>(case, layout, device)?;
        for (position, (found, expected)) in found.iter().zip(expected(case)?).enumerate() {
            assert_close(found, &expected, 1e-9, &format!("{position} of {case:?}"));
        }
    }
    Ok(())
}

fn sizes_that_cross_blocks<D: Device>(device: D) -> Outcome {
    let cases = [
        Op::LayerNorm.on([3, 1, 3, 1031]),
        Op::LayerNorm.on([37, 1, 1, 64]),
        Op::LayerNorm.on([3, 1, 1, 1544]),
        Op::GroupNorm(3).on([3, 6, 5, 211]),
        Op::GroupNorm(5).on([3, 1500, 1, 1]),
        TRAINING.on([3, 5, 4, 260]),
        TRAINING.on([9, 1032, 1, 1]),
        TRAINING.on([7, 1, 3, 5]),
        Attention(true, Mask::Matrix)
            .on([1, 2, 100, 3])
            .seeing(270, 2),
        Attention(true, Mask::None).on([1, 1, 140, 2]).seeing(35, 3),
        Attention(false, Mask::Padding)
            .on([2, 1, 5, 70])
            .seeing(34, 131),
        Attention(true, Mask::None).on([1, 1, 3, 130]).seeing(4, 5),
        Rotary.on([3, 7, 5, 6]),
        Labels(true, ALL).on([5, 1, 1, 2051]),
        Labels(false, ALL).on([5, 1, 1, 67]),
    ];
    assert_like_the_reference(&cases, Reversed, device)
}

/// The sums for a weight and a bias are shared out by sample, and these have several tiles of channels.
#[test]
fn norms_of_many_samples_have_the_same_bits_on_any_thread_count() -> Outcome {
    let cases = [
        Op::LayerNorm.on([131, 1, 1, 1031]),
        Op::GroupNorm(5).on([131, 1500, 1, 1]),
        TRAINING.on([131, 1031, 1, 1]),
    ];
    let on_threads = |count| {
        Cpu::set_threads(count);
        let outcomes = cases
            .iter()
            .map(|case| outcome::<f64, _>(case, Contiguous, Cpu));
        outcomes.collect::<tapeless::Result<Vec<_>>>()
    };
    alone(|| {
        assert!(on_threads(1)? == on_threads(3)?);
        assert_like_the_reference(&cases, Contiguous, Cpu)
    })
}

fn norms_with_an_axis_past_65535<D: Device>(device: D) -> Outcome {
    let cases = [
        Op::LayerNorm.on([LONG, 1, 1, 2]),
        Op::RmsNorm.on([1, 1, 1, LONG]),
        Op::GroupNorm(1).on([1, 2, 1, LONG]),
        TRAINING.on([LONG, 1, 1, 1]),
        TRAINING.on([2, LONG, 1, 1]),
    ];
    assert_like_the_reference(&cases, Contiguous, device)
}

fn losses_with_an_axis_past_65535<D: Device>(device: D) -> Outcome {
    let pointwise = [Mse, L1, Huber, Bce].map(|op| op.on([LONG, 1, 1, 1]));
    assert_like_the_reference(&pointwise, Contiguous, device)?;
    let cases = [
        Labels(true, ALL).on([1, 1, 1, LONG]),
        Labels(false, IGNORED).on([LONG, 1, 1, 2]),
    ];
    assert_like_the_reference(&cases, Contiguous, device)
}

// Each head takes a block on CUDA, and `cuda_kernels::launches::wide` runs the last of millions.
fn attention_with_an_axis_past_65535<D: Device>(device: D) -> Outcome {
    let cases = [
        Attention(true, Mask::None).on([1, 1, 1, 1]).seeing(LONG, 1),
        Attention(true, Mask::None).on([1, 1, LONG, 1]).seeing(2, 1),
        Rotary.on([LONG, 1, 1, 2]),
        Rotary.on([1, 1, LONG, 2]),
    ];
    assert_like_the_reference(&cases, Contiguous, device)
}

fn empty_axes_give_empty_results_and_zero_gradients<D: Device>(device: D) -> Outcome {
    let causal = Attention(true, Mask::Matrix);
    let ops = [
        Op::LayerNorm,
        Op::RmsNorm,
        Op::GroupNorm(2),
        TRAINING,
        Op::BatchNorm(None),
        Rotary,
        causal,
    ];
    let mut cases = vec![
        causal.on([2; 4]).seeing(0, 2),
        causal.on([2; 4]).seeing(2, 0),
    ];
    for axis in 0..4 {
        let sizes = std::array::from_fn(|at| if at == axis { 0 } else { 2 });
        cases.extend(ops.map(|op| op.on(sizes)));
        cases.extend([Mse, L1, Huber, Bce].map(|op| op.on(sizes).plain()));
        if axis < 3 {
            cases.extend([
                Labels(true, ALL).on(sizes),
                Labels(false, 0).on(sizes).plain(),
            ]);
        }
    }
    for case in cases {
        let found = outcome::<f64, D>(&case, Contiguous, device)?;
        assert_eq!(
            found[1].len(),
            case.sizes.iter().product::<usize>(),
            "{case:?}"
        );
        assert!(found.concat().iter().all(|&value| value == 0.0), "{case:?}");
    }
    // With no width every score is zero, so a query takes the mean of the values.
    let widthless = Attention(false, Mask::None).on([1, 1, 1, 0]).seeing(2, 1);
    let found = outcome::<f64, D>(&widthless, Contiguous, device)?;
    let [mean, share] = [(0.125 + -1.5625) / 2.0, 1.1875 / 2.0];
    assert_eq!(found, [vec![mean], vec![], vec![], vec![share; 2]]);
    Ok(())
}

on_each_device!(
    sizes_that_cross_blocks,
    norms_with_an_axis_past_65535,
    losses_with_an_axis_past_65535,
    attention_with_an_axis_past_65535,
    empty_axes_give_empty_results_and_zero_gradients,
);
