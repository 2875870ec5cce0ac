//! Sorts edges by their targets, and merges rows along them.

use std::hint::select_unpredictable;
use std::mem;
use std::ops::Range;

use bytemuck::{Pod, cast_slice_mut};

use super::{AHEAD, prefetch_row};
use crate::DType;
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::scratch::{Scratch, TILE, tiles};
use crate::cpu::sink::{Rows, Sink, share_out};
use crate::cpu::source::whole;
use crate::indexing::{Merge, MergeAlongEdges, SortEdges};

/// An edge's source, and its place among the edges that leave it.
type Edge = [u32; 2];

/// Returns the most edges that one target has.
pub(in crate::indexing) fn sort_edges(launch: SortEdges<'_>) -> usize {
    let sorted: &mut [Edge] = launch.sorted.host::<u32>().as_chunks_mut().0;
    assert!(u32::try_from(sorted.len()).is_ok());
    let [sources, targets] = [launch.sources, launch.targets].map(|ends| {
        ends.assert_array(sorted.len(), DType::U32);
        &ends.host::<u32>()[..sorted.len()]
    });
    let starts = launch.starts.host::<u32>();
    starts.fill(0);
    // Each of these moves from its target's start to its end, which is the next one's start.
    let next = &mut starts[1..];
    for &target in targets {
        next[target as usize] += 1;
    }
    let most = next.iter().copied().max().unwrap_or(0);
    (next.iter_mut()).fold(0, |start, count| start + mem::replace(count, start));
    let mut earlier = Scratch::<u32>::new(launch.source_count);
    let earlier = &mut *earlier;
    earlier.fill(0);
    for (&source, &target) in sources.iter().zip(targets) {
        let (position, place) = (&mut next[target as usize], &mut earlier[source as usize]);
        sorted[*position as usize] = [source, *place];
        (*position, *place) = (*position + 1, *place + 1);
    }
    most as usize
}

/// How the place of a winning edge is stored.
trait Place: Pod + Eq + Send + Sync {
    fn narrowed(place: u32) -> Self;
}

impl Place for u8 {
    #[inline(always)]
    fn narrowed(place: u32) -> Self {
        place as Self
    }
}

impl Place for u32 {
    #[inline(always)]
    fn narrowed(place: u32) -> Self {
        place
    }
}

pub(in crate::indexing) fn merge_along_edges(launch: MergeAlongEdges<'_>, isa: Isa) {
    let winners = launch.winners.as_ref().map(|winners| winners.dtype);
    with_compute!(launch.table.dtype, T => match winners.or(launch.kept.map(|kept| kept.dtype)) {
        Some(DType::U32) => merge_as::<T, u32>(launch, isa),
        _ => merge_as::<T, u8>(launch, isa),
    });
}

fn merge_as<T: Compute, P: Place>(mut launch: MergeAlongEdges<'_>, isa: Isa) {
    let (merge, sink) = (launch.merge, Sink::new(&mut launch.output));
    assert!(merge != Merge::Last && (merge == Merge::Max) == launch.winners.is_some());
    assert!(merge == Merge::Sum || launch.kept.is_none());
    if sink.len() == 0 {
        return;
    }
    let (mut widened, starts) = (None, launch.starts.host::<u32>());
    let (targets, width) = (starts.len() - 1, sink.len() / (starts.len() - 1));
    let graph = Graph {
        starts,
        sorted: launch.sorted.host::<u32>().as_chunks().0,
        table: whole::<T>(isa, launch.table, &mut widened),
        kept: launch.kept.map(|kept| kept.host::<P>()),
        width,
    };
    let winners = (launch.winners.as_mut()).map(|all| cast_slice_mut::<_, P>(all.host_bytes()));
    let nanoseconds = (graph.sorted.len() + targets) * (2 + width / 16);
    let together = TILE.div_ceil(width);
    let mut outputs = Rows((sink, winners), width);
    share_out(&mut outputs, targets, nanoseconds, |part, outputs| {
        let (Rows((sink, winners), _), mut unrounded) = (outputs, Scratch::new(together * width));
        for own in tiles(0..part.len(), together) {
            let elements = own.start * width..own.end * width;
            let winners = winners.as_mut().map(|all| &mut all[elements.clone()]);
            let targets = part.start + own.start..part.start + own.end;
            sink.produce(isa, elements, &mut unrounded, |output| {
                graph.merge(isa, merge, targets, output, winners);
            });
        }
    });
}

struct Graph<'a, T, P> {
    starts: &'a [u32],
    sorted: &'a [Edge],
    table: &'a [T],
    kept: Option<&'a [P]>,
    width: usize,
}

/// Calls `$graph.$method::<N>(.., column)` on strips of `N` columns that cover a row.
macro_rules! in_strips {
    ($isa:ident, $graph:ident.$method:ident($($argument:expr),*)) => {
        let mut column = 0;
        // A strip and what goes with it must fit the registers.
        if size_of::<T>() * 64 <= 4 * $isa.vector_bytes() {
            in_strips!(@whole 64, column, $graph.$method($($argument),*));
        } else {
            in_strips!(@whole 32, column, $graph.$method($($argument),*));
        }
        match $graph.width {
            16.. => in_strips!(@rest 16, column, $graph.$method($($argument),*)),
            4.. => in_strips!(@rest 4, column, $graph.$method($($argument),*)),
            _ => in_strips!(@rest 1, column, $graph.$method($($argument),*)),
        }
    };
    (@whole $n:literal, $column:ident, $graph:ident.$method:ident($($argument:expr),*)) => {
        while $column + $n <= $graph.width {
            $graph.$method::<$n>($($argument,)* $column);
            $column += $n;
        }
    };
    // A last strip that would fall short overlaps the one before it instead.
    (@rest $n:literal, $column:ident, $graph:ident.$method:ident($($argument:expr),*)) => {
        for strip in tiles($column..$graph.width, $n) {
            $graph.$method::<$n>($($argument,)* strip.end - $n);
        }
    };
}

impl<T: Compute, P: Place> Graph<'_, T, P> {
    fn merge(
        &self,
        isa: Isa,
        merge: Merge,
        targets: Range<usize>,
        output: &mut [T],
        mut winners: Option<&mut [P]>,
    ) {
        isa.run(
            #[inline(always)]
            |isa| {
                for (own, row) in output.chunks_exact_mut(self.width).enumerate() {
                    let [start, end] = [0, 1].map(|it| self.starts[targets.start + own + it]);
                    let edges = start as usize..end as usize;
                    if edges.is_empty() {
                        row.fill(T::ZERO);
                    } else if let Some(winners) = &mut winners {
                        let winners = &mut winners[own * self.width..];
                        in_strips!(isa, self.largest(&edges, row, winners));
                    } else if let Some(kept) = self.kept {
                        in_strips!(isa, self.sum_of_kept(&edges, kept, row));
                    } else {
                        in_strips!(isa, self.sum(&edges, row));
                    }
                    if merge == Merge::Mean {
                        let count = T::rounded(edges.len().max(1) as f64);
                        row.iter_mut().for_each(|total| *total = *total / count);
                    }
                }
            },
        );
    }

    /// Where an edge's source has `column`. A row's first strip also asks for a later source.
    #[inline(always)]
    fn offset(&self, edge: usize, column: usize) -> usize {
        if let (0, Some(&[later, _])) = (column, self.sorted.get(edge + AHEAD)) {
            prefetch_row(self.table.as_ptr(), later as usize, self.width);
            if let Some(kept) = self.kept {
                prefetch_row(kept.as_ptr(), later as usize, self.width);
            }
        }
        self.sorted[edge][0] as usize * self.width + column
    }

    #[inline(always)]
    fn sum<const N: usize>(&self, edges: &Range<usize>, row: &mut [T], column: usize) {
        let mut totals = [T::ZERO; N];
        for edge in edges.clone() {
            let values = strip::<_, N>(self.table, self.offset(edge, column));
            for lane in 0..N {
                totals[lane] = totals[lane] + values[lane];
            }
        }
        row[column..][..N].copy_from_slice(&totals);
    }

    #[inline(always)]
    fn sum_of_kept<const N: usize>(
        &self,
        edges: &Range<usize>,
        kept: &[P],
        row: &mut [T],
        column: usize,
    ) {
        let mut totals = [T::ZERO; N];
        for edge in edges.clone() {
            let (offset, place) = (self.offset(edge, column), P::narrowed(self.sorted[edge][1]));
            let (values, kept) = (
                strip::<_, N>(self.table, offset),
                strip::<_, N>(kept, offset),
            );
            for lane in 0..N {
                let term = select_unpredictable(kept[lane] == place, values[lane], T::ZERO);
                totals[lane] = totals[lane] + term;
            }
        }
        row[column..][..N].copy_from_slice(&totals);
    }

    #[inline(always)]
    fn largest<const N: usize>(
        &self,
        edges: &Range<usize>,
        row: &mut [T],
        winners: &mut [P],
        column: usize,
    ) {
        let mut best = strip::<_, N>(self.table, self.offset(edges.start, column));
        let mut places = [0_u32; N];
        for (place, edge) in (0..).zip(edges.clone()).skip(1) {
            let values = strip::<_, N>(self.table, self.offset(edge, column));
            for lane in 0..N {
                let holds = (best[lane] >= values[lane]) | best[lane].is_nan();
                best[lane] = select_unpredictable(holds, best[lane], values[lane]);
                places[lane] = select_unpredictable(holds, places[lane], place);
            }
        }
        row[column..][..N].copy_from_slice(&best);
        for (winner, place) in winners[column..][..N].iter_mut().zip(places) {
            *winner = P::narrowed(place);
        }
    }
}

#[inline(always)]
fn strip<T: Copy, const N: usize>(elements: &[T], offset: usize) -> [T; N] {
    *(elements[offset..].first_chunk()).expect("a strip is within its row")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::testing::{Array, contiguous};

    const SOURCES: [usize; 7] = [2, 0, 1, 2, 3, 0, 0];
    const TARGETS: [usize; 7] = [3, 0, 3, 0, 3, 1, 3];

    fn merged(
        isa: Isa,
        merge: Merge,
        ends: [[usize; 7]; 2],
        table: &Array,
        kept: Option<&Array>,
    ) -> [Array; 2] {
        let [sources, targets] = ends.map(|it| Array::new(DType::U32, &[7], &it.map(|n| n as f64)));
        let [mut starts, mut sorted] = [5, 14].map(|len| Array::stale(DType::U32, &[len]));
        sort_edges(SortEdges {
            sources: sources.input(),
            source_count: 4,
            targets: targets.input(),
            starts: starts.output(),
            sorted: sorted.output(),
        });
        let [mut output, mut winners] =
            [table.dtype, DType::U8].map(|dtype| Array::stale(dtype, &table.layout.sizes));
        let launch = MergeAlongEdges {
            starts: starts.input(),
            sorted: sorted.input(),
            merge,
            table: table.input(),
            kept: kept.map(Array::input),
            output: output.output(),
            winners: (merge == Merge::Max).then(|| winners.output()),
        };
        merge_along_edges(launch, isa);
        [output, winners]
    }

    #[test]
    fn every_width_of_strip_matches_plain_loops_on_every_instruction_set() {
        for (isa, width) in (Isa::available().into_iter())
            .flat_map(|isa| [1, 3, 4, 7, 16, 31, 32, 64, 65, 150].map(|width| (isa, width)))
        {
            let table = Array::noise(DType::F32, contiguous(&[4, width]), 1);
            let values = table.values();
            let [mut sums, mut largest, mut returned] = [(); 3].map(|()| vec![0.0; 4 * width]);
            for at in 0..4 * width {
                let arriving = (0..7).filter(|&edge| TARGETS[edge] == at / width);
                let arriving = arriving.map(|edge| SOURCES[edge] * width + at % width);
                sums[at] = arriving.clone().map(|from| values[from]).sum();
                if let Some(from) =
                    arriving.reduce(|a, b| if values[b] > values[a] { b } else { a })
                {
                    largest[at] = values[from];
                    returned[from] += values[at];
                }
            }
            let [found, _] = merged(isa, Merge::Sum, [SOURCES, TARGETS], &table, None);
            assert_eq!(found.values(), sums);
            let [found, winners] = merged(isa, Merge::Max, [SOURCES, TARGETS], &table, None);
            assert_eq!(found.values(), largest);
            let [found, _] = merged(isa, Merge::Sum, [TARGETS, SOURCES], &table, Some(&winners));
            assert_eq!(found.values(), returned);
        }
    }
}
