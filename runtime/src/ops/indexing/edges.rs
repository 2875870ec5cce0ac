//! Rows that are taken and merged in one kernel, as along the edges of a graph.

use std::sync::{Arc, Mutex, PoisonError};

use tapeless_kernels::indexing::{Merge, MergeAlongEdges, SortEdges};
use tapeless_kernels::{DType, Sizes};

use super::picks::{Scatter, bound};
use crate::Result;
use crate::debug::profile;
use crate::device::RawDevice;
use crate::executor::Executor;
use crate::raw::{RawTensor, Unwritten, WeakTensor};

/// Two vectors of indices, of one length.
#[derive(Clone, Copy)]
pub(super) struct Edges<'a> {
    /// The rows to take.
    pub(super) sources: &'a RawTensor,
    /// Where each goes.
    pub(super) targets: &'a RawTensor,
}

/// The order in which a tensor was last sorted as the targets of edges, so that the layers and steps
/// that share a graph sort it once.
#[derive(Default)]
pub(crate) struct EdgeOrder(Mutex<Option<Arc<Sorted>>>);

struct Sorted {
    /// The sources and the targets. A tensor with such a handle is never written in place.
    ends: [WeakTensor; 2],
    starts: RawTensor,
    edges: RawTensor,
    winner_dtype: DType,
}

impl Edges<'_> {
    /// The merged rows of `table`, and for `Max` which edge won each element. `kept` is that of the
    /// same edges the other way, and lets each element of `table` go only along its edge.
    pub(super) fn merged(
        self,
        on: &Executor,
        merge: Merge,
        table: &RawTensor,
        kept: Option<&RawTensor>,
    ) -> Result<(RawTensor, Option<RawTensor>)> {
        assert_eq!(bound(self.sources), table.sizes()[0]);
        if on.device != RawDevice::Cpu {
            return Scatter::of_rows(table, (self.sources, kept), self.targets).reduced(on, merge);
        }
        let (sorted, table) = (self.sorted(on)?, on.contiguous(table)?);
        let sizes = table.sizes().replaced(0, bound(self.targets));
        let mut result = on.allocate(sizes, table.dtype())?;
        let winners = (merge == Merge::Max).then(|| on.allocate(sizes, sorted.winner_dtype));
        let mut winners = winners.transpose()?;
        let launch = MergeAlongEdges {
            starts: sorted.starts.input(),
            sorted: sorted.edges.input(),
            merge,
            table: table.input(),
            kept: kept.map(RawTensor::input),
            output: result.output(),
            winners: winners.as_mut().map(Unwritten::output),
        };
        profile::timed(on, || {
            launch.on_cpu();
            Ok(())
        })?;
        Ok((result.written(), winners.map(Unwritten::written)))
    }

    fn sorted(self, on: &Executor) -> Result<Arc<Sorted>> {
        let order = &self.targets.edge_order().0;
        let mut last = order.lock().unwrap_or_else(PoisonError::into_inner);
        // An order that no longer serves is freed before its successor is allocated.
        let sorted = match last.take().filter(|last| last.ends[0].is(self.sources)) {
            Some(sorted) => sorted,
            None => Arc::new(self.sort(on)?),
        };
        Ok(last.insert(sorted).clone())
    }

    fn sort(self, on: &Executor) -> Result<Sorted> {
        let count = self.targets.sizes()[0];
        // The kernel numbers the edges, and their end, in 32 bits.
        on.admit_bound(count + 1)?;
        let (sources, targets) = (on.contiguous(self.sources)?, on.contiguous(self.targets)?);
        let mut starts = on.allocate(Sizes::new(&[bound(&targets) + 1]), DType::U32)?;
        let mut edges = on.allocate(Sizes::new(&[count, 2]), DType::U32)?;
        let launch = SortEdges {
            sources: sources.input(),
            source_count: bound(&sources),
            targets: targets.input(),
            starts: starts.output(),
            sorted: edges.output(),
        };
        Ok(Sorted {
            winner_dtype: profile::timed(on, || Ok(launch.on_cpu()))?,
            ends: [self.sources, self.targets].map(RawTensor::downgrade),
            starts: starts.written(),
            edges: edges.written(),
        })
    }
}
