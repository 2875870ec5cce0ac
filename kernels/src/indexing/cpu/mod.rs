//! Indexing on the CPU. Each thread owns some rows of the output, so none writes to another's.

mod combine;
mod edges;
mod take;

use std::ops::Range;

use crate::cpu::prefetch::prefetch_run;

pub(super) use combine::combine;
pub(super) use edges::{merge_along_edges, sort_edges};
pub(super) use take::take;

/// How many picks ahead to ask for a row. The processor cannot guess where indices lead.
const AHEAD: usize = 20;

/// Starts to bring the front of a row into the cache. It need not be a row that exists.
#[inline(always)]
fn prefetch_row<T>(rows: *const T, row: usize, inner: usize) {
    let front = inner.min(512 / size_of::<T>());
    prefetch_run(rows.wrapping_add(row * inner), front);
}

/// Cuts `rows` of `[outer, axis]` into each outer position and its range of the axis.
#[inline(always)]
fn slabs(rows: Range<usize>, axis: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    (rows.start / axis..rows.end.div_ceil(axis)).map(move |slab| {
        let first = slab * axis;
        (
            slab,
            rows.start.saturating_sub(first)..axis.min(rows.end - first),
        )
    })
}
