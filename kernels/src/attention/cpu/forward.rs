//! The forward pass. Threads share out the queries.

use std::ops::Range;

use super::Heads;
use super::blocks::{KEY_BLOCK, Matrix, QUERY_BLOCK};
use super::results::Results;
use crate::attention::Attention;
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::prefetch::Paced;
use crate::cpu::row_folds::{TOGETHER, maxima, sums};
use crate::cpu::scratch::tiles;
use crate::cpu::sink::share_out;
use crate::matmul::cpu::tabled::HasRoutines;

pub(in crate::attention) fn forward(launch: Attention<'_>, isa: Isa) {
    with_compute!(launch.output.dtype, T => forward_as::<T>(launch, isa));
}

impl Heads<'_> {
    /// Writes the results and statistics of one block of queries.
    fn attend<T: HasRoutines>(
        &self,
        head: usize,
        block: Range<usize>,
        results: &mut [T],
        statistics: &mut [[T; 2]],
    ) {
        let (isa, width) = (self.isa, self.extents.value_width);
        let [mut for_queries, mut for_keys, mut spare, mut for_scores] = self.blocks();
        let queries = self.queries.read(isa, head, &block, &mut for_queries);
        let operands = [&self.queries, &self.keys, &self.values];
        let mut upcoming = Paced::new(operands.map(|it| it.front(head + 1)), block.len());
        results.fill(T::ZERO);
        statistics.fill([T::NEG_INFINITY, T::ZERO]);
        for span in tiles(0..self.visibility.key_end(block.end), KEY_BLOCK) {
            let keys = self.keys.read(isa, head, &span, &mut for_keys);
            let keys = keys.transposed_for(block.len(), isa, &mut spare);
            let [mut for_values] = self.blocks();
            let values = match block.len() {
                1 => self.values.read(isa, head, &span, &mut for_values),
                _ => self.values.copy(isa, head, &span, &mut for_values),
            };
            for (rows, seen) in self.visibility.stairs(block.clone(), &span) {
                let own = rows.start - block.start..rows.end - block.start;
                let results = &mut results[own.start * width..own.end * width];
                let statistics = &mut statistics[own.clone()];
                let scores = (queries.rows(own)).times(keys.first_columns(seen), &mut for_scores);
                isa.run(
                    #[inline(always)]
                    |isa| {
                        for group in tiles(0..rows.len(), TOGETHER) {
                            let scores = &mut scores[group.start * seen..group.end * seen];
                            for (query, scores) in
                                (rows.start + group.start..).zip(scores.chunks_exact_mut(seen))
                            {
                                self.visibility.score([head, query, span.start], scores);
                            }
                            let results = &mut results[group.start * width..group.end * width];
                            absorb(isa, scores, results, &mut statistics[group], &mut upcoming);
                        }
                    },
                );
                Matrix::new(scores, seen).add_times(values.rows(0..seen), results);
            }
        }
        isa.run(
            #[inline(always)]
            |isa| finish(isa, results.chunks_exact_mut(width).zip(statistics)),
        );
    }
}

/// Divides each query's result by the sum of its weights.
#[inline(always)]
fn finish<'a, T: Compute>(isa: Isa, queries: impl Iterator<Item = (&'a mut [T], &'a mut [T; 2])>) {
    for (result, statistics) in queries {
        let [top, total] = *statistics;
        if total == T::ZERO {
            result.fill(T::ZERO);
            *statistics = [T::ZERO; 2];
        } else {
            result.iter_mut().for_each(|value| *value = *value / total);
            *statistics = [top, total.log_on(isa)];
        }
    }
}

/// Turns some queries' next scores into weights, and rescales what each has so far to its maximum.
#[inline(always)]
fn absorb<T: Compute>(
    isa: Isa,
    scores: &mut [T],
    results: &mut [T],
    statistics: &mut [[T; 2]],
    upcoming: &mut Paced<3>,
) {
    let [seen, width] = [scores.len(), results.len()].map(|len| len / statistics.len());
    let so_far = results
        .chunks_exact_mut(width)
        .zip(&mut *statistics)
        .zip(maxima(scores, seen));
    for (scores, ((result, [top, total]), highest)) in scores.chunks_exact_mut(seen).zip(so_far) {
        upcoming.step();
        if *total == T::ZERO && highest > *top {
            *top = highest;
        } else if highest > *top {
            let shrink = (*top - highest).probability_on(isa);
            result.iter_mut().for_each(|value| *value = *value * shrink);
            (*top, *total) = (highest, *total * shrink);
        }
        // While every score is hidden, subtracting their maximum would give NaN.
        let shift = if *top == T::NEG_INFINITY {
            T::ZERO
        } else {
            *top
        };
        for score in scores {
            *score = (*score - shift).probability_on(isa);
        }
    }
    for ([_, total], sum) in statistics.iter_mut().zip(sums(scores, seen)) {
        *total = *total + sum;
    }
}

fn forward_as<T: HasRoutines>(mut launch: Attention<'_>, isa: Isa) {
    let heads = Heads::new(launch.operands, isa);
    let (queries, width) = (heads.extents.queries, heads.extents.value_width);
    let sizes = launch.operands.queries.layout.sizes.replaced(3, width);
    let output = Results::new(&mut launch.output, sizes, launch.is_by_position);
    share_out(
        &mut launch.statistics.host::<T>().as_chunks_mut::<2>().0,
        heads.extents.heads * queries,
        heads.nanoseconds(),
        |part, statistics| {
            let (mut done, [mut results]) = (0, heads.blocks::<T, 1>());
            while done < part.len() {
                let (head, first) = ((part.start + done) / queries, (part.start + done) % queries);
                let len = QUERY_BLOCK.min(queries - first).min(part.len() - done);
                let (block, results) = (first..first + len, &mut results[..len * width]);
                heads.attend(head, block, results, &mut statistics[done..][..len]);
                // SAFETY: Each query of each head is in one part.
                unsafe { output.write(isa, head, first, results) };
                done += len;
            }
        },
    );
}
