//! Max-pooling. Small boxes that tile the plane have loops of their own, which vectorise.

use super::{NO_EXTRA, for_each_chunk};
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::scratch::Scratch;
use crate::cpu::sink::{Rows, Sink};
use crate::cpu::slices::copy_line;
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
        for_each_chunk::<T, _>(launch.upstream, launch.output, NO_EXTRA, |plane, upstream, gradient, _| {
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

    /// Whether tiles of this height follow each other in memory, through lines and planes.
    #[inline(always)]
    fn are_in_a_row<const HEIGHT: usize>(&self) -> bool {
        HEIGHT == 1 && self.axes.iter().all(Axis::is_tiled)
    }

    /// Where each line of tiles starts, in this many elements of whole planes.
    #[inline(always)]
    fn bands<const HEIGHT: usize>(&self, elements: usize) -> impl Iterator<Item = usize> {
        let [_, down, across] = self.axes;
        let planes = (0..elements).step_by(down.size * across.size);
        planes.flat_map(move |plane| {
            (0..down.results).map(move |band| plane + band * HEIGHT * across.size)
        })
    }

    #[inline(always)]
    fn find_in_tiles<T: Compute, const HEIGHT: usize, const WIDTH: usize>(
        &self,
        images: &[T],
        results: &mut [T],
        winners: &mut [u8],
    ) {
        let (across, count) = (self.axes[2], results.len());
        let mut joined = None;
        // Lines are often too short for vectors, so each row of the boxes is first put in one.
        let boxes = if self.are_in_a_row::<HEIGHT>() {
            images
        } else {
            let (joined, len) = (
                joined.insert(Scratch::new(count * HEIGHT * WIDTH)),
                across.results * WIDTH,
            );
            for (band, start) in self.bands::<HEIGHT>(images.len()).enumerate() {
                for row in 0..HEIGHT {
                    let line = &images[start + row * across.size..][..len];
                    copy_line(line, &mut joined[row * count * WIDTH + band * len..][..len]);
                }
            }
            joined
        };
        let boxes = boxes.as_chunks::<WIDTH>().0;
        let rows: [_; HEIGHT] = std::array::from_fn(|row| &boxes[row * count..][..count]);
        let winners = &mut winners[..count];
        for at in 0..count {
            let (mut best, mut winner) = (rows[0][at][0], 0_u32);
            for tap in 1..HEIGHT * WIDTH {
                let value = rows[tap / WIDTH][at][tap % WIDTH];
                let wins = beats(value, best);
                best = if wins { value } else { best };
                winner = if wins { tap as u32 } else { winner };
            }
            (results[at], winners[at]) = (best, winner as u8);
        }
    }

    #[inline(always)]
    fn place_in_tiles<T: Compute, const HEIGHT: usize, const WIDTH: usize>(
        &self,
        upstream: &[T],
        winners: &[u8],
        gradient: &mut [T],
    ) {
        let Axis {
            size: width,
            results,
            ..
        } = self.axes[2];
        let len = if self.are_in_a_row::<HEIGHT>() {
            upstream.len()
        } else {
            results
        };
        // The zeros are still in the cache when the winners land on them.
        gradient.fill(T::ZERO);
        let lines = upstream.chunks(len).zip(winners.chunks(len));
        for ((upstream, winners), start) in lines.zip(self.bands::<HEIGHT>(gradient.len())) {
            let band = &mut gradient[start..];
            for (at, (&value, &winner)) in upstream.iter().zip(winners).enumerate() {
                let (row, column) = match usize::from(winner) {
                    tap if HEIGHT == 1 => (0, tap),
                    tap => (tap / WIDTH, tap % WIDTH),
                };
                band[row * width + at * WIDTH + column] = value;
            }
        }
    }

    /// Visits the first `count` boxes, with the number of each, its first offset and its taps.
    #[inline(always)]
    fn for_each(&self, count: usize, mut visit: impl FnMut(usize, usize, [usize; 3])) {
        let [depth, height, width] = self.axes.map(|axis| axis.size);
        let (mut plane, mut number) = (0, 0);
        while number < count {
            for deep in &self.reaches[0] {
                for down in &self.reaches[1] {
                    let line = ((plane * depth + deep.first) * height + down.first) * width;
                    for across in &self.reaches[2] {
                        visit(
                            number,
                            line + across.first,
                            [deep.count, down.count, across.count],
                        );
                        number += 1;
                    }
                }
            }
            plane += 1;
        }
    }

    /// How far a tap is from the first of its box.
    #[inline(always)]
    fn distance(&self, [z, y, x]: [usize; 3]) -> usize {
        let [deep, down, across] = &self.axes;
        (z * deep.dilation * down.size + y * down.dilation) * across.size + x * across.dilation
    }

    fn find<T: Compute>(&self, images: &[T], results: &mut [T], winners: &mut [u8]) {
        let [_, height, width] = self.axes.map(|axis| axis.most_taps);
        self.for_each(results.len(), |number, first, taps| {
            let (mut best, mut winner) = (T::NEG_INFINITY, 0);
            for z in 0..taps[0] {
                for y in 0..taps[1] {
                    for x in 0..taps[2] {
                        let value = images[first + self.distance([z, y, x])];
                        let wins = beats(value, best);
                        best = std::hint::select_unpredictable(wins, value, best);
                        let tap = (z * height + y) * width + x;
                        winner = std::hint::select_unpredictable(wins, tap, winner);
                    }
                }
            }
            results[number] = best;
            match self.winner_size {
                1 => winners[number] = winner as u8,
                _ => winners.as_chunks_mut().0[number] = (winner as u32).to_ne_bytes(),
            }
        });
    }

    fn place<T: Compute>(&self, upstream: &[T], winners: &[u8], gradient: &mut [T]) {
        let [_, height, width] = self.axes.map(|axis| axis.most_taps);
        gradient.fill(T::ZERO);
        self.for_each(upstream.len(), |number, first, taps| {
            let winner = match self.winner_size {
                1 => usize::from(winners[number]),
                _ => u32::from_ne_bytes(winners.as_chunks().0[number]) as usize,
            };
            if !taps.contains(&0) {
                let line = winner / width;
                let at = first + self.distance([line / height, line % height, winner % width]);
                gradient[at] = gradient[at] + upstream[number];
            }
        });
    }
}
