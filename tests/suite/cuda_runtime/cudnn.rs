//! When convolutions go to cuDNN. The op tests check their values, with it and then without.

use std::process::Command;

use tapeless::Result;
use tapeless::prelude::*;
use tapeless::shape::{Grouping, Windows};

use super::child::{has_stand_in, on_stand_in};
use super::driver_count;
use crate::support::{Outcome, Vector, assert_close, gpu, values};

type Images<D> = Tensor<shape![Dyn, Dyn, Dyn, Dyn], f32, D>;
type Operands<D> = (Images<D>, Images<D>, Vector<f32, D>);

#[differentiable(wrt(x, weight, bias))]
fn convolve<W: Windows<2>, G: Grouping, D: Device>(
    x: &Images<D>,
    weight: &Images<D>,
    bias: &Vector<f32, D>,
) -> Images<D> {
    x.conv2d(weight, Some(bias), W::default(), G::default())
        .retype()
}

/// Images of two channels, and a weight and a bias that keep both.
fn operands<D: Device>(
    seed: u64,
    [side, taps, groups]: [usize; 3],
    device: D,
) -> Result<Operands<D>> {
    let rng = &mut Rng::new(seed);
    let mut normal =
        |sizes: [usize; 4]| Images::normal(sizes.map(Dyn).into(), rng, Cpu)?.to_device(device);
    let bias = normal([2, 1, 1, 1])?.reshape((Dyn(2),));
    Ok((
        normal([2, 2, side, side])?,
        normal([2, 2 / groups, taps, taps])?,
        bias,
    ))
}

/// Both passes of a convolution that keeps the size, checked against the CPU's. Returns how many
/// calls of cuDNN they took.
fn calls<const TAPS: usize, G: Grouping>(seed: u64, gpu: Cuda, replayed: bool) -> Result<i64> {
    fn passes<const TAPS: usize, G: Grouping, D: Device>(
        seed: u64,
        device: D,
        replayed: bool,
    ) -> Result<Vec<f64>> {
        let (x, weight, bias) = operands(seed, [5, TAPS, G::COUNT], device)?;
        let step = || convolve::vjp::<Same<TAPS>, G, D>(&x, &weight, &bias, &x);
        let (y, of) = if replayed {
            device.replay(step)
        } else {
            step()
        }?;
        Ok([values(&y), values(&of.0), values(&of.1), values(&of.2)].concat())
    }

    let before = driver_count(c"convolutions");
    let found = passes::<TAPS, G, _>(seed, gpu, replayed)?;
    assert_close(
        &found,
        &passes::<TAPS, G, _>(seed, Cpu, false)?,
        1e-5,
        "both passes",
    );
    Ok(driver_count(c"convolutions") - before)
}

#[test]
fn each_problem_is_planned_once_and_unfolded_if_declined() -> Outcome {
    on_stand_in(&[], || {
        let gpu = Cuda::open(0)?;
        // The stand-in has no engine for the uneven padding of an even kernel.
        let all = |seed| {
            let counts = [
                calls::<3, Ungrouped>,
                calls::<3, Groups<2>>,
                calls::<2, Ungrouped>,
            ];
            counts
                .into_iter()
                .map(|calls| calls(seed, gpu, false))
                .collect::<Result<Vec<_>>>()
        };
        assert_eq!(all(0)?, [3, 3, 0]);
        let before = [c"heuristics", c"allocations"].map(driver_count);
        assert_eq!(all(1)?, [3, 3, 0]);
        assert_eq!([c"heuristics", c"allocations"].map(driver_count), before);
        Ok(())
    })
}

#[test]
fn convolutions_are_replayed_even_after_their_plans_were_dropped() -> Outcome {
    on_stand_in(&[], || {
        let gpu = Cuda::open(0)?;
        let replay = |seeds: std::ops::Range<u64>| {
            let before = driver_count(c"graph_launches");
            for seed in seeds {
                calls::<3, Ungrouped>(seed, gpu, true)?;
            }
            Ok::<_, tapeless::Error>(driver_count(c"graph_launches") - before)
        };
        assert_eq!(replay(0..4)?, 3);
        // More sizes than there is room for plans, and none is waited for.
        let weight = Images::ones([1; 4].map(Dyn).into(), gpu)?;
        let line = Images::ones([1, 1, 1, 2100].map(Dyn).into(), gpu)?;
        for length in 1..=2100 {
            let _ = line
                .narrow::<3, _>(0, Dyn(length))
                .conv2d(&weight, None, Same::<1>, Ungrouped);
        }
        let before = driver_count(c"heuristics");
        assert_eq!(replay(4..6)?, 2);
        assert_eq!(driver_count(c"heuristics"), before + 3);
        Ok(())
    })
}

fn assert_unused(setting: (&str, &str)) -> Outcome {
    on_stand_in(&[setting], || {
        assert_eq!(calls::<3, Ungrouped>(0, Cuda::open(0)?, false)?, 0);
        Ok(())
    })
}

#[test]
fn cudnn_8_is_not_used() -> Outcome {
    assert_unused(("TAPELESS_STAND_IN_CUDNN_VERSION", "8907"))
}

#[test]
fn nor_is_one_for_another_cuda_than_cublas_is() -> Outcome {
    assert_unused(("TAPELESS_STAND_IN_CUBLAS_VERSION", "120900"))
}

#[test]
fn it_can_be_switched_off() -> Outcome {
    assert_unused(("TAPELESS_CUDNN", "0"))
}

#[test]
fn the_op_tests_pass_without_it() {
    if gpu().is_none() || !has_stand_in() {
        return;
    }
    let run = Command::new(std::env::current_exe().unwrap())
        .args(["pytorch::windows::cuda::", "windows::sizes::cuda::"])
        .env("TAPELESS_CUDNN", "0")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&run.stdout);
    assert!(
        run.status.success() && report.contains("sizes_that_cross_tiles ... ok"),
        "{report}"
    );
}
