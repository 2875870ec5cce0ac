//! What is refused at run time, and in which words.

use tapeless::Result;
use tapeless::data::GraphBatch;
use tapeless::prelude::*;

use super::applied::{Block, Op, applied};
use super::{assert_refused, ids};
use crate::support::{Outcome, Vector, on_each_device, vector};

on_each_device!(
    operands_must_fit_their_indices,
    masks_and_counts_must_fit,
    only_whole_numbers_in_range_become_indices,
    bins_cover_their_range,
    constructors_check_their_bounds,
);

fn operands_must_fit_their_indices<D: Device>(device: D) -> Outcome {
    let sizes = |a, n| (Dyn(a), Dyn(n), Dyn(1));
    let x = Block::<f64, D>::zeros(sizes(2, 3), device)?;
    let stale = "indices into an axis of size 2 were used on one of size 3";
    let short =
        "3 indices into axis 1 of sizes [2, 3, 1] need a source of sizes [2, 3, 1], not [2, 4, 1]";
    let unmatched = "indices of sizes [1, 3, 1] must match sizes [2, 3, 1] on every axis but 1";
    for (op, outer, bound, ending) in [
        (Op::Select, 2, 2, stale),
        (Op::Embedding, 2, 2, stale),
        (Op::Gather, 2, 2, stale),
        (Op::Add, 2, 2, stale),
        (Op::Copy, 2, 2, stale),
        (Op::Gather, 1, 3, unmatched),
        (Op::Add, 2, 3, short),
        (Op::Copy, 2, 3, short),
        (
            Op::SegmentMean,
            2,
            3,
            "sizes [4, 2, 1] need an id for each row, but 3 were given",
        ),
    ] {
        let source = Block::zeros(sizes(2, 4), device)?;
        let each = Tensor::from_indices(&vec![0; outer * 3], sizes(outer, 3), Dyn(bound), device)?;
        let error =
            applied::vjp(op, &x, &source, &ids(&[0; 3], bound, device)?, &each, &x).unwrap_err();
        assert!(error.to_string().ends_with(ending), "{op:?}: {error}");
    }
    Ok(())
}

#[differentiable(wrt(x))]
fn chosen<D: Device>(x: &Vector<f32, D>, mask: &Vector<bool, D>, way: usize) -> Vector<f32, D> {
    match way {
        0 => x.masked_select(mask),
        1 => x.masked_fill(mask, 0),
        2 => x.index_select::<0, _>(mask.nonzero()),
        _ => x.topk::<0, _>(Dyn(way)).0,
    }
}

fn masks_and_counts_must_fit<D: Device>(device: D) -> Outcome {
    let (x, mask) = (vector(&[1.0, 2.0], device), vector(&[true], device));
    let run = |way| chosen::vjp(&x, &mask, way, &x);
    assert_refused(run(0), "a mask of sizes [1] does not fit sizes [2]");
    assert_refused(run(1), "a mask of sizes [1] does not fit sizes [2]");
    assert_refused(
        run(2),
        "indices into an axis of size 1 were used on one of size 2",
    );
    assert_refused(run(3), "cannot choose 3 along axis 0 of sizes [2]");
    Ok(())
}

fn only_whole_numbers_in_range_become_indices<D: Device>(device: D) -> Outcome {
    let refusal =
        |value: &dyn std::fmt::Display| format!("[1] is {value}, not a whole number in 0..3");
    for value in [-1.0, -0.5, 1.5, 3.0, f32::INFINITY, f32::NAN] {
        assert_refused(
            vector(&[2.0, value], device).to_indices(Dyn(3)),
            &refusal(&value),
        );
    }
    // The first of these would wrap around to an index in range.
    for value in [(1 << 32) + 1, -1, i64::MAX, i64::MIN] {
        assert_refused(
            vector(&[2, value], device).to_indices(Dyn(3)),
            &refusal(&value),
        );
    }
    assert_refused(ids(&[2, 3], 9, device)?.to_indices(Dyn(3)), &refusal(&3));
    assert_eq!(ids(&[2, 0], 9, device)?.to_indices(Dyn(3))?.bound(), Dyn(3));
    assert_eq!(
        ids(&[2, 0], 3, device)?.to_indices(Const::<9>)?.to_vec()?,
        [2, 0]
    );
    assert_eq!(
        vector(&[-0.0, 2.0], device)
            .cast::<f16>()
            .to_indices(Dyn(3))?
            .to_vec()?,
        [0, 2]
    );
    assert_eq!(
        vector::<u8, D>(&[], device).to_indices(Dyn(0))?.sizes(),
        [0]
    );

    let mut long = vec![0; 140_000];
    (long[139_998], long[139_999]) = (7, 8);
    let strided = vector(&long, device).reshape((Dyn(70_000), Const::<2>)).t();
    assert_refused(
        strided.to_indices(Dyn(3)),
        "[0, 69999] is 7, not a whole number in 0..3",
    );
    Ok(())
}

fn bins_cover_their_range<D: Device>(device: D) -> Outcome {
    let x = vector(&[-1.0, -0.01, 0.0, 1.0, 3f64.next_down(), 3.0], device);
    assert_eq!(
        x.to_bins(-1.0, 3.0, Const::<4>)?.to_vec()?,
        [0, 0, 1, 2, 3, 3]
    );
    // In `f32`, each of these is just past the `f64` of the same name.
    let ends = vector(&[-0.1f32, 0.1], device);
    assert_eq!(ends.to_bins(-0.1, 0.1, Dyn(4))?.to_vec()?, [0, 3]);
    let past = vector(&[0.1f32.next_up()], device).to_bins(-0.1, 0.1, Dyn(4));
    assert_refused(past, "is 0.10000001, outside the range -0.1..=0.1");
    let infinite = vector(&[f16::INFINITY], device).to_bins(0.0, 1e6, Dyn(4));
    assert_refused(infinite, "is inf, outside the range 0..=1000000");
    assert_refused(x.to_bins(-1.0, 3.0, Dyn(0)), "the range -1..=3 into 0 bins");
    assert_refused(x.to_bins(3.0, 3.0, Dyn(2)), "the range 3..=3 into 2 bins");
    assert_refused(
        x.to_bins(-1.0, f64::INFINITY, Dyn(2)),
        "the range -1..=inf into 2 bins",
    );
    Ok(())
}

fn constructors_check_their_bounds<D: Device>(device: D) -> Outcome {
    let (rng, huge) = (&mut Rng::new(0), Dyn((1 << 32) + 1));
    let too_many = "an index can reach 2^32 positions, but this axis has 4294967297";
    assert_refused(Tensor::arange(huge, device), too_many);
    assert_refused(Tensor::randperm(huge, rng, device), too_many);
    assert_refused(Tensor::randint((), huge, rng, device), too_many);
    assert_refused(vector(&[0], device).to_indices(huge), too_many);
    let no_index = "there is no index in 0..0 to fill sizes [2] with";
    assert_refused(Tensor::randint((Dyn(2),), Dyn(0), rng, device), no_index);
    let batch: Result<GraphBatch<Dyn, Const<3>, Dyn, D>> = GraphBatch::new([(2, [[0, 1]])], device);
    assert_refused(batch, "the type of the batch has 3 nodes, but 2 were given");
    assert_eq!(*rng, Rng::new(0));
    Ok(())
}
