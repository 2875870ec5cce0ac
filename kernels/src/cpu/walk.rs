//! Visits the elements of a strided layout in row-major order.

use std::array;
use std::ops::Range;

use bytemuck::Pod;

use super::scratch::{Scratch, tiles};
use super::slices::{NARROW, copy_line};
use crate::{Layout, MAX_RANK};

#[derive(Clone, Copy, Debug)]
struct Axis {
    size: usize,
    stride: usize,
}

/// A layout that is not empty, with as few axes as describe it. A *position* counts elements in
/// row-major order, and an *offset* counts them in memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Walk {
    /// Innermost first. Those past `rank` have size 1.
    axes: [Axis; MAX_RANK],
    rank: usize,
}

/// Consecutive positions that form a matrix over the two innermost axes.
struct Panel {
    offset: usize,
    rows: usize,
    columns: usize,
}

/// The side of the squares that a transposition works in, to use every cache line it loads.
const SQUARE: usize = 16;

impl Walk {
    #[inline]
    pub(crate) fn new(layout: &Layout) -> Self {
        let mut axes = [Axis { size: 1, stride: 1 }; MAX_RANK];
        let mut rank = 0;
        for (&size, &stride) in layout.sizes.iter().zip(layout.strides.iter()).rev() {
            match axes[..rank].last_mut() {
                _ if size == 1 => {}
                Some(inner) if inner.size * inner.stride == stride => inner.size *= size,
                _ => {
                    axes[rank] = Axis { size, stride };
                    rank += 1;
                }
            }
        }
        Self {
            axes,
            rank: rank.max(1),
        }
    }

    /// After how many positions the offsets repeat, if the outermost axis is broadcast.
    #[inline]
    pub(crate) fn period(&self) -> Option<usize> {
        let (outermost, inner) = self.axes[..self.rank].split_last()?;
        (outermost.stride == 0).then(|| inner.iter().map(|axis| axis.size).product())
    }

    /// The offsets of `positions`, if they are consecutive too.
    #[inline]
    pub(crate) fn consecutive(&self, positions: Range<usize>) -> Option<Range<usize>> {
        if self.axes[0].stride != 1 {
            return None;
        }
        if self.rank == 1 {
            return Some(positions);
        }
        let (index, offset) = self.locate(positions.start);
        (index[0] + positions.len() <= self.axes[0].size).then(|| offset..offset + positions.len())
    }

    /// The index along each axis, and the offset.
    #[inline]
    fn locate(&self, mut position: usize) -> ([usize; MAX_RANK], usize) {
        let (mut index, mut offset) = ([0; MAX_RANK], 0);
        for (index, axis) in index.iter_mut().zip(&self.axes) {
            if position < axis.size {
                *index = position;
                offset += position * axis.stride;
                break;
            }
            *index = position % axis.size;
            offset += *index * axis.stride;
            position /= axis.size;
        }
        (index, offset)
    }

    /// Covers `len` positions from `start`. `visit` also gets their range, counted from `start`.
    #[inline(always)]
    fn for_each_panel(&self, start: usize, len: usize, mut visit: impl FnMut(Panel, Range<usize>)) {
        let [inner, outer, ..] = self.axes;
        let mut done = 0;
        while done < len {
            let (index, offset) = self.locate(start + done);
            let left = len - done;
            let (rows, columns) = if index[0] > 0 || left <= inner.size {
                (1, left.min(inner.size - index[0]))
            } else {
                ((left / inner.size).min(outer.size - index[1]), inner.size)
            };
            let panel = Panel {
                offset,
                rows,
                columns,
            };
            visit(panel, done..done + rows * columns);
            done += rows * columns;
        }
    }

    /// Calls `visit(position, offset)` on a panel, in an order that suits both sides' caches.
    #[inline(always)]
    fn for_each_element(&self, panel: &Panel, mut visit: impl FnMut(usize, usize)) {
        let [inner, outer, ..] = self.axes;
        let transposed = panel.rows > 1 && outer.stride < inner.stride;
        let width = if transposed { SQUARE } else { panel.columns };
        for rows in tiles(0..panel.rows, SQUARE) {
            for columns in tiles(0..panel.columns, width) {
                for row in rows.clone() {
                    let offset = panel.offset + row * outer.stride;
                    for column in columns.clone() {
                        visit(row * panel.columns + column, offset + column * inner.stride);
                    }
                }
            }
        }
    }

    /// Fills `values` from `memory`, beginning at position `start`.
    pub(crate) fn gather<T: Pod>(&self, memory: &[T], start: usize, values: &mut [T]) {
        let [inner, outer, ..] = self.axes;
        self.for_each_panel(start, values.len(), |panel, range| {
            let values = &mut values[range];
            if outer.stride == 1 && inner.stride > 1 && panel.rows.min(panel.columns) >= SQUARE {
                return transpose(&memory[panel.offset..], inner.stride, &panel, values);
            }
            if inner.stride > 1 {
                return self.for_each_element(&panel, |to, from| values[to] = memory[from]);
            }
            for row in 0..panel.rows {
                let values = &mut values[row * panel.columns..][..panel.columns];
                let offset = panel.offset + row * outer.stride;
                match inner.stride {
                    0 => values.fill(memory[offset]),
                    _ => copy_line(&memory[offset..][..panel.columns], values),
                }
            }
        });
    }

    /// Puts `values` into `memory`, beginning at position `start`.
    pub(crate) fn scatter<T: Pod>(&self, memory: &mut [T], start: usize, values: &[T]) {
        self.for_each_panel(start, values.len(), |panel, range| {
            let values = &values[range];
            self.for_each_element(&panel, |from, to| memory[to] = values[from]);
        });
    }
}

/// Fills `values` with a panel whose columns are runs of `memory` that start `stride` apart.
///
/// Blocks go by way of the cache, so that both sides are long runs, which the processor reads ahead.
fn transpose<T: Pod>(memory: &[T], stride: usize, panel: &Panel, values: &mut [T]) {
    const ROWS: usize = 256;
    const COLUMNS: usize = 128;
    /// Columns that were a power of two apart would evict each other.
    const PITCH: usize = ROWS + SQUARE;

    let mut block = Scratch::<T>::new(COLUMNS * PITCH);
    for rows in tiles(0..panel.rows, ROWS) {
        for columns in tiles(0..panel.columns, COLUMNS) {
            let block = &mut block.as_chunks_mut::<PITCH>().0[..columns.len()];
            for (column, copy) in columns.clone().zip(&mut *block) {
                copy[..rows.len()].copy_from_slice(&memory[column * stride..][rows.clone()]);
            }
            let (steps, rest) = block.as_chunks::<NARROW>();
            for (at, row) in (0..ROWS).zip(rows.clone()) {
                let line = &mut values[row * panel.columns..][columns.clone()];
                let (line, line_rest) = line.as_chunks_mut::<NARROW>();
                for (values, step) in line.iter_mut().zip(steps) {
                    *values = array::from_fn(|lane| step[lane][at]);
                }
                for (value, column) in line_rest.iter_mut().zip(rest) {
                    *value = column[at];
                }
            }
        }
    }
}

/// The same elements with `axis` moved to the end.
#[inline]
pub(crate) fn with_axis_last(layout: &Layout, axis: usize) -> Layout {
    let mut moved = *layout;
    for next in axis + 1..layout.sizes.len() {
        moved = moved.transposed(next - 1, next);
    }
    moved
}
