//! The micro-kernel: a tile of the output is summed in registers and written once.

use std::array;
use std::hint::black_box;
use std::ops::Range;

use super::lanes::Lanes;
use super::lookahead::{Fetch, Lookahead};
use super::product::{Matrix, Product, pieces};
use crate::cpu::prefetch::prefetch_run;

/// The height of a full tile.
pub(super) const MAX_ROWS: usize = 6;

/// A right operand as panels of [`Lanes::PANEL`] columns, each with contiguous rows.
pub(super) struct Panels<T> {
    /// The first full panel.
    pub first: Matrix<T>,
    /// The distance between full panels.
    pub stride: usize,
    /// The columns that are left over. Its rows can be read as whole vectors.
    pub narrow: Matrix<T>,
}

impl<T: Copy> Panels<T> {
    /// The right operand where it lies.
    #[inline(always)]
    pub fn in_place<V: Lanes<Element = T>>(product: &Product<T>) -> Self {
        Self {
            first: product.right,
            stride: V::PANEL,
            narrow: (product.right).starting_at(0, product.columns / V::PANEL * V::PANEL),
        }
    }
}

/// Computes a product strip by strip, with `panels` in place of its right operand.
///
/// # Safety
/// `product` is valid, the rows of its addend are contiguous, `panels` has its depth and columns,
/// and the processor has the instructions of `V`.
#[inline(never)]
pub(super) unsafe fn multiply<V: Lanes>(
    product: &Product<V::Element>,
    panels: &Panels<V::Element>,
    mut ahead: Option<&mut Lookahead<V::Element>>,
) {
    let mut row = 0;
    while row < product.rows {
        let ahead = ahead.as_deref_mut();
        // SAFETY: No strip is higher than the rows that remain.
        row += unsafe {
            match product.rows - row {
                1 => strip::<V, 1>(product, row, panels, ahead),
                2 | 3 => strip::<V, 2>(product, row, panels, ahead),
                // Two rows alone have too few sums to hide the latency of a multiply-add.
                4 | 5 | 8 => strip::<V, 4>(product, row, panels, ahead),
                _ => strip::<V, MAX_ROWS>(product, row, panels, ahead),
            }
        };
    }
}

/// Computes `ROWS` rows from `row` on, and returns `ROWS`.
///
/// # Safety
/// As for [`multiply`], and the product has those rows.
#[inline(always)]
unsafe fn strip<V: Lanes, const ROWS: usize>(
    product: &Product<V::Element>,
    row: usize,
    panels: &Panels<V::Element>,
    mut ahead: Option<&mut Lookahead<V::Element>>,
) -> usize {
    const { assert!(matches!(V::TILE_VECTORS, 2 | 4)) };
    let strip = &product.rows(row..row + ROWS);
    if let Some(ahead) = &mut ahead {
        ahead.start_rows(ROWS);
    }
    let full = strip.columns / V::PANEL * V::PANEL;
    // SAFETY: Each call covers columns of the strip with the panels that hold them, and with just
    // enough vectors. The constant conditions only keep unused tiles from being compiled.
    unsafe {
        if full > 0 {
            if const { V::TILE_VECTORS == 2 } {
                tiles::<V, ROWS, 2>(
                    strip,
                    0..full,
                    &panels.first,
                    panels.stride,
                    ahead.as_deref_mut(),
                );
            } else {
                tiles::<V, ROWS, 4>(
                    strip,
                    0..full,
                    &panels.first,
                    panels.stride,
                    ahead.as_deref_mut(),
                );
            }
        }
        let rest = full..strip.columns;
        match rest.len().div_ceil(V::WIDTH) {
            0 => {}
            1 => tiles::<V, ROWS, 1>(strip, rest, &panels.narrow, 0, ahead),
            2 => tiles::<V, ROWS, 2>(strip, rest, &panels.narrow, 0, ahead),
            _ if const { V::TILE_VECTORS == 2 } => unreachable!(),
            3 => tiles::<V, ROWS, 3>(strip, rest, &panels.narrow, 0, ahead),
            _ => tiles::<V, ROWS, 4>(strip, rest, &panels.narrow, 0, ahead),
        }
    }
    ROWS
}

/// Computes `columns` of a strip, one tile for each panel.
///
/// # Safety
/// As for [`multiply`], with `ROWS` rows. Only the last vector may reach past `columns`.
#[inline(always)]
unsafe fn tiles<V: Lanes, const ROWS: usize, const VECTORS: usize>(
    strip: &Product<V::Element>,
    columns: Range<usize>,
    first_panel: &Matrix<V::Element>,
    panel_stride: usize,
    mut ahead: Option<&mut Lookahead<V::Element>>,
) {
    // SAFETY: The caller's promises, for one tile at a time.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                // Hiding how the rows relate keeps each in a register. Otherwise the compiler steps
                // from row to row in the inner loop, with five more instructions.
                let rows = black_box(array::from_fn(|row| strip.left.at(row, 0)));
                let (mut column, mut panel) = (columns.start, *first_panel);
                while column < columns.end {
                    let fetch = ahead.as_mut().and_then(|ahead| {
                        // The tile below this one.
                        for row in ROWS..2 * ROWS {
                            prefetch_run(strip.output_at(row, column), VECTORS * V::WIDTH);
                        }
                        ahead.for_tile()
                    });
                    let left = (rows, strip.left.column_stride);
                    let sums = sum::<V, ROWS, VECTORS>(left, panel, strip.depth, fetch);
                    let last_lanes = columns.end - column - (VECTORS - 1) * V::WIDTH;
                    if last_lanes >= V::WIDTH {
                        write(sums, strip, column, V::WIDTH);
                    } else {
                        write(sums, strip, column, last_lanes);
                    }
                    column += VECTORS * V::WIDTH;
                    panel.start = panel.start.wrapping_add(panel_stride);
                }
            },
        );
    }
}

/// # Safety
/// Each of `rows` has `depth` elements, and `panel` has `depth` rows of `VECTORS` vectors.
#[inline(always)]
unsafe fn sum<V: Lanes, const ROWS: usize, const VECTORS: usize>(
    (rows, term_stride): ([*const V::Element; ROWS], usize),
    mut panel: Matrix<V::Element>,
    depth: usize,
    mut fetch: Option<Fetch<V::Element>>,
) -> [[V; VECTORS]; ROWS] {
    // SAFETY: The loops stay within those sizes.
    unsafe {
        let mut sums = [[V::zero(); VECTORS]; ROWS];
        for terms in pieces(depth, fetch.map_or(depth, |fetch| fetch.period)) {
            if let Some(fetch) = &mut fetch {
                fetch.turn();
            }
            for term in terms {
                let mut right = [V::zero(); VECTORS];
                for (index, vector) in right.iter_mut().enumerate() {
                    *vector = V::load(panel.start.add(index * V::WIDTH));
                }
                for (row, sums) in rows.iter().zip(&mut sums) {
                    let factor = V::splat(*row.add(term * term_stride));
                    for (sum, vector) in sums.iter_mut().zip(right) {
                        *sum = factor.mul_add(vector, *sum);
                    }
                }
                panel = panel.starting_at(1, 0);
            }
        }
        sums
    }
}

/// Adds the addend and stores the tile, of whose last vectors only `last_lanes` lanes count.
///
/// # Safety
/// That tile lies within `strip`, which is as for [`multiply`].
#[inline(always)]
unsafe fn write<V: Lanes, const ROWS: usize, const VECTORS: usize>(
    mut sums: [[V; VECTORS]; ROWS],
    strip: &Product<V::Element>,
    column: usize,
    last_lanes: usize,
) {
    let lanes = |index| {
        if index + 1 == VECTORS {
            last_lanes
        } else {
            V::WIDTH
        }
    };
    let (output, output_stride) = (strip.output_at(0, column), strip.output_stride);
    // SAFETY: Only lanes within the tile are read or written.
    unsafe {
        if let Some(addend) = strip.addend {
            for (row, sums) in sums.iter_mut().enumerate() {
                let addend = addend.at(row, 0).add(column);
                for (index, sum) in sums.iter_mut().enumerate() {
                    *sum = sum.add(V::load_up_to(addend.add(index * V::WIDTH), lanes(index)));
                }
            }
        }
        for (row, sums) in sums.iter().enumerate() {
            let output = output.add(row * output_stride);
            for (index, sum) in sums.iter().enumerate() {
                sum.store_up_to(output.add(index * V::WIDTH), lanes(index));
            }
        }
    }
}
