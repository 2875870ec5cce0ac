//! Blocks of attention scores on the CPU, and the small matrix products around them.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::attention::{Extents, Operands};
use crate::cpu::compute::Compute;
use crate::cpu::isa::Isa;
use crate::cpu::prefetch::Region;
use crate::cpu::scratch::tiles;
use crate::cpu::sink::Sink;
use crate::cpu::source::Source;
use crate::matmul::MatMul;
use crate::matmul::cpu::tabled::HasRoutines;
use crate::matmul::cpu::{add_on_this_thread, run_on_this_thread};
use crate::{Input, Layout, Output, Sizes};

/// A block's scores and their gradients fit the second-level cache, beside its operands.
pub(super) const QUERY_BLOCK: usize = 128;
pub(super) const KEY_BLOCK: usize = 256;
/// The causal mask is followed in steps of this many queries and keys.
const STAIR: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Matrix<'a, T> {
    elements: &'a [T],
    sizes: [usize; 2],
    strides: [usize; 2],
}

impl<'a, T: HasRoutines> Matrix<'a, T> {
    pub(super) fn new(elements: &'a [T], columns: usize) -> Self {
        Self {
            elements,
            sizes: [elements.len() / columns, columns],
            strides: [columns, 1],
        }
    }

    pub(super) fn transposed(mut self) -> Self {
        self.sizes.reverse();
        self.strides.reverse();
        self
    }

    pub(super) fn rows(mut self, rows: Range<usize>) -> Self {
        (self.elements, self.sizes[0]) =
            (&self.elements[rows.start * self.strides[0]..], rows.len());
        self
    }

    /// One row of a matrix whose rows are contiguous.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &'a [T] {
        &self.elements[row * self.strides[0]..][..self.sizes[1]]
    }

    pub(super) fn first_columns(mut self, count: usize) -> Self {
        self.sizes[1] = count;
        self
    }

    /// The transpose of a matrix with contiguous rows, to multiply this many queries by. If they
    /// may take several products, it is laid out in `room`, which each would otherwise do again.
    pub(super) fn transposed_for(self, queries: usize, isa: Isa, room: &'a mut [T]) -> Self {
        if queries <= STAIR {
            return self.transposed();
        }
        let [rows, columns] = self.sizes;
        let room = &mut room[..rows * columns];
        T::routines(isa).transpose(self.sizes, (self.elements, self.strides[0]), (room, rows));
        Self::new(room, rows)
    }

    /// Writes the product to the front of `room`.
    pub(super) fn times<'r>(&self, right: Matrix<'_, T>, room: &'r mut [T]) -> &'r mut [T] {
        self.launch(right, room, run_on_this_thread)
    }

    /// Adds the product to the front of `totals`.
    pub(super) fn add_times(&self, right: Matrix<'_, T>, totals: &mut [T]) {
        self.launch(right, totals, add_on_this_thread::<T>);
    }

    fn launch<'r>(&self, right: Matrix<'_, T>, room: &'r mut [T], run: fn(MatMul)) -> &'r mut [T] {
        let product = &mut room[..self.sizes[0] * right.sizes[1]];
        let layouts = [self, &right].map(|matrix| Layout {
            sizes: Sizes::new(&matrix.sizes),
            strides: Sizes::new(&matrix.strides),
        });
        run(MatMul {
            left: Input::on_host(cast_slice(self.elements), T::DTYPE, &layouts[0]),
            right: Input::on_host(cast_slice(right.elements), T::DTYPE, &layouts[1]),
            bias: None,
            output: Output::on_host(cast_slice_mut(product), T::DTYPE),
        });
        product
    }
}

/// The offset of a head's matrix. Heads are counted through the whole batch.
pub(super) fn start_of(Layout { sizes, strides }: &Layout, head: usize) -> usize {
    head / sizes[1] * strides[0] + head % sizes[1] * strides[1]
}

/// One matrix for each head.
pub(super) struct PerHead<'a> {
    input: Input<'a>,
    source: Source<'a>,
}

impl<'a> PerHead<'a> {
    pub(super) fn new(input: Input<'a>) -> Self {
        let source = Source::new(input);
        Self { input, source }
    }

    /// Some rows, each contiguous: where they lie if possible, and else in `spare`.
    pub(super) fn read<'s, T: HasRoutines>(
        &'s self,
        isa: Isa,
        head: usize,
        rows: &Range<usize>,
        spare: &'s mut [T],
    ) -> Matrix<'s, T> {
        let Layout { sizes, strides } = self.input.layout;
        if self.input.dtype != T::DTYPE || strides[3] != 1 {
            return self.copy(isa, head, rows, spare);
        }
        let whole = Matrix {
            elements: &self.input.host()[start_of(self.input.layout, head)..],
            sizes: [sizes[2], sizes[3]],
            strides: [strides[2], 1],
        };
        whole.rows(rows.clone())
    }

    /// Where a head's first block of rows is, if each is contiguous and there is such a head.
    pub(super) fn front(&self, head: usize) -> Region {
        let (layout @ Layout { sizes, strides }, size) =
            (self.input.layout, self.input.dtype.size());
        if strides[3] != 1 || head >= sizes[0] * sizes[1] {
            return Region::default();
        }
        let start = self.input.host_bytes()[start_of(layout, head) * size..].as_ptr();
        Region::new(
            start,
            [sizes[2].min(QUERY_BLOCK), sizes[3] * size],
            strides[2] * size,
        )
    }

    /// Some rows, back to back in `room`. Far apart, they would compete for a few sets of the cache.
    pub(super) fn copy<'r, T: HasRoutines>(
        &self,
        isa: Isa,
        head: usize,
        rows: &Range<usize>,
        room: &'r mut [T],
    ) -> Matrix<'r, T> {
        let [height, columns] = [2, 3].map(|axis| self.input.layout.sizes[axis]);
        let room = &mut room[..rows.len() * columns];
        (self.source).copy_to(isa, (head * height + rows.start) * columns, Sink::of(room));
        Matrix::new(room, columns)
    }
}

/// Which keys each query sees.
pub(super) struct Visibility<'a> {
    operands: Operands<'a>,
    extents: Extents,
}

impl<'a> Visibility<'a> {
    pub(super) fn new(operands: Operands<'a>) -> Self {
        let extents = operands.extents();
        Self { operands, extents }
    }

    /// The end of the keys that the causal mask leaves to the queries before `query_end`.
    #[inline(always)]
    pub(super) fn key_end(&self, query_end: usize) -> usize {
        match self.operands.causal {
            true => (query_end + self.extents.keys).saturating_sub(self.extents.queries),
            false => self.extents.keys,
        }
    }

    /// Cuts `queries` into runs, each with how many of `keys` to score, if it sees any.
    pub(super) fn stairs(
        &self,
        queries: Range<usize>,
        keys: &Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, usize)> {
        let sees_all = self.key_end(queries.start + 1) >= keys.end;
        let runs = tiles(queries, if sees_all { QUERY_BLOCK } else { STAIR });
        runs.filter_map(|run| {
            let seen = self.key_end(run.end).saturating_sub(keys.start);
            (seen > 0).then(|| (run, seen.next_multiple_of(STAIR).min(keys.len())))
        })
    }

    /// Turns one query's products with the keys from `first_key` on into scores: -inf where hidden.
    #[inline(always)]
    pub(super) fn score<T: Compute>(&self, [head, query, first_key]: [usize; 3], row: &mut [T]) {
        let seen = self
            .key_end(query + 1)
            .saturating_sub(first_key)
            .min(row.len());
        let scale = T::rounded(self.operands.scale);
        // Whole vectors, since a row that ends in single elements is slow to write and to read back.
        for (key, score) in (0_u32..).zip(&mut *row) {
            *score = select_unpredictable(key < seen as u32, *score * scale, T::NEG_INFINITY);
        }
        let seen = &mut row[..seen];
        let Some(mask) = self.operands.mask else {
            return;
        };
        let (heads, strides) = (mask.layout.sizes[1], &mask.layout.strides);
        let start = head / heads * strides[0] + head % heads * strides[1] + query * strides[2];
        let flags = &mask.host::<u8>()[start + first_key * strides[3]..];
        let hide = |score: &mut T, flag| *score = if flag == 0 { T::NEG_INFINITY } else { *score };
        match strides[3] {
            1 => seen
                .iter_mut()
                .zip(flags)
                .for_each(|(score, &flag)| hide(score, flag)),
            step => (0..seen.len()).for_each(|key| hide(&mut seen[key], flags[key * step])),
        }
    }
}
