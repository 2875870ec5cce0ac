//! Mistakes with indices that end in an illegal memory access, or a wrong answer, elsewhere.

use tapeless::data::GraphBatch;
use tapeless::prelude::*;
use tapeless::{ErrorKind, Pass, Result};

use super::{Ids, assert_refused, ids};
use crate::support::{Outcome, Vector, assert_values, on_each_device, vector};

on_each_device!(
    edges_from_before_pooling_are_refused,
    a_spline_holds_at_both_ends_of_its_range,
    a_spline_coordinate_out_of_range_names_its_edge,
    a_selector_means_one_thing_as_indices_and_another_as_a_mask,
    a_repeated_index_adds_its_gradients,
    a_token_past_the_table_is_located,
    an_edge_cannot_reach_the_next_graph,
    an_empty_segment_is_zero,
    the_first_of_a_tie_wins_its_segment,
    a_projection_needs_no_custom_backward,
);

#[differentiable(wrt(x))]
fn picked<D: Device>(x: &Vector<f32, D>, ids: &Ids<D>) -> Vector<f32, D> {
    x.index_select::<0, _>(ids)
}

#[differentiable(wrt(x))]
fn pooled<D: Device>(x: &Vector<f32, D>, clusters: &Ids<D>) -> Vector<f32, D> {
    x.segment_max(clusters)
}

fn edges_from_before_pooling_are_refused<D: Device>(device: D) -> Outcome {
    let clusters: Vec<_> = (0..1200).map(|node| node % 310).collect();
    let coarse = pooled(&vector(&[1.0; 1200], device), &ids(&clusters, 310, device)?);
    // Both would fit, so checking the values would let this step pass and fail a later one.
    let sources = ids(&[5, 309], 1200, device)?;
    let run = || picked::vjp(&coarse, &sources, &vector(&[1.0, 2.0], device));
    assert_refused(
        run(),
        "indices into an axis of size 1200 were used on one of size 310",
    );
    let (first, second) = (run().unwrap_err(), run().unwrap_err());
    assert_eq!(
        (first.op(), first.pass()),
        ("index_select", Some(Pass::Forward))
    );
    assert_eq!(first.to_string(), second.to_string());
    Ok(())
}

/// An open linear spline through three weights, at each edge's coordinate `u`.
#[differentiable(wrt(weights, x, u))]
fn spline<D: Device>(
    weights: &Tensor<shape![3], f32, D>,
    x: &Vector<f32, D>,
    u: &Vector<f32, D>,
) -> Result<Vector<f32, D>> {
    let interval = u.to_bins(0.0, 1.0, Const::<2>)?;
    let fraction = 2.0 * u - interval.cast::<f32>();
    let below = weights
        .narrow::<0, _>(0, Const::<2>)
        .index_select::<0, _>(interval);
    let above = weights
        .narrow::<0, _>(1, Const::<2>)
        .index_select::<0, _>(interval);
    Ok(x * ((1.0 - fraction) * below + fraction * above))
}

fn a_spline_holds_at_both_ends_of_its_range<D: Device>(device: D) -> Outcome {
    let (weights, x) = (
        Tensor::new([1.0, 2.0, 4.0], device)?,
        vector(&[10.0], device),
    );
    for (u, value, of_weights, of_x, of_u) in [
        (0.0, 10.0, [10.0, 0.0, 0.0], 1.0, 20.0),
        (0.25, 15.0, [5.0, 5.0, 0.0], 1.5, 20.0),
        (1.0, 40.0, [0.0, 0.0, 10.0], 4.0, 40.0),
    ] {
        let upstream = vector(&[1.0], device);
        let (found, gradients) = spline::vjp(&weights, &x, &vector(&[u], device), &upstream)?;
        assert_values(&found, &[value]);
        assert_values(&gradients.0, &of_weights);
        assert_values(&gradients.1, &[of_x]);
        assert_values(&gradients.2, &[of_u]);
    }
    Ok(())
}

fn a_spline_coordinate_out_of_range_names_its_edge<D: Device>(device: D) -> Outcome {
    let (weights, x) = (
        Tensor::new([1.0, 2.0, 4.0], device)?,
        vector(&[10.0; 3], device),
    );
    for u in [-0.5, -0.1, 1.25, f32::NAN] {
        let run = || spline::vjp(&weights, &x, &vector(&[0.5, u, 7.0], device), &x);
        assert_refused(
            run(),
            &format!("the value at [1] is {u}, outside the range 0..=1"),
        );
        let error = run().unwrap_err();
        assert_eq!(
            (error.kind(), error.pass()),
            (ErrorKind::IndexOutOfRange, Some(Pass::Forward))
        );
    }
    Ok(())
}

#[differentiable(wrt(x))]
fn masked<D: Device>(x: &Vector<f32, D>, mask: &Vector<bool, D>) -> Vector<f32, D> {
    x.masked_select(mask)
}

fn a_selector_means_one_thing_as_indices_and_another_as_a_mask<D: Device>(device: D) -> Outcome {
    let (x, selector) = (
        vector(&[10.0, 20.0, 30.0], device),
        vector(&[1, 0, 1], device),
    );
    let ones = |count| vector(&vec![1.0; count], device);
    let (value, gradient) = picked::vjp(&x, &selector.to_indices(Dyn(3))?, &ones(3))?;
    assert_values(&value, &[20.0, 10.0, 20.0]);
    assert_values(&gradient, &[1.0, 2.0, 0.0]);
    let (value, gradient) = masked::vjp(&x, &selector.cast(), &ones(2))?;
    assert_values(&value, &[10.0, 30.0]);
    assert_values(&gradient, &[1.0, 0.0, 1.0]);
    Ok(())
}

fn a_repeated_index_adds_its_gradients<D: Device>(device: D) -> Outcome {
    let (x, upstream) = (
        vector(&[1.0, 2.0, 3.0], device),
        vector(&[1.0, 10.0, 100.0], device),
    );
    let (_, gradient) = picked::vjp(&x, &ids(&[0, 0, 2], 3, device)?, &upstream)?;
    assert_values(&gradient, &[11.0, 0.0, 100.0]);
    Ok(())
}

#[differentiable(wrt(table))]
fn looked_up<D: Device>(
    table: &EmbeddingOf<Dyn, Const<2>, f32, D>,
    tokens: &Tensor<shape![2, 2], Index<Dyn>, D>,
) -> Tensor<shape![2, 2, 2], f32, D> {
    table.forward(tokens)
}

fn a_token_past_the_table_is_located<D: Device>(device: D) -> Outcome {
    let table = EmbeddingOf::with_dims(Dyn(4), Const, &mut Rng::new(0), device)?;
    let tokens = Tensor::new([[1i64, 3], [2, 4]], device)?;
    let ending = "the value at [1, 1] is 4, not a whole number in 0..4";
    assert_refused(tokens.to_indices(Dyn(4)), ending);

    let upstream = Tensor::new([[[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]], device)?;
    let too_wide = looked_up::vjp(&table, &tokens.to_indices(Dyn(5))?, &upstream);
    assert_refused(
        too_wide,
        "indices into an axis of size 5 were used on one of size 4",
    );

    let tokens = Tensor::new([[1i64, 3], [2, 3]], device)?.to_indices(Dyn(4))?;
    let (_, gradients) = looked_up::vjp(&table, &tokens, &upstream)?;
    let gradient = gradients.get(&table.weight)?.expect("the table is trained");
    assert_values(&gradient, &[0.0, 0.0, 1.0, 2.0, 5.0, 6.0, 10.0, 12.0]);
    Ok(())
}

fn an_edge_cannot_reach_the_next_graph<D: Device>(device: D) -> Outcome {
    let batch = |last: i32| {
        let graphs = [(3, vec![[0, 1], [1, last]]), (0, vec![]), (2, vec![[1, 0]])];
        GraphBatch::<Dyn, Dyn, Dyn, D>::new(graphs, device)
    };
    assert_refused(
        batch(3),
        "edge 1 of graph 0 has node 3, outside the range 0..3",
    );
    assert_refused(
        batch(-1),
        "edge 1 of graph 0 has node -1, outside the range 0..3",
    );
    let GraphBatch {
        sources,
        targets,
        graphs,
    } = batch(2)?;
    assert_eq!(
        (sources.to_vec()?, targets.to_vec()?),
        (vec![0, 1, 4], vec![1, 2, 3])
    );
    assert_eq!(graphs.to_vec()?, [0, 0, 0, 2, 2]);
    assert_eq!(
        (sources.bound(), targets.bound(), graphs.bound()),
        (Dyn(5), Dyn(5), Dyn(3))
    );
    Ok(())
}

fn an_empty_segment_is_zero<D: Device>(device: D) -> Outcome {
    let (x, upstream) = (
        vector(&[-3.0, -1.0, -2.0], device),
        vector(&[10.0, 20.0, 30.0], device),
    );
    let (value, gradient) = pooled::vjp(&x, &ids(&[0, 0, 2], 3, device)?, &upstream)?;
    assert_values(&value, &[-1.0, 0.0, -2.0]);
    assert_values(&gradient, &[0.0, 10.0, 30.0]);
    Ok(())
}

fn the_first_of_a_tie_wins_its_segment<D: Device>(device: D) -> Outcome {
    let x = vector(&[1.0, 2.0, 2.0, 2.0], device);
    let (_, gradient) = pooled::vjp(&x, &ids(&[0; 4], 1, device)?, &vector(&[1.0], device))?;
    assert_values(&gradient, &[0.0, 1.0, 0.0, 0.0]);
    Ok(())
}

#[differentiable(wrt(features))]
fn projected<D: Device>(
    features: &Vector<f32, D>,
    voxels: &Ids<D>,
    pixels: &Ids<D>,
) -> Result<Vector<f32, D>> {
    let empty = Vector::<f32, D>::zeros((voxels.bound(),), features.device())?;
    Ok(empty.index_copy::<0, _, _>(voxels, features.index_select::<0, _>(pixels)))
}

fn a_projection_needs_no_custom_backward<D: Device>(device: D) -> Outcome {
    let features = vector(&[10.0, 20.0, 30.0], device);
    let upstream = vector(&[1.0, 2.0, 3.0, 5.0], device);
    let (voxels, pixels) = (ids(&[0, 2, 3], 4, device)?, ids(&[2, 2, 0], 3, device)?);
    let (value, gradient) = projected::vjp(&features, &voxels, &pixels, &upstream)?;
    assert_values(&value, &[30.0, 0.0, 30.0, 10.0]);
    assert_values(&gradient, &[5.0, 0.0, 4.0]);
    Ok(())
}
