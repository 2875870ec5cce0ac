//! Merges values into the positions that indices name.

use std::hint::{black_box, select_unpredictable};
use std::ops::Range;

use super::{AHEAD, prefetch_row, slabs};
use crate::Input;
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::scratch::{Scratch, tiles};
use crate::cpu::sink::{Rows, Sink, share_out};
use crate::cpu::source::Source;
use crate::indexing::{Combine, Merge, Picks};

/// The winner of an element that no value has reached yet.
const NOBODY: u32 = u32::MAX;

/// How many elements of a half-precision table to hold in `f32` at a time.
const UNROUNDED: usize = 1 << 18;

/// How many picks a thread looks through at a time, for those that it owns.
const SIFTED: usize = 1024;

pub(in crate::indexing) fn combine(launch: Combine<'_>, isa: Isa) {
    if launch.picks.table_count() > 0 {
        with_compute!(launch.values.dtype, T => combine_as::<T>(launch, isa));
    }
}

/// Room for `count` elements of `input` as `T`, or none if that is how it is stored.
fn spare<T: Compute>(input: Input<'_>, count: usize) -> Scratch<T> {
    Scratch::new(if input.dtype == T::DTYPE { 0 } else { count })
}

fn combine_as<T: Compute>(mut launch: Combine<'_>, isa: Isa) {
    let Combine {
        picks: at,
        merge,
        values: input,
        base,
        ..
    } = launch;
    let Picks {
        outer,
        length,
        picks,
        inner,
        ..
    } = at;
    assert!(launch.taken.is_none());
    let count = launch.value_count();
    assert!(picks <= NOBODY as usize && (merge != Merge::Max || launch.winners.is_some()));
    let source = (picks > 0).then(|| Source::new(input));
    let mut widened = spare::<T>(input, count);
    let values = match &source {
        Some(source) => source.read(isa, 0..count, &mut widened),
        None => &[],
    };
    let (indices, per_element) = (at.indices.host::<u32>(), at.are_per_element());
    let indices = &indices[..at.indices.layout.sizes.count()];
    let mut counts = Scratch::<u32>::new(if merge == Merge::Mean { length } else { 0 });
    if merge == Merge::Mean {
        assert!(!per_element);
        counts.fill(0);
        indices
            .iter()
            .for_each(|&index| counts[index as usize] += 1);
    }
    let counts = &*counts;

    // Each band of rows goes through all the picks, so it has at least as many rows.
    let band = match input.dtype == T::DTYPE {
        true => length,
        false => (UNROUNDED / inner).max(picks).max(1),
    };
    let winners = launch.winners.map(|winners| winners.host::<u32>());
    let mut outputs = Rows((Sink::new(&mut launch.output), winners), inner);
    let nanoseconds = outer * picks * (2 + inner / 2) + at.table_count() / 8;
    share_out(
        &mut outputs,
        outer * length,
        nanoseconds,
        |part, Rows((sink, winners), _)| {
            let mut done = 0;
            let bands = slabs(part, length)
                .flat_map(|(slab, targets)| tiles(targets, band).map(move |rows| (slab, rows)));
            for (slab, targets) in bands {
                let elements = done..done + targets.len() * inner;
                done = elements.end;
                let picked = slab * picks * inner..(slab + 1) * picks * inner;
                let winners = winners.as_mut().map(|all| &mut all[elements.clone()]);
                let mut unrounded = spare::<T>(input, elements.len());
                sink.produce(isa, elements, &mut unrounded, |output| {
                    let start = (slab * length + targets.start) * inner;
                    match base {
                        Some(base) => Source::new(base).copy_to(isa, start, Sink::of(output)),
                        None => output.fill(T::ZERO),
                    }
                    let slab = Slab {
                        values: &values[picked.clone()],
                        indices: if per_element {
                            &indices[picked]
                        } else {
                            indices
                        },
                        targets: targets.clone(),
                        inner,
                    };
                    slab.merge_into(isa, merge, output, winners);
                    if merge == Merge::Mean {
                        for (row, &count) in output.chunks_mut(inner).zip(&counts[targets]) {
                            let count = T::rounded(count.max(1).into());
                            row.iter_mut().for_each(|total| *total = *total / count);
                        }
                    }
                });
            }
        },
    );
}

/// A pick, and the row that it goes to, counted from the first owned one.
type Route = [u32; 2];

/// The values at one outer position, and the rows of the output that this thread owns.
struct Slab<'a, T> {
    values: &'a [T],
    indices: &'a [u32],
    targets: Range<usize>,
    inner: usize,
}

impl<T: Compute> Slab<'_, T> {
    /// Calls `visit(pick, positions in values, offset)` on each run of values that goes to an owned
    /// row, and `fetch(row)` a little before.
    #[inline(always)]
    fn each(&self, fetch: impl Fn(usize), mut visit: impl FnMut(u32, Range<usize>, usize)) {
        let (inner, owned_rows) = (self.inner, self.targets.len());
        let row_of = |index: u32| (index as usize).wrapping_sub(self.targets.start);
        if self.indices.len() == self.values.len() {
            for (pick, indices) in self.indices.chunks_exact(inner).enumerate() {
                for (column, &index) in indices.iter().enumerate() {
                    let (from, row) = (pick * inner + column, row_of(index));
                    if row < owned_rows {
                        visit(pick as u32, from..from + 1, row * inner + column);
                    }
                }
            }
            return;
        }
        let mut room = Scratch::new(SIFTED);
        for picks in tiles(0..self.indices.len(), SIFTED) {
            let routes = self.routes(picks, &mut room);
            for (position, &[pick, to]) in routes.iter().enumerate() {
                if let Some(&[pick, to]) = routes.get(position + AHEAD) {
                    fetch(to as usize);
                    prefetch_row(self.values.as_ptr(), pick as usize, inner);
                }
                let from = pick as usize * inner;
                visit(pick, from..from + inner, to as usize * inner);
            }
        }
    }

    /// The routes of those of `picks` that go to an owned row.
    fn routes<'r>(&self, picks: Range<usize>, room: &'r mut [Route]) -> &'r [Route] {
        // Without a branch, which would be mispredicted at every other pick.
        let mut count = 0;
        for pick in picks {
            let to = (self.indices[pick] as usize).wrapping_sub(self.targets.start);
            room[count] = [pick as u32, to as u32];
            count += usize::from(to < self.targets.len());
        }
        &room[..count]
    }

    fn merge_into(&self, isa: Isa, merge: Merge, output: &mut [T], winners: Option<&mut [u32]>) {
        let (rows, inner) = (output.as_ptr(), self.inner);
        let fetch = |row| prefetch_row(rows, row, inner);
        isa.run(
            #[inline(always)]
            |_| match (merge, winners) {
                (Merge::Sum | Merge::Mean, _) => self.each(
                    fetch,
                    #[inline(always)]
                    |_, from, offset| {
                        for (total, &value) in output[offset..].iter_mut().zip(&self.values[from]) {
                            *total = *total + value;
                        }
                    },
                ),
                (_, None) => self.each(
                    fetch,
                    #[inline(always)]
                    |_, from, offset| {
                        output[offset..][..from.len()].copy_from_slice(&self.values[from])
                    },
                ),
                (_, Some(winners)) => {
                    winners.fill(NOBODY);
                    let always = merge == Merge::Last;
                    // Seeing a loser stored unchanged, the compiler would use masked stores,
                    // which some processors run slowly. Subtracting zero changes no value.
                    let zero = black_box(T::ZERO);
                    let winner_rows = winners.as_ptr();
                    self.each(
                        |row| {
                            fetch(row);
                            prefetch_row(winner_rows, row, inner);
                        },
                        #[inline(always)]
                        |pick, from, offset| {
                            let values = &self.values[from];
                            let best = &mut output[offset..][..values.len()];
                            let winners = &mut winners[offset..][..values.len()];
                            if always || winners[0] == NOBODY {
                                best.copy_from_slice(values);
                                return winners.fill(pick);
                            }
                            for ((best, winner), &value) in best.iter_mut().zip(winners).zip(values)
                            {
                                let holds = (*best >= value) | best.is_nan();
                                *best = select_unpredictable(holds, *best - zero, value);
                                *winner = select_unpredictable(holds, *winner, pick);
                            }
                        },
                    );
                }
            },
        );
    }
}
