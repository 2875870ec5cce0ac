//! Losses against labels on the CPU, a row at a time. An ignored row's scores are never read.

use super::{LabelLoss, LabelLossBackward, Targets};
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::scratch::Scratch;
use crate::cpu::sink::{Rows, Sink, share_out};
use crate::cpu::slices::{dot, map_into, max, sum, to_probabilities};
use crate::cpu::source::Source;

pub(super) fn forward(launch: LabelLoss<'_>, isa: Isa) {
    with_compute!(launch.scores.dtype, T => forward_as::<T>(launch, isa));
}

pub(super) fn backward(launch: LabelLossBackward<'_>, isa: Isa) {
    with_compute!(launch.output.dtype, T => backward_as::<T>(launch, isa));
}

/// [`Targets`] in host memory.
struct Host<'a, T> {
    labels: &'a [u32],
    ignored: Option<&'a [u8]>,
    weights: Scratch<T>,
}

impl<'a, T: Compute> Host<'a, T> {
    fn new(isa: Isa, targets: Targets<'a>) -> Self {
        let mut weights = Scratch::new(targets.classes);
        match targets.weights {
            Some(given) => Source::new(given).copy_to(isa, 0, Sink::of(&mut weights)),
            None => weights.fill(T::ONE),
        }
        Self {
            labels: targets.labels.host(),
            ignored: targets.ignored.map(|ignored| ignored.host()),
            weights,
        }
    }

    /// A row's label, unless it is ignored.
    fn label(&self, row: usize) -> Option<usize> {
        let is_scored = self.ignored.is_none_or(|ignored| ignored[row] == 0);
        is_scored.then(|| self.labels[row] as usize)
    }
}

fn forward_as<T: Compute>(launch: LabelLoss<'_>, isa: Isa) {
    let (targets, are_logits) = (launch.targets, launch.are_logits);
    let (rows, classes, [own_share, spread]) = (targets.rows(), targets.classes, targets.shares());
    let (host, source) = (Host::<T>::new(isa, targets), Source::new(launch.scores));
    let all_weights: f64 = sum(&host.weights).into();
    let statistics = launch.statistics.host::<T>().as_chunks_mut::<3>().0;
    share_out(
        &mut (
            [launch.losses.host::<T>(), launch.row_weights.host()],
            statistics,
        ),
        rows,
        rows * classes,
        |part, ([losses, row_weights], statistics)| {
            let mut scratch = Scratch::<T>::new(2 * classes);
            let (spare, work) = scratch.split_at_mut(classes);
            for (own, row) in part.enumerate() {
                (losses[own], row_weights[own], statistics[own]) = (T::ZERO, T::ZERO, [T::ZERO; 3]);
                let Some(label) = host.label(row) else {
                    continue;
                };
                let scores = source.read(isa, row * classes..(row + 1) * classes, spare);
                let (top, log_total, smoothed) = isa.run(
                    #[inline(always)]
                    |isa| {
                        let (mut top, mut log_total) = (T::ZERO, T::ZERO);
                        if are_logits {
                            top = max(scores);
                            map_into(scores, work, |score| score - top);
                            to_probabilities(isa, work);
                            log_total = sum(work).log_on(isa);
                        }
                        // Without smoothing, a score of -inf that is not the label's is harmless.
                        if spread == 0.0 {
                            return (top, log_total, 0.0);
                        }
                        map_into(scores, work, |score| (top - score) + log_total);
                        (top, log_total, spread * dot(work, &host.weights))
                    },
                );
                let own_target = own_share * host.weights[label].into();
                let surprise = (top.into() - scores[label].into()) + log_total.into();
                losses[own] = T::rounded(own_target * surprise + smoothed);
                row_weights[own] = host.weights[label];
                statistics[own] = [
                    top,
                    log_total,
                    T::rounded(own_target + spread * all_weights),
                ];
            }
        },
    );
}

fn backward_as<T: Compute>(mut launch: LabelLossBackward<'_>, isa: Isa) {
    let (targets, upstream) = (launch.targets, launch.upstream.host::<T>());
    let (rows, classes, host) = (
        targets.rows(),
        targets.classes,
        Host::<T>::new(isa, targets),
    );
    let [own_share, spread] = targets.shares().map(T::rounded);
    let logits = launch.logits.map(|[logits, statistics]| {
        (
            Source::new(logits),
            statistics.host::<T>().as_chunks::<3>().0,
        )
    });
    share_out(
        &mut Rows(Sink::new(&mut launch.output), classes),
        rows,
        rows * classes,
        |part, Rows(sink, _)| {
            let mut scratch = Scratch::<T>::new(2 * classes);
            let (spare, result) = scratch.split_at_mut(classes);
            for (own, row) in part.enumerate() {
                sink.produce(
                    isa,
                    own * classes..(own + 1) * classes,
                    result,
                    |gradient| {
                        let Some(label) = host.label(row) else {
                            return gradient.fill(T::ZERO);
                        };
                        let logits = logits.as_ref().map(|(logits, statistics)| {
                            let positions = row * classes..(row + 1) * classes;
                            (logits.read(isa, positions, spare), statistics[row])
                        });
                        let scale = upstream[row];
                        isa.run(
                            #[inline(always)]
                            |isa| {
                                map_into(&host.weights, gradient, |weight| {
                                    T::ZERO - spread * weight
                                });
                                gradient[label] = gradient[label] - own_share * host.weights[label];
                                if let Some((logits, [top, log_total, all_targets])) = logits {
                                    for (gradient, &logit) in gradient.iter_mut().zip(logits) {
                                        let probability =
                                            ((logit - top) - log_total).probability_on(isa);
                                        *gradient = *gradient + probability * all_targets;
                                    }
                                }
                                for gradient in gradient {
                                    *gradient = *gradient * scale;
                                }
                            },
                        );
                    },
                );
            }
        },
    );
}
