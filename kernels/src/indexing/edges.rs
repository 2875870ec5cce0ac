//! The CPU's form of a [`Combine`](super::Combine) whose values are [`Taken`](super::Taken).
//!
//! Each pick is an *edge* from a row of the table, its *source*, to a row of the output, its
//! *target*. Once the edges are sorted by target, a row of the output is merged in registers.

use super::{Merge, cpu};
use crate::cpu::isa::Isa;
use crate::{DType, Input, Output};

/// Sorts fewer than 2^32 edges by target. Those of one target keep their order.
#[derive(Debug)]
pub struct SortEdges<'a> {
    /// `[edges]`, contiguous `U32`, each below `source_count`.
    pub sources: Input<'a>,
    /// The rows of the table.
    pub source_count: usize,
    /// `[edges]`, contiguous `U32`.
    pub targets: Input<'a>,
    /// `[target count + 1]`, `U32`: where each target's edges start, and where the last one's end.
    pub starts: Output<'a>,
    /// `[edges, 2]`, `U32`: each edge's source, and how many earlier edges leave that source.
    pub sorted: Output<'a>,
}

impl SortEdges<'_> {
    /// Sorts, and returns the narrowest dtype for [`MergeAlongEdges::winners`].
    pub fn on_cpu(self) -> DType {
        match cpu::sort_edges(self) {
            ..=256 => DType::U8,
            _ => DType::U32,
        }
    }
}

/// Merges the rows of each target's sources, in the order of their edges. No edge gives zeros.
#[derive(Debug)]
pub struct MergeAlongEdges<'a> {
    /// As [`SortEdges`] wrote them.
    pub starts: Input<'a>,
    /// Likewise.
    pub sorted: Input<'a>,
    /// Any but `Last`.
    pub merge: Merge,
    /// `[sources, ..]`, contiguous, in any float dtype.
    pub table: Input<'a>,
    /// For `Sum`: the `winners` of a `Max` along the same edges the other way. An element of the
    /// table then goes only along the edge that won it.
    pub kept: Option<Input<'a>>,
    /// `[targets, ..]`, in the dtype of `table`.
    pub output: Output<'a>,
    /// For `Max`: which of its target's edges won each element of the output.
    pub winners: Option<Output<'a>>,
}

impl MergeAlongEdges<'_> {
    /// Merges.
    pub fn on_cpu(self) {
        cpu::merge_along_edges(self, Isa::best());
    }
}
