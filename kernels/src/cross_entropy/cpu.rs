//! Cross-entropy on the CPU. As in softmax, the exponentials of many rows share one loop.

use std::ops::Range;

use super::{CrossEntropy, CrossEntropyBackward};
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::scratch::{Scratch, TILE, tiles};
use crate::cpu::sink::{Rows, Sink, share_out};
use crate::cpu::slices::{map_into, max, sum, to_probabilities};
use crate::cpu::source::Source;
use crate::{DType, Input};

pub(super) fn forward(launch: CrossEntropy<'_>, isa: Isa) {
    assert_eq!(launch.loss.dtype, launch.logits.dtype);
    assert_eq!(launch.statistics.dtype, launch.logits.dtype.compute());
    with_compute!(launch.logits.dtype, T => forward_as::<T>(launch, isa));
}

pub(super) fn backward(launch: CrossEntropyBackward<'_>, isa: Isa) {
    assert_eq!(launch.output.dtype, launch.logits.dtype);
    assert_eq!(launch.statistics.dtype, launch.logits.dtype.compute());
    with_compute!(launch.logits.dtype, T => backward_as::<T>(launch, isa));
}

/// The operands that both passes read.
struct Batch<'a> {
    logits: Source<'a>,
    labels: &'a [u32],
    classes: usize,
    /// How many rows to take at a time.
    tile_rows: usize,
}

impl<'a> Batch<'a> {
    /// `None` if there are no rows.
    fn new(logits: Input<'a>, labels: Input<'a>) -> Option<Self> {
        let [rows, classes] = *logits.layout.sizes else {
            panic!("logits have two axes");
        };
        assert_eq!(
            (labels.dtype, &*labels.layout.sizes),
            (DType::U32, &[rows][..])
        );
        assert!(labels.layout.is_contiguous());
        (rows > 0).then(|| Self {
            logits: Source::new(logits),
            labels: &labels.host()[..rows],
            classes,
            tile_rows: (TILE / classes).clamp(1, rows),
        })
    }

    fn positions(&self, rows: &Range<usize>) -> Range<usize> {
        rows.start * self.classes..rows.end * self.classes
    }
}

fn forward_as<T: Compute>(mut launch: CrossEntropy<'_>, isa: Isa) {
    let mut loss = Sink::new(&mut launch.loss);
    let Some(batch) = Batch::new(launch.logits, launch.labels) else {
        return loss.write(isa, 0, &[0.0]);
    };
    let (rows, classes) = (batch.labels.len(), batch.classes);
    let statistics = launch.statistics.host::<T>().as_chunks_mut::<2>().0;
    assert_eq!(statistics.len(), rows);
    let mut losses = Scratch::<f64>::new(rows);
    share_out(
        &mut (statistics, &mut *losses),
        rows,
        rows * classes,
        |part, (statistics, losses)| {
            let tile_len = batch.tile_rows * classes;
            let mut scratch = Scratch::<T>::new(2 * tile_len);
            let (spare, weights) = scratch.split_at_mut(tile_len);
            for tile in tiles(part.clone(), batch.tile_rows) {
                let logits = batch.logits.read(isa, batch.positions(&tile), spare);
                let own = tile.start - part.start..tile.end - part.start;
                let (statistics, losses) = (&mut statistics[own.clone()], &mut losses[own]);
                isa.run(
                    #[inline(always)]
                    |isa| {
                        summarize(
                            isa,
                            classes,
                            logits,
                            &mut weights[..logits.len()],
                            statistics,
                        )
                    },
                );
                let rows = logits.chunks_exact(classes).zip(&batch.labels[tile]);
                for (((logits, &label), &mut [top, log_total]), loss) in
                    rows.zip(statistics).zip(losses)
                {
                    *loss = (top.into() - logits[label as usize].into()) + log_total.into();
                }
            }
        },
    );
    loss.write(isa, 0, &[sum(&losses) / rows as f64]);
}

/// Writes each row's maximum, and the logarithm of its sum of `exp(logit - maximum)`.
#[inline(always)]
fn summarize<T: Compute>(
    isa: Isa,
    classes: usize,
    logits: &[T],
    weights: &mut [T],
    statistics: &mut [[T; 2]],
) {
    let rows = logits
        .chunks_exact(classes)
        .zip(weights.chunks_exact_mut(classes));
    for ((logits, shifted), statistics) in rows.zip(&mut *statistics) {
        let top = max(logits);
        map_into(logits, shifted, |logit| logit - top);
        statistics[0] = top;
    }
    to_probabilities(isa, weights);
    for (weights, [_, total]) in weights.chunks_exact(classes).zip(&mut *statistics) {
        *total = sum(weights);
    }
    for [_, total] in statistics {
        *total = total.log_on(isa);
    }
}

fn backward_as<T: Compute>(mut launch: CrossEntropyBackward<'_>, isa: Isa) {
    let Some(batch) = Batch::new(launch.logits, launch.labels) else {
        return;
    };
    let (rows, classes) = (batch.labels.len(), batch.classes);
    assert!(launch.statistics.layout.is_contiguous());
    let statistics = &launch.statistics.host::<T>().as_chunks::<2>().0[..rows];
    let mut upstream = [0.0];
    Source::new(launch.upstream).copy_to(isa, 0, Sink::of(&mut upstream));
    let scale = T::rounded(upstream[0] / rows as f64);

    let sink = Sink::new(&mut launch.output);
    assert_eq!(sink.len(), rows * classes);
    share_out(
        &mut Rows(sink, classes),
        rows,
        rows * classes,
        |part, Rows(sink, _)| {
            let tile_len = batch.tile_rows * classes;
            let mut scratch = Scratch::<T>::new(2 * tile_len);
            let (spare, result) = scratch.split_at_mut(tile_len);
            for tile in tiles(part.clone(), batch.tile_rows) {
                let logits = batch.logits.read(isa, batch.positions(&tile), spare);
                let own = tile.start - part.start..tile.end - part.start;
                let (statistics, labels) = (&statistics[tile.clone()], &batch.labels[tile]);
                sink.produce(isa, batch.positions(&own), result, |gradient| {
                    isa.run(
                        #[inline(always)]
                        |isa| pull_back(isa, classes, logits, statistics, labels, scale, gradient),
                    );
                });
            }
        },
    );
}

/// Writes `scale * (softmax(logits) - one_hot(label))` for each row.
#[inline(always)]
fn pull_back<T: Compute>(
    isa: Isa,
    classes: usize,
    logits: &[T],
    statistics: &[[T; 2]],
    labels: &[u32],
    scale: T,
    gradient: &mut [T],
) {
    let rows = logits
        .chunks_exact(classes)
        .zip(gradient.chunks_exact_mut(classes));
    for ((logits, gradient), &[top, log_total]) in rows.zip(statistics) {
        map_into(logits, gradient, |logit| (logit - top) - log_total);
    }
    for value in &mut *gradient {
        *value = value.probability_on(isa) * scale;
    }
    for (gradient, &label) in gradient.chunks_exact_mut(classes).zip(labels) {
        gradient[label as usize] = gradient[label as usize] - scale;
    }
}
