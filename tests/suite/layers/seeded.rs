//! Seeded sizes and layouts, some of them wrong. A call is refused on the host if and only if its
//! sizes disagree, and otherwise gives the values of its composed form.
//!
//! A stray access would panic on the CPU, be reported by the stand-in, or read a gap's NaN.

use tapeless::prelude::*;

use super::cases::Op::{
    self, Attention, BatchNorm, Bce, GroupNorm, Huber, L1, Labels, LayerNorm, Mse, RmsNorm, Rotary,
};
use super::cases::{CONSTANTS, Case, IGNORED, Mask, SMOOTHED, UPSTREAM, WEIGHTED, outcome};
use super::reference::expected;
use crate::support::{Outcome, Precision, assert_close, on_each_device};
use crate::trials::{Dice, Layout, assert_refusal, seeds};

on_each_device!(no_sizes_reach_out_of_bounds);

const OPS: [Op; 19] = [
    LayerNorm,
    RmsNorm,
    GroupNorm(1),
    GroupNorm(2),
    BatchNorm(Some(0.1)),
    BatchNorm(None),
    Attention(false, Mask::None),
    Attention(true, Mask::None),
    Attention(true, Mask::Matrix),
    Attention(false, Mask::Padding),
    Rotary,
    Mse,
    L1,
    Huber,
    Bce,
    Labels(true, 0),
    Labels(false, 0),
    Labels(true, IGNORED | WEIGHTED | SMOOTHED),
    Labels(false, IGNORED | WEIGHTED),
];

fn drawn(op: Op, dice: &mut Dice) -> Case {
    // One axis is long enough for vector loads, or for a second tile of attention.
    let (long, mut sizes) = (dice.below(6), [0; 6]);
    for (axis, size) in sizes.iter_mut().enumerate() {
        *size = match axis == long {
            _ if dice.one_in(20) => 0,
            true => dice.pick(&[7, 8, 9, 16, 17, 34]),
            false => dice.pick(&[1, 1, 2, 2, 3, 4]),
        };
    }
    let [a, b, c, d, seen, out] = sizes;
    let classes = d.max(matches!(op, Labels(..)).into());
    let mut case = op.on([a, b, c, classes]).seeing(seen, out);
    case.plain = dice.one_in(2);
    case.repeats = dice.one_in(2).then(|| [dice.below(4), dice.below(4)]);
    case.misfit = dice.one_in(2).then(|| [1 + dice.below(4), dice.below(4)]);
    case
}

fn must_be_refused(case: &Case) -> bool {
    let [a, channels, c, d] = case.sizes;
    let has_misfit = match (case.misfit, case.op) {
        (None, _) => false,
        (Some([UPSTREAM, _]), _) => true,
        (Some([CONSTANTS, axis]), op) => match op {
            BatchNorm(_) => axis == 1,
            Attention(_, Mask::Matrix) => axis >= 2,
            Attention(_, Mask::Padding) => axis == 0 || axis == 3,
            _ => matches!(op, Labels(..)),
        },
        // A weight or a bias is flattened first, so only its length counts.
        (Some([operand, axis]), LayerNorm | RmsNorm | GroupNorm(_) | BatchNorm(_)) => {
            let grows = |sizes: &[usize; 4]| sizes[axis] == 0 || !sizes.contains(&0);
            case.operands().get(operand).is_some_and(grows)
        }
        (Some([operand, _]), _) => operand < case.operands().len(),
    };
    has_misfit
        || match case.op {
            GroupNorm(groups) => !channels.is_multiple_of(groups),
            BatchNorm(Some(_)) => a * c * d == 1 && channels > 0,
            Rotary => !d.is_multiple_of(2),
            _ => false,
        }
}

/// Whether the call was accepted.
fn check<D: Device>(case: &Case, layout: Layout, device: D) -> tapeless::Result<bool> {
    let what = format!("{case:?}, {layout:?}");
    let found = match (
        outcome::<f64, D>(case, layout, device),
        must_be_refused(case),
    ) {
        (Ok(found), false) => found,
        (Err(error), true) => {
            assert_refusal(&error, &what);
            return Ok(false);
        }
        (Ok(_), true) => panic!("{what} was accepted"),
        (Err(error), false) => panic!("{what}: {error}"),
    };
    let compare = |found: &[Vec<f64>], expected: &[Vec<f64>], tolerance| {
        for (position, (found, expected)) in found.iter().zip(expected).enumerate() {
            assert_close(found, expected, tolerance, &format!("{position} of {what}"));
        }
    };
    // `sizes` has the values for empty axes, which the composed forms would divide by.
    match case.operands().as_flattened().contains(&0) {
        true => compare(
            &found,
            &outcome::<f64, _>(case, Layout::Contiguous, Cpu)?,
            1e-9,
        ),
        false => compare(&found, &expected(case)?, 1e-9),
    }
    // Pointwise losses are elementwise formulas, which compile anew for each dtype and layout.
    if matches!(case.op, Mse | L1 | Huber | Bce) {
        return Ok(true);
    }
    // A vector load holds the most elements of a half type.
    compare(
        &outcome::<f16, D>(case, layout, device)?,
        &outcome::<f16, _>(case, Layout::Contiguous, Cpu)?,
        2.0 * <f16 as Precision>::EPSILON,
    );
    Ok(true)
}

fn no_sizes_reach_out_of_bounds<D: Device>(device: D) -> Outcome {
    for (number, op) in (0..).zip(OPS) {
        let mut verdicts = Vec::new();
        for seed in seeds(12).map(|seed| seed * 100 + number) {
            let case = drawn(op, &mut Dice::new(seed));
            verdicts.push(check(&case, Layout::Seeded(seed), device)?);
        }
        let both = verdicts.contains(&true) && verdicts.contains(&false);
        assert!(both, "{op:?} had only {verdicts:?}");
    }
    Ok(())
}
