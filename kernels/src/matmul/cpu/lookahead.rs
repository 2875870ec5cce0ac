//! Fetches operands while the micro-kernel works on earlier ones.
//!
//! The hardware loses track of a strip's short rows, and a burst of requests would stall the sums.
//! So each tile asks for a few lines of what comes next, spread evenly over its terms.

use super::product::{Matrix, Product};
use super::tile::MAX_ROWS;
use crate::cpu::prefetch::prefetch;
use crate::cpu::scratch::CACHE_LINE;

/// What one tile asks for: a few lines before every `period` terms.
#[derive(Clone, Copy)]
pub(super) struct Fetch<T> {
    pub period: usize,
    next: *const T,
    /// The distance between the lines of one turn.
    spacing: usize,
    /// The distance between turns.
    advance: usize,
}

impl<T> Fetch<T> {
    #[inline(always)]
    pub fn turn(&mut self) {
        for line in 0..MAX_ROWS {
            prefetch(self.next.wrapping_add(line * self.spacing));
        }
        self.next = self.next.wrapping_add(self.advance);
    }
}

/// Rows of `[rows, terms]` that are still to be asked for.
struct Stream<T> {
    matrix: Matrix<T>,
    next: usize,
    end: usize,
}

impl<T> Stream<T> {
    const PER_LINE: usize = CACHE_LINE / size_of::<T>();

    /// The next few rows, if they start before `limit`.
    #[inline(always)]
    fn take_before(&mut self, limit: usize) -> Option<Fetch<T>> {
        if self.next >= self.end.min(limit) {
            return None;
        }
        let next = self.matrix.at(self.next, 0);
        let (rows, period, spacing) = match self.matrix.column_stride {
            1 => (MAX_ROWS, Self::PER_LINE, self.matrix.row_stride),
            stride => (Self::PER_LINE, MAX_ROWS, stride),
        };
        self.next += rows;
        Some(Fetch {
            period,
            next,
            spacing,
            advance: period * self.matrix.column_stride,
        })
    }
}

/// What to fetch during one block of a product.
pub(super) struct Lookahead<T> {
    /// How far ahead of the tiles the left operand is fetched, in rows.
    distance: usize,
    /// The rows of the block that have been started.
    row: usize,
    left: Stream<T>,
    /// The next block's right operand, and the first rows of its left.
    later: [Stream<T>; 2],
}

impl<T: Copy> Lookahead<T> {
    #[inline(always)]
    pub fn new(block: &Product<T>, next: Option<&Product<T>>) -> Self {
        let distance = match block.left.column_stride {
            1 => 2 * MAX_ROWS,
            _ => 8 * MAX_ROWS,
        };
        let stream = |matrix, next, end| Stream { matrix, next, end };
        let [rows, columns] = next.map_or([0, 0], |next| [next.rows, next.columns]);
        let next = next.unwrap_or(block);
        Self {
            distance,
            row: 0,
            left: stream(block.left, distance, block.rows),
            later: [
                stream(next.right.transposed(), 0, columns),
                stream(next.left, 0, rows.min(distance)),
            ],
        }
    }

    #[inline(always)]
    pub fn start_rows(&mut self, rows: usize) {
        self.row += rows;
    }

    /// What the next tile is to ask for, most urgent first.
    #[inline(always)]
    pub fn for_tile(&mut self) -> Option<Fetch<T>> {
        let [right, left] = &mut self.later;
        (self.left.take_before(self.row + self.distance))
            .or_else(|| right.take_before(usize::MAX))
            .or_else(|| left.take_before(usize::MAX))
    }
}
