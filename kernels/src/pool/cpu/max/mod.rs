//! Max-pooling.

mod by_lines;
mod tiled;

use super::for_each_chunk;
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::scratch::Scratch;
use crate::cpu::sink::{Rows, Sink};
use crate::pool::axis::{Axis, Reach};
use crate::pool::{MaxPool, MaxPoolBackward, Pooling};

pub(in crate::pool) fn forward(mut launch: MaxPool<'_>) {
    let (pooling, isa) = (launch.pooling, Isa::best());
    let winners = launch.winners.as_mut().map(|winners| winners.host_bytes());
    if pooling.images.count() == 0 || pooling.results.count() == 0 {
        winners.unwrap_or_default().fill(0);
        return Sink::new(&mut launch.output).fill(isa, f64::NEG_INFINITY);
    }
    let boxes = Boxes::new(&pooling);
    let winners = winners.map(|bytes| Rows(bytes, boxes.winner_bytes_per_plane()));
    with_compute!(launch.input.dtype, T => {
        for_each_chunk::<T, _>(launch.input, launch.output, winners, |_, images, results, winners| {
            let mut unwanted = None;
            let winners = match winners {
                Some(Rows(bytes, _)) => bytes,
                None => &mut **unwanted.insert(Scratch::new(results.len() * boxes.winner_size)),
            };
            isa.run(
                #[inline(always)]
                |_| with_tile!(boxes, find_in_tiles(images, results, winners) else find),
            );
        });
    });
}

pub(in crate::pool) fn backward(mut launch: MaxPoolBackward<'_>) {
    let (pooling, isa) = (launch.pooling, Isa::best());
    if pooling.images.count() == 0 || pooling.results.count() == 0 {
        return Sink::new(&mut launch.output).fill(isa, 0.0);
    }
    let (boxes, winners) = (Boxes::new(&pooling), launch.winners.host_bytes());
    assert!(launch.winners.layout.is_contiguous() && launch.winners.dtype == pooling.tap_dtype());
    with_compute!(launch.upstream.dtype, T => {
        for_each_chunk::<T, _>(launch.upstream, launch.output, (), |plane, upstream, gradient, _| {
            let winners = &winners[plane * boxes.winner_bytes_per_plane()..];
            isa.run(
                #[inline(always)]
                |_| with_tile!(boxes, place_in_tiles(upstream, winners, gradient) else place),
            );
        });
    });
}

/// Calls `$tiled` with the height and width of the boxes as constants, if they have such a loop.
macro_rules! with_tile {
    ($boxes:ident, $tiled:ident $arguments:tt else $general:ident) => {
        match $boxes.tile {
            Some([1, 2]) => $boxes.$tiled::<_, 1, 2> $arguments,
            Some([1, 3]) => $boxes.$tiled::<_, 1, 3> $arguments,
            Some([1, 4]) => $boxes.$tiled::<_, 1, 4> $arguments,
            Some([1, 5]) => $boxes.$tiled::<_, 1, 5> $arguments,
            Some([2, 2]) => $boxes.$tiled::<_, 2, 2> $arguments,
            _ => $boxes.$general $arguments,
        }
    };
}
use with_tile;

#[inline(always)]
#[expect(clippy::neg_cmp_op_on_partial_ord, reason = "a NaN beats any number")]
fn beats<T: Compute>(value: T, best: T) -> bool {
    !(value <= best) & !best.is_nan()
}

struct Boxes {
    axes: [Axis; 3],
    reaches: [Vec<Reach>; 3],
    /// The height and width of the boxes, if they are flat and lie side by side.
    tile: Option<[usize; 2]>,
    /// The bytes of a tap's number.
    winner_size: usize,
}

impl Boxes {
    fn new(pooling: &Pooling) -> Self {
        let axes = pooling.axes();
        let is_tiled =
            axes.iter().all(Axis::has_tiles) && axes[0].is_tiled() && axes[0].kernel == 1;
        Self {
            axes,
            reaches: axes.each_ref().map(Axis::reaches),
            tile: is_tiled.then_some([axes[1].kernel, axes[2].kernel]),
            winner_size: pooling.tap_dtype().size(),
        }
    }

    fn winner_bytes_per_plane(&self) -> usize {
        self.axes.iter().map(|axis| axis.results).product::<usize>() * self.winner_size
    }
}
