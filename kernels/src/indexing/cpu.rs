//! Indexing on the CPU. Each thread owns some rows of the output, so none writes to another's.

use std::hint::{black_box, select_unpredictable};
use std::ops::Range;

use bytemuck::Pod;

use super::{Combine, Merge, Picks, Take};
use crate::Input;
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::convert::with_bits;
use crate::cpu::isa::Isa;
use crate::cpu::scratch::{Scratch, tiles};
use crate::cpu::sink::{Rows, Sink, share_out};
use crate::cpu::source::Source;

/// The winner of an element that no value has reached yet.
const NOBODY: u32 = u32::MAX;

/// How many elements of a half-precision table to hold in `f32` at a time.
const UNROUNDED: usize = 1 << 18;

/// How many picks ahead to ask for a row. The processor cannot guess where indices lead.
const AHEAD: usize = 8;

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

pub(super) fn take(launch: Take<'_>) {
    if launch.picks.picked_count() > 0 {
        with_bits!(launch.table.dtype, Bits => take_bits::<Bits>(launch));
    }
}

fn take_bits<T: Pod + Send + Sync>(launch: Take<'_>) {
    let Take {
        picks: at, table, ..
    } = launch;
    let Picks {
        outer,
        length,
        picks,
        inner,
        ..
    } = at;
    table.assert_array(at.table_count(), launch.output.dtype);
    let (table, indices) = (table.host::<T>(), at.indices.host::<u32>());
    let per_element = at.are_per_element();
    let winners =
        (launch.winners).map(|winners| (winners.host::<u32>(), at.is_per_element(winners, length)));
    assert!(winners.is_none() || !per_element);

    let mut rows = Rows(launch.output.host::<T>(), inner);
    let nanoseconds = outer * picks * (1 + inner / 4);
    share_out(
        &mut rows,
        outer * picks,
        nanoseconds,
        |part, Rows(output, _)| {
            let mut output = &mut **output;
            for (slab, range) in slabs(part, picks) {
                let output = output
                    .split_off_mut(..range.len() * inner)
                    .expect("it has these rows");
                let start = slab * length * inner;
                let table = &table[start..][..length * inner];
                if per_element {
                    let indices = indices[(slab * picks + range.start) * inner..].chunks(inner);
                    for (row, indices) in output.chunks_mut(inner).zip(indices) {
                        for (column, (to, &index)) in row.iter_mut().zip(indices).enumerate() {
                            *to = table[index as usize * inner + column];
                        }
                    }
                } else if inner == 1 && winners.is_none() {
                    for (to, &index) in output.iter_mut().zip(&indices[range]) {
                        *to = table[index as usize];
                    }
                } else {
                    for (row, pick) in output.chunks_mut(inner).zip(range) {
                        if let Some(&later) = indices.get(pick + AHEAD) {
                            prefetch_row(table.as_ptr(), later as usize, inner);
                            if let Some((winners, true)) = winners {
                                prefetch_row(winners[start..].as_ptr(), later as usize, inner);
                            }
                        }
                        let (index, pick) = (indices[pick] as usize, pick as u32);
                        let from = &table[index * inner..][..inner];
                        match winners {
                            Some((winners, true)) => {
                                let winners = &winners[start + index * inner..];
                                for ((to, &from), &winner) in row.iter_mut().zip(from).zip(winners)
                                {
                                    *to = select_unpredictable(winner == pick, from, T::zeroed());
                                }
                            }
                            Some((winners, false)) if winners[index] != pick => {
                                row.fill(T::zeroed())
                            }
                            _ => row.copy_from_slice(from),
                        }
                    }
                }
            }
        },
    );
}

pub(super) fn combine(launch: Combine<'_>, isa: Isa) {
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
    input.assert_array(at.picked_count(), launch.output.dtype);
    assert!(picks <= NOBODY as usize && (merge != Merge::Max || launch.winners.is_some()));
    let source = (picks > 0).then(|| Source::new(input));
    let mut widened = spare::<T>(input, at.picked_count());
    let values = match &source {
        Some(source) => source.read(isa, 0..at.picked_count(), &mut widened),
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
    let mut rows = Rows((Sink::new(&mut launch.output), winners), inner);
    let nanoseconds = outer * picks * (2 + inner / 2) + at.table_count() / 8;
    share_out(
        &mut rows,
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

/// The values at one outer position, and the rows of the output that this thread owns.
struct Slab<'a, T> {
    values: &'a [T],
    indices: &'a [u32],
    targets: Range<usize>,
    inner: usize,
}

impl<T: Compute> Slab<'_, T> {
    /// Calls `visit(pick, values, offset)` on each run of values that goes to an owned row, and
    /// `fetch(row)` a little before.
    #[inline(always)]
    fn each(&self, fetch: impl Fn(usize), mut visit: impl FnMut(u32, &[T], usize)) {
        let inner = self.inner;
        let row_of = |index: u32| {
            let row = (index as usize).wrapping_sub(self.targets.start);
            (row < self.targets.len()).then_some(row)
        };
        let rows = self.values.chunks_exact(inner).enumerate();
        if self.indices.len() == self.values.len() {
            for ((pick, values), indices) in rows.zip(self.indices.chunks_exact(inner)) {
                for (column, (&value, &index)) in values.iter().zip(indices).enumerate() {
                    if let Some(row) = row_of(index) {
                        visit(pick as u32, &[value], row * inner + column);
                    }
                }
            }
        } else {
            for ((pick, values), &index) in rows.zip(self.indices) {
                if let Some(row) = self
                    .indices
                    .get(pick + AHEAD)
                    .and_then(|&later| row_of(later))
                {
                    fetch(row);
                }
                if let Some(row) = row_of(index) {
                    visit(pick as u32, values, row * inner);
                }
            }
        }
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
                    |_, values, offset| {
                        for (total, &value) in output[offset..].iter_mut().zip(values) {
                            *total = *total + value;
                        }
                    },
                ),
                (_, None) => self.each(
                    fetch,
                    #[inline(always)]
                    |_, values, offset| output[offset..][..values.len()].copy_from_slice(values),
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
                        |pick, values, offset| {
                            let held = output[offset..].iter_mut().zip(&mut winners[offset..]);
                            for ((best, winner), &value) in held.zip(values) {
                                let holds = (*best >= value) | best.is_nan();
                                let wins = always | (*winner == NOBODY) | !holds;
                                *best = select_unpredictable(wins, value, *best - zero);
                                *winner = select_unpredictable(wins, pick, *winner);
                            }
                        },
                    );
                }
            },
        );
    }
}
