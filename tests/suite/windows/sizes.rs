//! Each op against plain loops: with long and empty axes, and with seeded sizes, some of them wrong.
//!
//! A stray access would panic on the CPU, be reported by the stand-in, or read a gap's NaN.

use tapeless::prelude::*;

use super::ops::*;
use crate::support::{Outcome, assert_close, on_each_device};
use crate::trials::{Dice, Layout, assert_refusal, repeat_along, seeds};

on_each_device!(
    every_op_with_an_axis_past_65535,
    sizes_that_cross_tiles,
    the_first_nan_or_largest_wins_in_boxes_of_any_size,
    every_op_with_each_axis_empty,
    no_sizes_reach_out_of_bounds,
    the_mean_of_a_large_window_does_not_drift,
    an_empty_axis_cannot_be_enlarged,
    a_window_of_only_padding_has_no_gradient,
);

const LONG: usize = 66_000;

/// Small whole numbers, which tie often and whose sums are exact in any order.
fn arrays(sizes: &[Vec<usize>]) -> Vec<Array> {
    let array = |(seed, sizes): (usize, &Vec<usize>)| {
        let value = |at: usize| (((at + seed).wrapping_mul(2_654_435_761) >> 13) % 5) as f64 - 2.0;
        let elements = (0..sizes.iter().product()).map(value);
        Array(sizes.clone(), elements.collect())
    };
    sizes.iter().enumerate().map(array).collect()
}

/// Whether the op took these arrays, which it must if and only if their sizes agree.
fn check<D: Device>((name, op): &Case<D>, arrays: &[Array], layout: Layout, device: D) -> bool {
    let sizes: Vec<_> = arrays.iter().map(|array| array.0.clone()).collect();
    let what = format!("{name} of {sizes:?}, {layout:?}");
    match (
        op.run(arrays, layout, device),
        op.definition.accepts(&sizes),
    ) {
        (Ok(found), true) => {
            let expected = op.definition.outputs(arrays);
            for (position, (found, expected)) in found.iter().zip(expected).enumerate() {
                assert_close(found, &expected, 4e-6, &format!("{position} of {what}"));
            }
            true
        }
        (Err(error), false) => {
            assert_refusal(&error, &what);
            false
        }
        (Ok(_), false) => panic!("{what} was accepted"),
        (Err(error), true) => panic!("{what}: {error}"),
    }
}

fn check_sizes<D: Device>(case: &Case<D>, images: &[usize], wanted: &[usize], device: D) -> bool {
    let (sizes, _) = case.1.definition.sizes(images, wanted);
    check(case, &arrays(&sizes), Layout::Reversed, device)
}

/// The ops share their kernels, so they take turns at which axis is long.
fn every_op_with_an_axis_past_65535<D: Device>(device: D) -> Outcome {
    let cases = each_op::<f32, D>();
    let axes = [1, 0, 0, 1, 2, 3, 2, 4, 2, 3, 2, 2, 2, 1, 0, 0, 4, 3];
    assert_eq!(axes.len(), cases.len());
    for (case, long) in cases.iter().zip(axes) {
        let definition = case.1.definition;
        let mut images = vec![1; definition.rank];
        images[1] = definition.groups().unwrap_or(1);
        let mut wanted = images.clone();
        if !definition.sizes(&images, &wanted).1 {
            images[2..].fill(2);
        }
        // The product of the two lengths is past 2^31, so CUDA resizes with 64-bit offsets.
        images[long] = LONG;
        if long > 1 {
            wanted[long] = LONG / 2 + 7;
        }
        assert!(check_sizes(case, &images, &wanted, device), "{}", case.0);
    }
    Ok(())
}

fn sizes_that_cross_tiles<D: Device>(device: D) -> Outcome {
    let window = Strided::<3, 2>;
    let [conv, transposed, max, mean] = [
        ("conv", conv2d::<f32, _, _, _>(window, Ungrouped)),
        ("back", conv_transpose2d::<f32, _, _, _>(window, Ungrouped)),
        ("max", max_pool2d::<f32, _, _>(window)),
        ("mean", avg_pool2d::<f32, _, _>(window)),
    ];
    for (case, images, filters) in [
        (&conv, [LONG, 1, 1, 1], 1),
        (&conv, [1, 1, 1, 1], LONG),
        // On either device, a tile of this one ends inside a line.
        (&conv, [1, 1, 515, 513], 1),
        (&conv, [7, 3, 19, 20], 4),
        (&transposed, [7, 3, 19, 20], 4),
        (&max, [3, 40, 9, 10], 0),
        (&mean, [3, 40, 9, 10], 0),
    ] {
        assert!(check_sizes(case, &images, &[0, filters], device));
    }
    Ok(())
}

/// The CPU meets a box's elements by column, in lines of several vectors.
fn the_first_nan_or_largest_wins_in_boxes_of_any_size<D: Device>(device: D) -> Outcome {
    let strided = ("strided", max_pool2d::<f32, _, _>(Strided::<3, 2>));
    let dilated = ("dilated", max_pool3d::<f32, _, _>(Same::<2, 2>));
    let adaptive = ("adaptive", adaptive_max_pool2d::<f32, _>());
    for (case, images, wanted) in [
        (&strided, &[2, 2, 7, 37][..], [0; 2]),
        (&dilated, &[1, 2, 4, 3, 33], [0; 2]),
        (&adaptive, &[1, 2, 9, 50], [4, 7]),
        // More taps than a byte counts, in boxes that start close together and far apart.
        (&adaptive, &[1, 2, 41, 40], [2, 3]),
        (&adaptive, &[1, 2, 20, 41], [1, 2]),
    ] {
        let (sizes, _) = case
            .1
            .definition
            .sizes(images, &[0, 0, wanted[0], wanted[1]]);
        for (special, one_in) in [
            (f64::NAN, 9),
            (f64::NAN, 200),
            (f64::NEG_INFINITY, 1),
            (2.0, 3),
        ] {
            let (mut arrays, mut dice) = (arrays(&sizes), Dice::new(0));
            let chosen = arrays[1].1.iter_mut().filter(|_| dice.one_in(one_in));
            chosen.for_each(|element| *element = special);
            assert!(check(case, &arrays, Layout::Contiguous, device));
        }
    }
    Ok(())
}

fn every_op_with_each_axis_empty<D: Device>(device: D) -> Outcome {
    for case in &each_op::<f32, D>() {
        let full = &[2, 2, 5, 5, 5][..case.1.definition.rank];
        for axis in 0..full.len() {
            let mut empty = full.to_vec();
            empty[axis] = 0;
            assert!(check_sizes(case, &empty, &empty, device));
            assert!(check_sizes(case, full, &empty, device));
            check_sizes(case, &empty, full, device);
        }
    }
    Ok(())
}

fn no_sizes_reach_out_of_bounds<D: Device>(device: D) -> Outcome {
    for (number, case) in (0..).zip(&each_case::<D>()) {
        let (definition, mut verdicts) = (case.1.definition, Vec::new());
        for seed in seeds(20).map(|seed| seed * 100 + number) {
            let dice = &mut Dice::new(seed);
            let [images, wanted] = [(); 2].map(|()| {
                let size = |axis| match axis {
                    _ if dice.one_in(24) => 0,
                    0 => dice.pick(&[1, 2, 3]),
                    1 => dice.pick(&[1, 2, 2, 2, 4, 4, 6]),
                    _ => dice.pick(&[1, 2, 3, 4, 5, 5, 6, 7, 8, 10]),
                };
                (0..definition.rank).map(size).collect::<Vec<_>>()
            });
            let (mut sizes, _) = definition.sizes(&images, &wanted);
            if dice.one_in(3) {
                let operand = dice.below(sizes.len());
                let axis = dice.below(sizes[operand].len());
                let size = &mut sizes[operand][axis];
                *size = dice.pick(&[0, size.saturating_sub(1), *size + 1, *size + 2]);
            }
            let mut arrays = arrays(&sizes);
            for Array(sizes, elements) in &mut arrays {
                if dice.one_in(4) {
                    repeat_along(elements, sizes, dice.below(sizes.len()));
                }
            }
            verdicts.push(check(case, &arrays, Layout::Seeded(seed), device));
        }
        let both = verdicts.contains(&true) && verdicts.contains(&false);
        assert!(both, "{} had only {verdicts:?}", case.0);
    }
    Ok(())
}

/// A running sum in `f32` would be off by a whole step of `f16`.
fn the_mean_of_a_large_window_does_not_drift<D: Device>(device: D) -> Outcome {
    for (height, width) in [(70_000, 1), (280, 250)] {
        let ones = Tensor::<_, f32, D>::ones((Dyn(1), Dyn(1), Dyn(height), Dyn(width)), device)?;
        let mean = ones.adaptive_avg_pool2d((Dyn(1), Dyn(1))).to_vec()?;
        assert_close(&[mean[0].into()], &[1.0], 1e-5, "the mean");
    }
    Ok(())
}

fn an_empty_axis_cannot_be_enlarged<D: Device>(device: D) -> Outcome {
    let arrays = arrays(&[vec![1, 1, 2, 2], vec![1, 1, 0, 2]]);
    let outcome = upsample_nearest2d::<f32, _>().run(&arrays, Layout::Contiguous, device);
    let error = outcome.unwrap_err().to_string();
    let ending = "cannot resize [1, 1, 0, 2] to [2, 2]: an axis is empty";
    assert!(error.ends_with(ending), "{error}");
    Ok(())
}

fn a_window_of_only_padding_has_no_gradient<D: Device>(device: D) -> Outcome {
    const NOTHING: f64 = f64::NEG_INFINITY;
    let pool = |upstream: &[f64], x: &[f64]| {
        let arrays = [upstream, x].map(|it| Array(vec![1, 1, it.len()], it.to_vec()));
        max_pool1d::<f32, _, _>(Window::<1, 1, 1>).run(&arrays, Layout::Reversed, device)
    };
    assert_eq!(
        pool(&[1.0, 2.0, 4.0], &[7.0])?,
        [vec![NOTHING, 7.0, NOTHING], vec![2.0]]
    );
    assert_eq!(pool(&[1.0, 2.0], &[])?, [vec![NOTHING; 2], vec![]]);
    Ok(())
}
