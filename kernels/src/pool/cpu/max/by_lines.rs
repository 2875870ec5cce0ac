//! Any boxes, a line of results at a time. The lines that it reads are reduced to one, in vectors,
//! and then the columns of each box.

use std::hint::select_unpredictable;

use super::{Boxes, beats};
use crate::cpu::compute::Compute;
use crate::cpu::scratch::Scratch;
use crate::pool::axis::Reach;

const LANES: usize = 16;

/// The best element so far of each of `N` boxes, and its tap.
struct Leaders<T, const N: usize> {
    values: [T; N],
    taps: [u32; N],
}

impl<T: Compute, const N: usize> Leaders<T, N> {
    #[inline(always)]
    fn new() -> Self {
        Self {
            values: [T::NEG_INFINITY; N],
            taps: [0; N],
        }
    }

    /// Of equals the earlier tap wins, in whichever order they come.
    #[inline(always)]
    fn meet(&mut self, values: &[T], tap_of: impl Fn(usize) -> u32) {
        for (lane, &value) in values[..N].iter().enumerate() {
            let (tap, best) = (tap_of(lane), self.values[lane]);
            let is_earlier = tap < self.taps[lane];
            let wins = beats(value, best) | (is_earlier & !beats(best, value));
            self.values[lane] = select_unpredictable(wins, value, best);
            self.taps[lane] = select_unpredictable(wins, tap, self.taps[lane]);
        }
    }
}

/// Leaders for each column of a line, with room for a vector at any of them.
struct Line<T> {
    values: Scratch<T>,
    taps: Scratch<u32>,
}

impl<T: Compute> Line<T> {
    fn new(width: usize) -> Self {
        Self {
            values: Scratch::new(width + LANES),
            taps: Scratch::new(width + LANES),
        }
    }

    #[inline(always)]
    fn set(&mut self, column: usize, leaders: Leaders<T, LANES>) {
        self.values[column..][..LANES].copy_from_slice(&leaders.values);
        self.taps[column..][..LANES].copy_from_slice(&leaders.taps);
    }

    /// The leaders of the boxes of `count` columns that start at `first` and the next columns.
    #[inline(always)]
    fn across<const N: usize>(&self, first: usize, count: usize, dilation: usize) -> Leaders<T, N> {
        let mut leaders = Leaders::new();
        for x in 0..count {
            let column = first + x * dilation;
            let taps = &self.taps[column..][..N];
            // Lanes past the line's end are stale.
            leaders.meet(&self.values[column..], |lane| {
                taps[lane].wrapping_add(x as u32)
            });
        }
        leaders
    }
}

/// The first elements, and zeros if there are too few.
#[inline(always)]
fn vector<T: Compute>(elements: &[T]) -> [T; LANES] {
    if let Some(&whole) = elements.first_chunk() {
        return whole;
    }
    let mut padded = [T::ZERO; LANES];
    padded[..elements.len()].copy_from_slice(elements);
    padded
}

impl Boxes {
    /// Visits the first `count` lines of results, with the number of each, the offset of the first
    /// line that it reads, and its taps along the outer axes.
    #[inline(always)]
    fn for_each_line(&self, count: usize, mut visit: impl FnMut(usize, usize, [usize; 2])) {
        let [depth, height, width] = self.axes.map(|axis| axis.size);
        let (mut plane, mut number) = (0, 0);
        while number < count {
            for deep in &self.reaches[0] {
                for down in &self.reaches[1] {
                    let start = ((plane * depth + deep.first) * height + down.first) * width;
                    visit(number, start, [deep.count, down.count]);
                    number += 1;
                }
            }
            plane += 1;
        }
    }

    /// How far a tap is from the first of its box.
    #[inline(always)]
    fn distance(&self, [z, y, x]: [usize; 3]) -> usize {
        let [deep, down, across] = &self.axes;
        (z * deep.dilation * down.size + y * down.dilation) * across.size + x * across.dilation
    }

    /// The leaders of some columns, over the lines that `taps` reach from `start`.
    #[inline(always)]
    fn down<T: Compute>(&self, images: &[T], start: usize, taps: [usize; 2]) -> Leaders<T, LANES> {
        let [_, down, across] = &self.axes;
        let mut leaders = Leaders::new();
        for z in 0..taps[0] {
            for y in 0..taps[1] {
                let tap = (z * down.most_taps + y) * across.most_taps;
                let values = vector(&images[start + self.distance([z, y, 0])..]);
                leaders.meet(&values, |_| tap as u32);
            }
        }
        leaders
    }

    #[inline(always)]
    pub(super) fn find<T: Compute>(&self, images: &[T], results: &mut [T], winners: &mut [u8]) {
        let across = self.axes[2];
        let (width, widest, dilation) = (across.size, across.most_taps, across.dilation);
        // If boxes start close together, it is quickest to reduce one from every column, in vectors.
        let starts = match width <= LANES * across.results {
            true => width - (widest - 1) * dilation,
            false => 0,
        };
        let (mut columns, mut boxes) = (Line::new(width), Line::new(starts));
        self.for_each_line(
            results.len() / across.results,
            #[inline(always)]
            |line, start, taps| {
                for column in (0..width).step_by(LANES) {
                    columns.set(column, self.down(images, start + column, taps));
                }
                for column in (0..starts).step_by(LANES) {
                    boxes.set(column, columns.across(column, widest, dilation));
                }
                let (values, taps) = (&*boxes.values, &*boxes.taps);
                let numbers = line * across.results..;
                for (&Reach { first, count, .. }, number) in self.reaches[2].iter().zip(numbers) {
                    let (value, tap) = if count == widest && first < starts {
                        (values[first], taps[first])
                    } else {
                        let leader = columns.across::<1>(first, count, dilation);
                        (leader.values[0], leader.taps[0])
                    };
                    results[number] = value;
                    match self.winner_size {
                        1 => winners[number] = tap as u8,
                        _ => winners.as_chunks_mut().0[number] = tap.to_ne_bytes(),
                    }
                }
            },
        );
    }

    pub(super) fn place<T: Compute>(&self, upstream: &[T], winners: &[u8], gradient: &mut [T]) {
        let [depth, height, width] = self.axes.map(|axis| axis.most_taps);
        let distance = |tap: usize| {
            let line = tap / width;
            self.distance([line / height, line % height, tap % width])
        };
        // Looking a narrow tap up spares its divisions.
        let narrow = (depth * height * width).min(1 << u8::BITS);
        let mut distances = Scratch::<usize>::new(narrow);
        let distances = &mut *distances;
        for (tap, slot) in distances.iter_mut().enumerate() {
            *slot = distance(tap);
        }
        gradient.fill(T::ZERO);
        let len = self.axes[2].results;
        self.for_each_line(upstream.len() / len, |line, start, taps| {
            for (across, number) in self.reaches[2].iter().zip(line * len..) {
                if taps.contains(&0) || across.count == 0 {
                    continue;
                }
                let from_first = match self.winner_size {
                    1 => distances[usize::from(winners[number])],
                    _ => distance(u32::from_ne_bytes(winners.as_chunks().0[number]) as usize),
                };
                let at = start + across.first + from_first;
                gradient[at] = gradient[at] + upstream[number];
            }
        });
    }
}
