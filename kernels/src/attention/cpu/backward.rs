//! The backward pass. Threads share out the heads.

use std::ops::Range;

use super::Heads;
use super::blocks::{KEY_BLOCK, Matrix, PerHead, QUERY_BLOCK};
use super::results::Results;
use crate::attention::AttentionBackward;
use crate::cpu::compute::with_compute;
use crate::cpu::isa::Isa;
use crate::cpu::prefetch::Paced;
use crate::cpu::row_folds::{TOGETHER, dots};
use crate::cpu::scratch::{Scratch, tiles};
use crate::cpu::sink::share_out;
use crate::matmul::cpu::tabled::HasRoutines;

pub(in crate::attention) fn backward(launch: AttentionBackward<'_>, isa: Isa) {
    with_compute!(launch.upstream.dtype, T => backward_as::<T>(launch, isa));
}

/// What the backward pass reads and writes, beside the operands.
struct Pullback<'a, T> {
    heads: Heads<'a>,
    upstream: PerHead<'a>,
    statistics: &'a [[T; 2]],
    output: PerHead<'a>,
    baselines: Option<&'a [T]>,
    gradients: [Option<Results<'a>>; 3],
    scale: T,
}

impl<T: HasRoutines> Pullback<'_, T> {
    /// Writes a head's gradients.
    ///
    /// # Safety
    /// No other thread is given this head.
    unsafe fn pull_back(&self, head: usize) {
        let (isa, it) = (self.heads.isa, self.heads.extents);
        let store = |which: usize, first: usize, total: &[T]| {
            if let Some(gradient) = &self.gradients[which] {
                // SAFETY: The head is this thread's.
                unsafe { gradient.write(isa, head, first, total) };
            }
        };
        let baselines = self.baselines(head);
        let mut of_queries = Scratch::new(it.queries * it.width);
        let [mut of_keys, mut of_values] = self.heads.blocks();
        of_queries.fill(T::ZERO);
        for block in tiles(0..it.keys, KEY_BLOCK) {
            let of_keys = &mut of_keys[..block.len() * it.width];
            let of_values = &mut of_values[..block.len() * it.value_width];
            of_keys.fill(T::ZERO);
            of_values.fill(T::ZERO);
            let totals = [&mut *of_queries, &mut *of_keys, &mut *of_values];
            self.add_keys(head, block.clone(), &baselines, totals);
            store(1, block.start, of_keys);
            store(2, block.start, of_values);
        }
        store(0, 0, &of_queries);
    }

    /// Each row of a head's output, times the same row of its gradient.
    fn baselines(&self, head: usize) -> Scratch<T> {
        let (isa, queries) = (self.heads.isa, self.heads.extents.queries);
        let mut baselines = Scratch::new(queries);
        if let Some(given) = self.baselines {
            baselines.copy_from_slice(&given[head * queries..][..queries]);
            return baselines;
        }
        let [mut for_output, mut for_upstream] = self.heads.blocks::<T, 2>();
        for rows in tiles(0..queries, QUERY_BLOCK) {
            let output = self.output.read(isa, head, &rows, &mut for_output);
            let upstream = self.upstream.read(isa, head, &rows, &mut for_upstream);
            isa.run(
                #[inline(always)]
                |_| {
                    for (group, baselines) in baselines[rows].chunks_mut(TOGETHER).enumerate() {
                        let pairs = (group * TOGETHER..)
                            .take(baselines.len())
                            .map(|row| [output.row(row), upstream.row(row)]);
                        for (baseline, dot) in baselines
                            .iter_mut()
                            .zip(dots(pairs, self.heads.extents.value_width))
                        {
                            *baseline = T::rounded(dot);
                        }
                    }
                },
            );
        }
        baselines
    }

    /// Adds what one block of keys gives to each gradient that is wanted: that of all the head's
    /// queries, and those of the block's keys and values.
    fn add_keys(&self, head: usize, block: Range<usize>, baselines: &[T], totals: [&mut [T]; 3]) {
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
        let operands = [
            &self.upstream,
            &self.output,
            &heads.queries,
            &heads.keys,
            &heads.values,
        ];
        let mut upcoming = Paced::new(operands.map(|it| it.front(head + 1)), all_queries);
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
                        let ([top, log_total], baseline) = (self.statistics[row], baselines[query]);
                        for (weight, slope) in weights.iter_mut().zip(slopes) {
                            *weight = ((*weight - top) - log_total).probability_on(isa);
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
            for (which, (left, right, start)) in products.into_iter().enumerate() {
                if self.gradients[which].is_some() {
                    left.add_times(right, &mut totals[which][start..]);
                }
            }
        }
    }
}

fn backward_as<T: HasRoutines>(mut launch: AttentionBackward<'_>, isa: Isa) {
    let (operands, is_by_position) = (launch.operands, launch.is_by_position);
    let mut inputs = [operands.queries, operands.keys, operands.values].into_iter();
    let pullback = Pullback::<T> {
        heads: Heads::new(operands, isa),
        upstream: PerHead::new(launch.upstream),
        statistics: launch.statistics.host().as_chunks().0,
        output: PerHead::new(launch.output),
        baselines: launch.baselines.map(|baselines| baselines.host()),
        gradients: launch.gradients.each_mut().map(|gradient| {
            let sizes = inputs.next()?.layout.sizes;
            Some(Results::new(gradient.as_mut()?, sizes, is_by_position))
        }),
        scale: T::rounded(operands.scale),
    };
    let (heads, nanoseconds) = (pullback.heads.extents.heads, pullback.heads.nanoseconds());
    share_out(&mut (), heads, nanoseconds.saturating_mul(2), |part, ()| {
        // SAFETY: Each head is in one part.
        part.for_each(|head| unsafe { pullback.pull_back(head) });
    });
}
