//! Softmax on the CPU.
//!
//! Rows are taken a tile at a time, and the exponentials of a whole tile in one loop, which keeps
//! the vectors full however short the rows are.

use super::{Scale, Softmax, SoftmaxBackward};
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::scratch::{Scratch, TILE, tiles};
use crate::cpu::sink::{Rows, Sink, share_out};
use crate::cpu::slices::{map_into, max, sum, to_probabilities};
use crate::cpu::source::Source;
use crate::cpu::walk::{Walk, with_axis_last};
use crate::{Input, Layout, Output, Sizes};

pub(super) fn forward(launch: Softmax<'_>, isa: Isa) {
    let Softmax {
        scale,
        input,
        axis,
        output,
    } = launch;
    with_compute!(input.dtype, T => {
        for_each_tile::<T, 1>(isa, [input], axis, output, |len, [scores], result, spare| {
            isa.run(
                #[inline(always)]
                |isa| normalize(isa, scale, len, scores, result, spare),
            );
        });
    });
}

pub(super) fn backward(launch: SoftmaxBackward<'_>, isa: Isa) {
    let SoftmaxBackward {
        scale,
        result,
        upstream,
        axis,
        output,
    } = launch;
    with_compute!(result.dtype, T => {
        for_each_tile::<T, 2>(isa, [result, upstream], axis, output, |len, [result, upstream], gradient, _| {
            isa.run(
                #[inline(always)]
                |isa| pull_back(isa, scale, len, result, upstream, gradient),
            );
        });
    });
}

#[inline(always)]
fn normalize<T: Compute>(
    isa: Isa,
    scale: Scale,
    len: usize,
    scores: &[T],
    result: &mut [T],
    spare: &mut [T],
) {
    for (scores, shifted) in scores.chunks_exact(len).zip(spare.chunks_exact_mut(len)) {
        let top = max(scores);
        map_into(scores, shifted, |score| score - top);
    }
    match scale {
        Scale::Linear => {
            for weight in &mut *spare {
                *weight = weight.exp_on(isa);
            }
            for (weights, result) in spare.chunks_exact(len).zip(result.chunks_exact_mut(len)) {
                let share = T::ONE / sum(weights);
                map_into(weights, result, |weight| weight * share);
            }
        }
        Scale::Log => {
            result.copy_from_slice(spare);
            to_probabilities(isa, result);
            for (shifted, result) in spare.chunks_exact(len).zip(result.chunks_exact_mut(len)) {
                let log_total = sum(result).log_on(isa);
                map_into(shifted, result, |score| score - log_total);
            }
        }
    }
}

#[inline(always)]
fn pull_back<T: Compute>(
    isa: Isa,
    scale: Scale,
    len: usize,
    result: &[T],
    upstream: &[T],
    gradient: &mut [T],
) {
    match scale {
        Scale::Linear => {
            for ((product, &result), &upstream) in gradient.iter_mut().zip(result).zip(upstream) {
                *product = result * upstream;
            }
        }
        Scale::Log => {
            gradient.copy_from_slice(result);
            to_probabilities(isa, gradient);
        }
    }
    let rows = result.chunks_exact(len).zip(upstream.chunks_exact(len));
    for ((result, upstream), gradient) in rows.zip(gradient.chunks_exact_mut(len)) {
        match scale {
            Scale::Linear => {
                let mean = sum(gradient);
                for ((gradient, &result), &upstream) in
                    gradient.iter_mut().zip(result).zip(upstream)
                {
                    *gradient = result * (upstream - mean);
                }
            }
            Scale::Log => {
                let total = sum(upstream);
                for (probability, &upstream) in gradient.iter_mut().zip(upstream) {
                    *probability = upstream - *probability * total;
                }
            }
        }
    }
}

/// Calls `compute(row length, inputs, output, spare)` on equally long slices of whole rows, where
/// a row runs along `axis`.
fn for_each_tile<T: Compute, const N: usize>(
    isa: Isa,
    inputs: [Input<'_>; N],
    axis: usize,
    mut output: Output<'_>,
    compute: impl Fn(usize, [&[T]; N], &mut [T], &mut [T]) + Sync,
) {
    let sizes = inputs[0].layout.sizes;
    for input in &inputs {
        assert_eq!((input.dtype, input.layout.sizes), (output.dtype, sizes));
    }
    let sink = Sink::new(&mut output);
    let (count, len) = (sizes.count(), sizes[axis]);
    assert_eq!(sink.len(), count);
    if count == 0 {
        return;
    }
    let sources = inputs.map(|input| Source::viewed_as(input, &with_axis_last(input.layout, axis)));
    // The output divides between threads only at whole slabs: `axis` and the axes after it.
    let width: usize = sizes[axis + 1..].iter().product();
    let slab = len * width;
    let tile_len = (TILE / len).max(1) * len;
    share_out(
        &mut Rows(sink, slab),
        count / slab,
        count,
        |slabs, Rows(sink, _)| {
            let scattered = (width > 1).then(|| {
                let own = Layout::contiguous(Sizes::new(&[slabs.len(), len, width]));
                Walk::new(&with_axis_last(&own, 1))
            });
            let mut scratch = Scratch::new((N + 2) * tile_len);
            let start = slabs.start * slab;
            for tile in tiles(0..sink.len(), tile_len) {
                let mut slots = scratch.chunks_exact_mut(tile.len());
                let mut slot = || slots.next().expect("there is a slot for each use");
                let (result, spare) = (slot(), slot());
                let positions = start + tile.start..start + tile.end;
                let rows = sources
                    .each_ref()
                    .map(|source| source.read(isa, positions.clone(), slot()));
                if let Some(walk) = &scattered {
                    compute(len, rows, result, spare);
                    sink.scatter(isa, walk, tile.start, result);
                } else {
                    sink.produce(isa, tile, result, |result| {
                        compute(len, rows, result, spare)
                    });
                }
            }
        },
    );
}
