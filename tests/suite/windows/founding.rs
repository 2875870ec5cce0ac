//! A pooling past the launch grid's limits, and the projection whose backward pass was wrong.

#[path = "../../../examples/projection/mistakes.rs"]
mod mistakes;
#[path = "../../../examples/projection/project.rs"]
mod project;

use tapeless::prelude::*;
use tapeless::shape::Slide;
use tapeless::{ErrorKind, gradcheck};

use self::mistakes::Mistake;
use self::project::{Channels, View, Voxels, custom, derived};
use super::ops::{Array, max_pool1d};
use crate::support::{Outcome, alone, assert_values, on_each_device};
use crate::trials::Layout;

on_each_device!(
    pooling_reaches_every_one_of_70000_channels,
    the_first_of_equals_wins_a_pool,
    pooling_saves_one_byte_for_each_result,
    a_projection_adds_the_gradients_of_a_repeated_pixel,
    gradcheck_exposes_a_wrong_projection,
);

fn pooled<D: Device>(
    x: Array,
    upstream: Array,
    window: impl Slide,
    device: D,
) -> tapeless::Result<Vec<Vec<f64>>> {
    max_pool1d::<f32, _, _>(window).run(&[upstream, x], Layout::Contiguous, device)
}

fn pooling_reaches_every_one_of_70000_channels<D: Device>(device: D) -> Outcome {
    let x: Vec<_> = (0..280_000)
        .map(|at| f64::from(at % 2 == at / 2 % 2))
        .collect();
    let expected: Vec<_> = (0..)
        .zip(&x)
        .map(|(at, is_largest)| is_largest * f64::from(at / 2 + 1))
        .collect();
    let upstream = Array(vec![2, 70_000, 1], (1..=140_000).map(f64::from).collect());
    let found = pooled(Array(vec![2, 70_000, 2], x), upstream, Tiles::<2>, device)?;
    assert!(found == [vec![1.0; 140_000], expected]);
    Ok(())
}

fn the_first_of_equals_wins_a_pool<D: Device>(device: D) -> Outcome {
    let line = |elements: &[f64]| Array(vec![1, 1, elements.len()], elements.to_vec());
    let (x, upstream) = (line(&[1.0, 2.0, 2.0, 2.0]), line(&[1.0]));
    let expected = [vec![2.0], vec![0.0, 1.0, 0.0, 0.0]];
    // The CPU has one loop for windows side by side, and another for the rest.
    assert_eq!(
        pooled(x.clone(), upstream.clone(), Tiles::<4>, device)?,
        expected
    );
    assert_eq!(pooled(x, upstream, Window::<4>, device)?, expected);
    Ok(())
}

#[differentiable(wrt(x))]
fn sum_of_maxima<E: Float, D: Device>(
    x: &Tensor<shape![Dyn, Dyn, 5], E, D>,
) -> Tensor<shape![], E, D> {
    x.max_pool1d(Tiles::<5>).sum()
}

fn pooling_saves_one_byte_for_each_result<D: Device>(device: D) -> Outcome {
    alone(|| {
        const RESULTS: usize = 1 << 14;
        let x = Tensor::<_, f32, D>::ones((Dyn(2), Dyn(RESULTS / 2), Const), device)?;
        let before = device.memory().live_bytes;
        device.reset_peak_memory();
        let _ = sum_of_maxima::value_and_grad(&x)?;
        // The gradient and the winners. A GPU also spells out the upstream gradient of the sum.
        let (peak, most) = (
            device.memory().peak_bytes - before,
            (5 * 4 + 1 + 4) * RESULTS + 4096,
        );
        assert!(peak <= most, "{peak} bytes");
        Ok(())
    })
}

fn a_projection_adds_the_gradients_of_a_repeated_pixel<D: Device>(device: D) -> Outcome {
    let (features, view) = mistakes::small_case(device)?;
    let blind = View::new(&[], view.voxels, view.pixels, device)?;
    let upstream = Tensor::from_slice(&[1.0, 2.0, 3.0, 5.0], (Channels(1), Voxels(4)), device)?;
    for (view, volume, gradient) in [
        (view, [30.0, 0.0, 30.0, 10.0], [5.0, 0.0, 4.0]),
        (blind, [0.0; 4], [0.0; 3]),
    ] {
        for found in [
            derived::vjp(&features, &view, &upstream)?,
            custom::vjp(&features, &view, &upstream)?,
        ] {
            assert_values(&found.0, &volume);
            assert_values(&found.1, &gradient);
        }
    }
    Ok(())
}

fn gradcheck_exposes_a_wrong_projection<D: Device>(device: D) -> Outcome {
    let (features, view) = mistakes::small_case(device)?;
    gradcheck!(custom(&features, &view), wrt(features))?;
    for mistake in [
        Mistake::StartsFromTheUpstream,
        Mistake::AssignsWhereItShouldAdd,
    ] {
        let error = mistakes::check(mistake, device).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::GradientMismatch, "{error}");
    }
    Ok(())
}
