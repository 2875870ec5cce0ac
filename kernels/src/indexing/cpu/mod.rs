//! Indexing on the CPU. Each thread owns some rows of the output, so none writes to another's.

mod combine;
mod edges;
mod take;

use std::ops::Range;

pub(super) use combine::combine;
pub(super) use edges::{merge_along_edges, sort_edges};
pub(super) use take::take;

/// How many picks ahead to ask for a row. The processor cannot guess where indices lead.
const AHEAD: usize = 20;

/// Starts to bring the front of a row into the cache. It need not be a row that exists.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch_row<T>(rows: *const T, row: usize, inner: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in (0..(inner * size_of::<T>()).min(512)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let address = rows
            .wrapping_add(row * inner)
            .cast::<i8>()
            .wrapping_add(line);
        // SAFETY: every x86-64 processor has the instruction, and no address makes it fault.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address) };
    }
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
