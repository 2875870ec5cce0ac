//! Normalizes rows on the CPU. Each row is finished while it is still in the cache.

use super::{Grouped, Normalize, NormalizeBackward, three_sizes};
use crate::Input;
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::row_folds::{self, TOGETHER, dots};
use crate::cpu::scratch::{Scratch, TILE, tiles};
use crate::cpu::sink::{Rows, Sink, share_out};
use crate::cpu::slices::map_into;
use crate::cpu::source::Source;

pub(super) fn forward(launch: Normalize<'_>, isa: Isa) {
    with_compute!(launch.grouped.input.dtype, T => forward_as::<T>(launch, isa));
}

pub(super) fn backward(launch: NormalizeBackward<'_>, isa: Isa) {
    with_compute!(launch.grouped.input.dtype, T => backward_as::<T>(launch, isa));
}

/// A weight and a bias for each channel.
struct Affine<T> {
    weights: Scratch<T>,
    biases: Scratch<T>,
    groups: usize,
    positions: usize,
}

impl<T: Compute> Affine<T> {
    fn new(isa: Isa, grouped: Grouped<'_>, bias: Option<Input<'_>>) -> Self {
        let [_, channels, positions] = three_sizes(grouped.input);
        let widened = |input: Option<Input<'_>>, otherwise| {
            let mut values = Scratch::new(channels);
            match input {
                Some(input) => Source::new(input).copy_to(isa, 0, Sink::of(&mut values)),
                None => values.fill(otherwise),
            }
            values
        };
        Self {
            weights: widened(grouped.weight, T::ONE),
            biases: widened(bias, T::ZERO),
            groups: grouped.groups,
            positions,
        }
    }

    /// Replaces each value of a row with `value * scale * weight + bias`.
    #[inline(always)]
    fn apply(&self, row: usize, scale: T, values: &mut [T]) {
        let first = match self.groups {
            1 => 0,
            groups => row % groups * (self.weights.len() / groups),
        };
        let channels = self.weights[first..].iter().zip(&self.biases[first..]);
        if self.positions == 1 {
            for (value, (&weight, &bias)) in values.iter_mut().zip(channels) {
                *value = *value * scale * weight + bias;
            }
            return;
        }
        for (values, (&weight, &bias)) in values.chunks_exact_mut(self.positions).zip(channels) {
            for value in values {
                *value = *value * scale * weight + bias;
            }
        }
    }
}

#[inline(always)]
fn means_if<T: Compute>(centred: bool, rows: &[T], len: usize) -> [T; TOGETHER] {
    match centred {
        true => row_folds::means(rows, len),
        false => [T::ZERO; TOGETHER],
    }
}

/// Short rows are taken several at a time, and each stage is done to all of them. Otherwise every
/// row would wait for its own sums and divisions.
fn rows_per_tile(len: usize) -> usize {
    (2 * TILE / len).clamp(1, TOGETHER)
}

fn forward_as<T: Compute>(mut launch: Normalize<'_>, isa: Isa) {
    let (grouped, epsilon) = (launch.grouped, launch.epsilon);
    let ((rows, len), source) = (grouped.rows(), Source::new(grouped.input));
    let (affine, together) = (
        Affine::<T>::new(isa, grouped, launch.bias),
        rows_per_tile(len),
    );
    let statistics = (launch.means.host::<T>(), launch.scales.host::<T>());
    share_out(
        &mut (Rows(Sink::new(&mut launch.output), len), statistics),
        rows,
        rows * len / 2,
        |part, (Rows(sink, _), (means, scales))| {
            let [mut spare, mut unrounded] = [(); 2].map(|()| Scratch::<T>::new(together * len));
            for tile in tiles(part.clone(), together) {
                let own = tile.start - part.start..tile.end - part.start;
                let values = source.read(isa, tile.start * len..tile.end * len, &mut spare);
                let (means, scales) = (&mut means[own.clone()], &mut scales[own.clone()]);
                sink.produce(
                    isa,
                    own.start * len..own.end * len,
                    &mut unrounded,
                    |results| {
                        isa.run(
                            #[inline(always)]
                            |_| {
                                centre(grouped.centred, len, values, results, means);
                                let squares =
                                    dots(results.chunks_exact(len).map(|row| [row; 2]), len);
                                for (scale, squares) in scales.iter_mut().zip(squares) {
                                    let variance = squares / len as f64;
                                    *scale = T::rounded((variance + epsilon).sqrt().recip());
                                }
                                let rows = results.chunks_exact_mut(len).zip(&*scales);
                                for (row, (result, &scale)) in tile.zip(rows) {
                                    affine.apply(row, scale, result);
                                }
                            },
                        );
                    },
                );
            }
        },
    );
}

/// Writes the mean of each row of `values`, and the rows without it.
#[inline(always)]
fn centre<T: Compute>(centred: bool, len: usize, values: &[T], results: &mut [T], means: &mut [T]) {
    means.copy_from_slice(&means_if(centred, values, len)[..means.len()]);
    let rows = values.chunks_exact(len).zip(results.chunks_exact_mut(len));
    for ((row, result), &mut mean) in rows.zip(means) {
        map_into(row, result, |value| value - mean);
    }
}

fn backward_as<T: Compute>(mut launch: NormalizeBackward<'_>, isa: Isa) {
    let grouped = launch.grouped;
    let ((rows, len), source) = (grouped.rows(), Source::new(grouped.input));
    let (affine, together) = (Affine::<T>::new(isa, grouped, None), rows_per_tile(len));
    let upstream = Source::new(launch.upstream);
    let (means, scales) = (launch.means.host::<T>(), launch.scales.host::<T>());
    share_out(
        &mut Rows(Sink::new(&mut launch.output), len),
        rows,
        rows * len,
        |part, Rows(sink, _)| {
            let [mut spare, mut standard, mut unrounded] =
                [(); 3].map(|()| Scratch::<T>::new(together * len));
            for tile in tiles(part.clone(), together) {
                let own = (tile.start - part.start) * len..(tile.end - part.start) * len;
                let values = source.read(isa, tile.start * len..tile.end * len, &mut spare);
                let standard = &mut standard[..values.len()];
                sink.produce(isa, own, &mut unrounded, |gradients| {
                    upstream.copy_to(isa, tile.start * len, Sink::of(gradients));
                    isa.run(
                        #[inline(always)]
                        |_| {
                            for (own, row) in tile.clone().enumerate() {
                                let (at, mean, scale) = (own * len, means[row], scales[row]);
                                let (values, standard) =
                                    (&values[at..][..len], &mut standard[at..]);
                                map_into(values, standard, |value| (value - mean) * scale);
                                affine.apply(row, T::ONE, &mut gradients[at..][..len]);
                            }
                            project(grouped.centred, len, standard, &scales[tile], gradients);
                        },
                    );
                });
            }
        },
    );
}

/// Turns the gradients of the `standard` rows into those of the rows that they were made from.
#[inline(always)]
fn project<T: Compute>(
    centred: bool,
    len: usize,
    standard: &[T],
    scales: &[T],
    gradients: &mut [T],
) {
    let pairs = gradients.chunks_exact(len).zip(standard.chunks_exact(len));
    let products = dots(pairs.map(<[_; 2]>::from), len);
    let fits = means_if(centred, gradients, len).into_iter().zip(products);
    let rows = gradients
        .chunks_exact_mut(len)
        .zip(standard.chunks_exact(len));
    for (((gradient, standard), (level, product)), &scale) in rows.zip(fits).zip(scales) {
        let slope = T::rounded(product / len as f64);
        for (gradient, &standard) in gradient.iter_mut().zip(standard) {
            *gradient = (*gradient - level - standard * slope) * scale;
        }
    }
}
