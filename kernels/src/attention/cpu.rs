//! Attention on the CPU. Threads share out queries in the forward pass, and heads in the backward.

use std::ops::Range;

use super::cpu_blocks::{KEY_BLOCK, Matrix, PerHead, QUERY_BLOCK, Visibility};
use super::{Attention, AttentionBackward, Extents, Operands};
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::prefetch::{Paced, Region};
use crate::cpu::scratch::{Scratch, tiles};
use crate::cpu::sink::{Rows, Sink, share_out};
use crate::cpu::slices::{max, sum};
use crate::matmul::cpu::tabled::HasRoutines;

pub(super) fn forward(launch: Attention<'_>, isa: Isa) {
    with_compute!(launch.output.dtype, T => forward_as::<T>(launch, isa));
}

pub(super) fn backward(launch: AttentionBackward<'_>, isa: Isa) {
    with_compute!(launch.upstream.dtype, T => backward_as::<T>(launch, isa));
}

struct Heads<'a> {
    isa: Isa,
    queries: PerHead<'a>,
    keys: PerHead<'a>,
    values: PerHead<'a>,
    visibility: Visibility<'a>,
    extents: Extents,
}

impl<'a> Heads<'a> {
    fn new(operands: Operands<'a>, isa: Isa) -> Self {
        Self {
            isa,
            queries: PerHead::new(operands.queries),
            keys: PerHead::new(operands.keys),
            values: PerHead::new(operands.values),
            visibility: Visibility::new(operands),
            extents: operands.extents(),
        }
    }

    /// About how long one thread takes over the forward pass.
    fn nanoseconds(&self) -> usize {
        let it = self.extents;
        let per_score = 1 + (it.width + it.value_width) / 32;
        (it.heads * it.queries).saturating_mul(it.keys * per_score)
    }

    /// Room for `N` blocks of any operand, or of scores.
    fn blocks<T: Compute, const N: usize>(&self) -> [Scratch<T>; N] {
        let it = self.extents;
        let (queries, keys) = (it.queries.min(QUERY_BLOCK), it.keys.min(KEY_BLOCK));
        let len = (queries.max(keys) * it.width.max(it.value_width)).max(queries * keys);
        std::array::from_fn(|_| Scratch::new(len))
    }

    /// The first block of each operand of the head after this one.
    fn after(&self, head: usize) -> [Region; 3] {
        let (queries, keys) = (
            self.extents.queries.min(QUERY_BLOCK),
            self.extents.keys.min(KEY_BLOCK),
        );
        [
            self.queries.region(head + 1, 0..queries),
            self.keys.region(head + 1, 0..keys),
            self.values.region(head + 1, 0..keys),
        ]
    }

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
        let mut upcoming = Paced::new(self.after(head), block.len());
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
                        let so_far = results.chunks_exact_mut(width).zip(statistics);
                        let rows = rows.zip(scores.chunks_exact_mut(seen));
                        for ((query, scores), (result, statistics)) in rows.zip(so_far) {
                            upcoming.step();
                            self.visibility.score([head, query, span.start], scores);
                            absorb(isa, scores, result, statistics);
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

/// Turns a query's next scores into weights, and rescales what it has so far to their maximum.
#[inline(always)]
fn absorb<T: Compute>(isa: Isa, scores: &mut [T], result: &mut [T], [top, total]: &mut [T; 2]) {
    let highest = max(scores);
    if *total == T::ZERO && highest > *top {
        *top = highest;
    } else if highest > *top {
        let shrink = (*top - highest).exp_on(isa);
        result.iter_mut().for_each(|value| *value = *value * shrink);
        (*top, *total) = (highest, *total * shrink);
    }
    // While every score is hidden, subtracting their maximum would give NaN.
    let shift = if *top == T::NEG_INFINITY {
        T::ZERO
    } else {
        *top
    };
    for score in &mut *scores {
        *score = (*score - shift).exp_on(isa);
    }
    *total = *total + sum(scores);
}

fn forward_as<T: HasRoutines>(launch: Attention<'_>, isa: Isa) {
    let heads = Heads::new(launch.operands, isa);
    let (queries, width) = (heads.extents.queries, heads.extents.value_width);
    let statistics = launch.statistics.host::<T>().as_chunks_mut::<2>().0;
    share_out(
        &mut (Rows(launch.output.host::<T>(), width), statistics),
        heads.extents.heads * queries,
        heads.nanoseconds(),
        |part, (Rows(results, _), statistics)| {
            let mut done = 0;
            while done < part.len() {
                let (head, first) = ((part.start + done) / queries, (part.start + done) % queries);
                let len = QUERY_BLOCK.min(queries - first).min(part.len() - done);
                let results = &mut results[done * width..][..len * width];
                heads.attend(
                    head,
                    first..first + len,
                    results,
                    &mut statistics[done..][..len],
                );
                done += len;
            }
        },
    );
}

/// What the backward pass reads beside the operands.
struct Pullback<'a, T> {
    heads: Heads<'a>,
    upstream: PerHead<'a>,
    statistics: &'a [[T; 2]],
    baselines: &'a [T],
    scale: T,
}

impl<T: HasRoutines> Pullback<'_, T> {
    /// Adds what one block of keys gives to each gradient that is wanted: that of all the head's
    /// queries, and those of the block's keys and values.
    fn add_keys(&self, head: usize, block: Range<usize>, mut totals: [Option<&mut [T]>; 3]) {
        let (heads, isa) = (&self.heads, self.heads.isa);
        let [
            mut for_keys,
            mut for_values,
            mut for_queries,
            mut for_upstream,
        ] = heads.blocks::<T, 4>();
        let [
            mut for_weights,
            mut for_slopes,
            mut key_room,
            mut value_room,
        ] = heads.blocks::<T, 4>();
        let all_queries = heads.extents.queries;
        let keys = heads.keys.copy(isa, head, &block, &mut for_keys);
        let values = heads.values.read(isa, head, &block, &mut for_values);
        let key_columns = keys.transposed_for(all_queries, isa, &mut key_room);
        let value_columns = values.transposed_for(all_queries, isa, &mut value_room);
        let [a, b, c] = heads.after(head);
        let mut upcoming = Paced::new(
            [
                a,
                b,
                c,
                self.upstream
                    .region(head + 1, 0..all_queries.min(QUERY_BLOCK)),
            ],
            all_queries,
        );
        let stairs = tiles(0..all_queries, QUERY_BLOCK)
            .flat_map(|rows| heads.visibility.stairs(rows, &block));
        for (rows, seen) in stairs {
            let queries = heads.queries.copy(isa, head, &rows, &mut for_queries);
            let upstream = self.upstream.copy(isa, head, &rows, &mut for_upstream);
            let weights = queries.times(key_columns.first_columns(seen), &mut for_weights);
            let slopes = upstream.times(value_columns.first_columns(seen), &mut for_slopes);
            isa.run(
                #[inline(always)]
                |isa| {
                    let blocks = weights
                        .chunks_exact_mut(seen)
                        .zip(slopes.chunks_exact_mut(seen));
                    for (query, (weights, slopes)) in rows.clone().zip(blocks) {
                        upcoming.step();
                        heads.visibility.score([head, query, block.start], weights);
                        let row = head * all_queries + query;
                        let ([top, log_total], baseline) =
                            (self.statistics[row], self.baselines[row]);
                        for (weight, slope) in weights.iter_mut().zip(slopes) {
                            *weight = ((*weight - top) - log_total).exp_on(isa);
                            *slope = *weight * (*slope - baseline) * self.scale;
                        }
                    }
                },
            );
            let [weights, slopes] = [weights, slopes].map(|it| Matrix::new(it, seen));
            let products = [
                (slopes, keys.rows(0..seen), rows.start * heads.extents.width),
                (slopes.transposed(), queries, 0),
                (weights.transposed(), upstream, 0),
            ];
            for (total, (left, right, start)) in totals.iter_mut().zip(products) {
                if let Some(total) = total {
                    left.add_times(right, &mut total[start..]);
                }
            }
        }
    }
}

fn backward_as<T: HasRoutines>(mut launch: AttentionBackward<'_>, isa: Isa) {
    let pullback = Pullback::<T> {
        heads: Heads::new(launch.operands, isa),
        upstream: PerHead::new(launch.upstream),
        statistics: launch.statistics.host().as_chunks().0,
        baselines: launch.baselines.host(),
        scale: T::rounded(launch.operands.scale),
    };
    let it = pullback.heads.extents;
    let [queries, keys, values] = launch
        .gradients
        .each_mut()
        .map(|it| it.as_mut().map(Sink::new));
    let per_head = |sink: Option<_>, len| sink.map(|sink| Rows(sink, len));
    let mut sinks = [
        per_head(queries, it.queries * it.width),
        per_head(keys, it.keys * it.width),
        per_head(values, it.keys * it.value_width),
    ];
    let nanoseconds = pullback.heads.nanoseconds().saturating_mul(2);
    share_out(&mut sinks, it.heads, nanoseconds, |part, sinks| {
        let wanted = sinks.each_ref().map(Option::is_some);
        let mut store = |which: usize, own: usize, start: usize, total: &[T]| {
            if let Some(Rows(sink, len)) = &mut sinks[which] {
                sink.write(isa, own * *len + start, total);
            }
        };
        let mut of_queries = Scratch::new(it.queries * it.width);
        let [mut of_keys, mut of_values] = pullback.heads.blocks();
        for (own, head) in part.enumerate() {
            of_queries.fill(T::ZERO);
            for block in tiles(0..it.keys, KEY_BLOCK) {
                let of_keys = &mut of_keys[..block.len() * it.width];
                let of_values = &mut of_values[..block.len() * it.value_width];
                of_keys.fill(T::ZERO);
                of_values.fill(T::ZERO);
                let totals = [
                    wanted[0].then_some(&mut *of_queries),
                    wanted[1].then_some(&mut *of_keys),
                    wanted[2].then_some(&mut *of_values),
                ];
                pullback.add_keys(head, block.clone(), totals);
                store(1, own, block.start * it.width, of_keys);
                store(2, own, block.start * it.value_width, of_values);
            }
            store(0, own, 0, &of_queries);
        }
    });
}
