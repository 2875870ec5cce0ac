//! Reads and writes at positions that a tensor of indices names.
//!
//! Every operand is contiguous, and is seen as `[outer, axis, inner]`. The runtime has checked each
//! index against the axis, so no kernel does.

mod cpu;
mod cuda;
mod edges;

pub use edges::{MergeAlongEdges, SortEdges};

use crate::cpu::isa::Isa;
use crate::cuda::{Failed, Gpu};
use crate::{DType, Input, Kernel, Output};

/// Indices, and the two tensors that they relate: a *table* of `[outer, length, inner]`, and what
/// is *picked* from it, of `[outer, picks, inner]`.
#[derive(Clone, Copy, Debug)]
pub struct Picks<'a> {
    /// `U32`, each below `length`. Either `[picks]`, or one for each picked element.
    pub indices: Input<'a>,
    /// The product of the axes before the indexed one.
    pub outer: usize,
    /// The size of the indexed axis.
    pub length: usize,
    /// How many positions along it are named.
    pub picks: usize,
    /// The product of the axes after it.
    pub inner: usize,
}

impl Picks<'_> {
    fn table_count(&self) -> usize {
        self.outer * self.length * self.inner
    }

    fn picked_count(&self) -> usize {
        self.outer * self.picks * self.inner
    }

    /// Whether each picked element has an index of its own.
    fn are_per_element(&self) -> bool {
        self.is_per_element(self.indices, self.picks)
    }

    /// Whether `positions` is `[outer, axis, inner]`. Otherwise it must be `[axis]`.
    fn is_per_element(&self, positions: Input<'_>, axis: usize) -> bool {
        let per_element = positions.layout.sizes.count() != axis;
        let lines = if per_element {
            self.outer * self.inner
        } else {
            1
        };
        positions.assert_array(lines * axis, DType::U32);
        per_element
    }
}

/// `output[o, k, i] = table[o, index, i]`.
#[derive(Debug)]
pub struct Take<'a> {
    /// What to take.
    pub picks: Picks<'a>,
    /// Any dtype.
    pub table: Input<'a>,
    /// If present, what a [`Combine`] wrote, of `[length]` or of the table's sizes. A pick that did
    /// not win its position gives zero.
    pub winners: Option<Input<'a>>,
    /// In the dtype of `table`.
    pub output: Output<'a>,
}

impl Kernel for Take<'_> {
    fn run_on_cpu(self) {
        cpu::take(self);
    }

    fn run_on_cuda(self, gpu: &mut dyn Gpu) -> Result<(), Failed> {
        cuda::take(self, gpu)
    }
}

/// What becomes of the values that are sent to one position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    /// They are added to what was there.
    Sum,
    /// Their sum is divided by their number.
    Mean,
    /// The largest wins: the first of equals, or the first NaN.
    Max,
    /// The last wins.
    Last,
}

/// Merges `values[o, k, i]` into `output[o, index, i]` in the order of `k`, so that every device
/// and thread count gives the same bits. There are fewer than 2^32 picks.
#[derive(Debug)]
pub struct Combine<'a> {
    /// Where each value goes.
    pub picks: Picks<'a>,
    /// What to do with them.
    pub merge: Merge,
    /// Any float dtype.
    pub values: Input<'a>,
    /// If present, `values` is a table, and what is merged is taken from it on the way. Only for a
    /// GPU: the CPU has [`MergeAlongEdges`].
    pub taken: Option<Taken<'a>>,
    /// What the output holds before any value arrives. Zero if absent.
    pub base: Option<Input<'a>>,
    /// The table, in the dtype of `values`.
    pub output: Output<'a>,
    /// For `Max`, and for `Last` if wanted: the `k` that won each element, as `U32`. It means
    /// nothing where no value arrived.
    pub winners: Option<Output<'a>>,
}

/// A [`Take`] of whole rows whose output is never stored. Both it and its [`Combine`] have a vector
/// of indices, and one outer position.
#[derive(Clone, Copy, Debug)]
pub struct Taken<'a> {
    /// `U32`: a row of the table for each pick, below `length`.
    pub rows: Input<'a>,
    /// How many rows the table has.
    pub length: usize,
    /// If present, the pick that won each element of the table. Any other gives zero.
    pub winners: Option<Input<'a>>,
}

impl Combine<'_> {
    /// The number of elements in `values`, once the operands are checked against each other.
    fn value_count(&self) -> usize {
        let at = &self.picks;
        let count = self.taken.map_or(at.picked_count(), |taken| {
            assert!(at.outer == 1 && !at.are_per_element());
            assert!(taken.winners.is_none() || self.merge == Merge::Sum);
            taken.rows.assert_array(at.picks, DType::U32);
            let count = taken.length * at.inner;
            (taken.winners).inspect(|winners| winners.assert_array(count, DType::U32));
            count
        });
        self.values.assert_array(count, self.output.dtype);
        count
    }
}

impl Kernel for Combine<'_> {
    fn run_on_cpu(self) {
        cpu::combine(self, Isa::best());
    }

    fn run_on_cuda(self, gpu: &mut dyn Gpu) -> Result<(), Failed> {
        cuda::combine(self, gpu)
    }
}
