//! Divides a batch of products between threads, by sizes and part count alone.

use std::iter;
use std::ops::{Add, Range};

use bytemuck::Pod;

use super::PartsFor;
use super::batch::Batch;
use super::blocked::FEW_ROWS;
use super::product::Product;
use super::tile::MAX_ROWS;
use crate::cpu::isa::Isa;
use crate::cpu::scratch::Scratch;
use crate::cpu::sink::share_out;
use crate::cpu::threads;

const MULTIPLY_ADDS_PER_NANOSECOND: usize = 45;

// What it costs a part to fetch an element, often from another core, counted in multiply-adds. The
// left costs more so that a close call splits the rows, as the kernels before and after do.
const LEFT_ELEMENT_COST: usize = 16;
const RIGHT_ELEMENT_COST: usize = 12;
const OUTPUT_ELEMENT_COST: usize = 4;
/// A partial sum is written by one thread, and then fetched and added by another.
const PARTIAL_SUM_COST: usize = 32;
/// The same, less what it saves in a weight's gradient. The terms there are the batch, so each
/// thread reads the samples that it wrote in the kernels before.
const OWN_TERMS_SUM_COST: usize = 8;

/// Columns are split at multiples of this, which fill whole vectors and cache lines.
const COLUMN_UNIT: usize = 16;

/// Computes every product of `batch`.
///
/// # Safety
/// `multiply` can be called on any valid product that has no empty axis.
#[inline]
pub(super) unsafe fn run<T>(batch: &Batch<T>, multiply: unsafe fn(&Product<T>), parts_for: PartsFor)
where
    T: Pod + Send + Sync + Add<Output = T>,
{
    if batch.count == 0 {
        return;
    }
    let first = &batch.first;
    let parts = parts_for(nanoseconds(first).saturating_mul(batch.count));
    // SAFETY: The products are valid, and have rows and columns since the batch is not empty.
    unsafe {
        if first.depth == 0 {
            (0..batch.count).for_each(|index| batch.product(index).write_addend());
        } else if parts == 1 {
            multiply(first);
            (1..batch.count).for_each(|index| multiply(&batch.product(index)));
        } else {
            run_in_parts(batch, multiply, parts);
        }
    }
}

/// About how long one thread takes. The constants stand for loads and stores, which dominate when
/// an axis is short.
#[inline(always)]
fn nanoseconds<T>(product: &Product<T>) -> usize {
    let outputs = (product.rows + 3).saturating_mul(product.columns + 4);
    outputs.saturating_mul(product.depth.saturating_add(4)) / MULTIPLY_ADDS_PER_NANOSECOND
}

/// # Safety
/// As for [`run`], and no axis is empty.
#[inline(never)]
unsafe fn run_in_parts<T>(batch: &Batch<T>, multiply: unsafe fn(&Product<T>), parts: usize)
where
    T: Pod + Send + Sync + Add<Output = T>,
{
    // A partial sum in a half type would be rounded twice.
    let may_split_depth = batch.count == 1 && size_of::<T>() >= size_of::<f32>();
    let grid = Grid::cheapest(&batch.first, batch.count, parts, may_split_depth);
    let cells = grid.rows * grid.columns;
    let outputs = batch.first.rows * batch.first.columns;

    // The first slice of terms goes to the output, and each later one to a buffer of its own.
    let mut sums = Scratch::new((grid.depth - 1) * outputs);
    let buffers = SharedPointer(sums.as_mut_ptr());
    let total = batch.count * cells * grid.depth;
    threads::for_each(0..parts.min(total), |part| {
        for index in share(total, 1, part, parts.min(total)) {
            let (slice, index) = (index % grid.depth, index / grid.depth);
            let whole = batch.product(index / cells);
            let mut product = whole.terms(share(whole.depth, 1, slice, grid.depth));
            if slice > 0 {
                product.addend = None;
                product.output = buffers.at((slice - 1) * outputs);
            }
            // SAFETY: The cells of a slice do not overlap, each slice has its own output, and
            // a grid has no empty cell.
            unsafe { multiply(&grid.cell(&product, index % cells)) };
        }
    });
    if grid.depth > 1 {
        // SAFETY: The batch's output is contiguous, and the other threads are done with it.
        let output = unsafe { std::slice::from_raw_parts_mut(batch.first.output, outputs) };
        add_partial_sums(output, &sums);
    }
}

fn add_partial_sums<T: Copy + Send + Sync + Add<Output = T>>(mut output: &mut [T], sums: &[T]) {
    let outputs = output.len();
    share_out(&mut output, outputs, sums.len() / 2, |part, output| {
        Isa::best().run(
            #[inline(always)]
            |_| {
                for partial in sums.chunks_exact(outputs) {
                    for (sum, &term) in output.iter_mut().zip(&partial[part.clone()]) {
                        *sum = *sum + term;
                    }
                }
            },
        );
    });
}

struct SharedPointer<T>(*mut T);

// SAFETY: Using the pointer takes unsafe code, which keeps the threads apart.
unsafe impl<T: Send> Sync for SharedPointer<T> {}

impl<T> SharedPointer<T> {
    fn at(&self, offset: usize) -> *mut T {
        self.0.wrapping_add(offset)
    }
}

/// Into how many parts each axis of a product is cut.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Grid {
    rows: usize,
    depth: usize,
    columns: usize,
}

impl Grid {
    /// The grid with which `parts` threads finish `count` such products soonest.
    fn cheapest<T>(
        product: &Product<T>,
        count: usize,
        parts: usize,
        may_split_depth: bool,
    ) -> Self {
        let max_rows = product.rows.div_ceil(MAX_ROWS);
        let max_columns = product.columns.div_ceil(COLUMN_UNIT);
        let max_depth = if may_split_depth { product.depth } else { 1 };
        let outputs = product.rows * product.columns;

        let partial_sum_cost = match product.left.row_stride < product.left.column_stride {
            true => OWN_TERMS_SUM_COST,
            false => PARTIAL_SUM_COST,
        };

        let whole = Self {
            rows: 1,
            depth: 1,
            columns: 1,
        };
        let cost = |grid: &Self| {
            let rounds = (count * grid.rows * grid.columns * grid.depth).div_ceil(parts);
            let summing = outputs.saturating_mul((grid.depth - 1) * partial_sum_cost);
            (grid.part_cost(product).saturating_mul(rounds)).saturating_add(summing)
        };
        // Each product goes to one thread, to its share of the threads, or to all of them.
        let grids = [parts / count, parts].into_iter().flat_map(|threads| {
            (1..=threads.min(max_rows)).flat_map(move |rows| {
                [(threads / rows).min(max_columns), 1].map(|columns| Self {
                    rows,
                    depth: (threads / (rows * columns)).min(max_depth),
                    columns,
                })
            })
        });
        iter::once(whole)
            .chain(grids)
            .min_by_key(cost)
            .unwrap_or(whole)
    }

    /// The cost of the largest part.
    fn part_cost<T>(self, product: &Product<T>) -> usize {
        let largest = |length: usize, unit, parts| length.div_ceil(unit).div_ceil(parts) * unit;
        let rows = largest(product.rows, MAX_ROWS, self.rows).min(product.rows);
        let columns = largest(product.columns, COLUMN_UNIT, self.columns);
        let depth = product.depth.div_ceil(self.depth);
        let mut per_row = columns.saturating_add(LEFT_ELEMENT_COST);
        // Streaming the right operand rewrites the output every few terms, and threads that share
        // its rows then keep taking cache lines from each other.
        if self.columns > 1 && product.rows <= FEW_ROWS && product.right.column_stride == 1 {
            per_row = per_row.saturating_add(per_row / 4);
        }
        (rows + RIGHT_ELEMENT_COST)
            .saturating_mul(per_row)
            .saturating_mul(depth.saturating_add(OUTPUT_ELEMENT_COST))
    }

    /// The part of `product` in the cell at `index`, in row-major order.
    fn cell<T: Pod>(self, product: &Product<T>, index: usize) -> Product<T> {
        let (row, column) = (index / self.columns, index % self.columns);
        product
            .rows(share(product.rows, MAX_ROWS, row, self.rows))
            .columns(share(product.columns, COLUMN_UNIT, column, self.columns))
    }
}

/// One of `parts` nearly equal shares of `0..length`, which meet at multiples of `unit`.
fn share(length: usize, unit: usize, part: usize, parts: usize) -> Range<usize> {
    let units = length.div_ceil(unit);
    let boundary = |part: usize| (units / parts * part + part.min(units % parts)) * unit;
    boundary(part)..boundary(part + 1).min(length)
}

#[cfg(test)]
mod tests {
    use super::super::product::Matrix;
    use super::*;

    fn cheapest([rows, depth, columns]: [usize; 3], count: usize, parts: usize) -> [usize; 3] {
        let matrix = Matrix::<f32>::row_major(std::ptr::null(), 0);
        let product = Product {
            rows,
            depth,
            columns,
            left: matrix,
            right: matrix,
            addend: None,
            output: std::ptr::null_mut(),
            output_stride: columns,
        };
        let grid = Grid::cheapest(&product, count, parts, count == 1);
        [grid.rows, grid.depth, grid.columns]
    }

    #[test]
    fn the_longest_axis_is_cut() {
        assert_eq!(cheapest([3000, 100, 100], 1, 4), [4, 1, 1]);
        assert_eq!(cheapest([50, 30_000, 50], 1, 4), [1, 4, 1]);
        assert_eq!(cheapest([20, 100, 3000], 1, 4), [1, 1, 4]);
        assert_eq!(cheapest([960, 960, 960], 1, 16), [4, 1, 4]);
    }

    #[test]
    fn products_of_a_batch_stay_whole_unless_threads_would_idle() {
        assert_eq!(cheapest([600, 100, 100], 40, 4), [1, 1, 1]);
        assert_eq!(cheapest([600, 100, 100], 2, 4), [2, 1, 1]);
        assert_eq!(cheapest([600, 100, 100], 3, 2), [2, 1, 1]);
    }
}
