//! A column or two past the last whole vector, which would leave most lanes of a tile idle.
//!
//! Here the vectors run along whichever axis of the left operand is contiguous.

use super::dot;
use super::lanes::Lanes;
use super::pack::BAND_ROWS;
use super::product::{Matrix, Product, pieces};

/// How many of the last columns are better computed here than in tiles.
#[inline(always)]
pub(super) fn columns<V: Lanes>(product: &Product<V::Element>) -> usize {
    let (extra, left) = (product.columns % V::WIDTH, product.left);
    let is_contiguous = left.row_stride == 1 || left.column_stride == 1;
    let is_large = product.rows >= BAND_ROWS && product.depth >= 2 * V::WIDTH;
    match 8 * extra <= V::WIDTH && is_contiguous && is_large {
        true => extra,
        false => 0,
    }
}

/// Copies the right operand, with the terms of each column side by side.
///
/// # Safety
/// `block` is valid.
#[inline(always)]
pub(super) unsafe fn pack<T: Copy>(block: &Product<T>, buffer: &mut [T]) -> Matrix<T> {
    for column in 0..block.columns {
        for (term, factor) in (buffer[column * block.depth..][..block.depth].iter_mut()).enumerate()
        {
            // SAFETY: The position lies in the operand.
            *factor = unsafe { *block.right.at(term, column) };
        }
    }
    Matrix::row_major(buffer.as_ptr(), block.depth).transposed()
}

/// # Safety
/// `band` is valid, and has at most [`BAND_ROWS`] rows. Its right operand is from [`pack`], one axis
/// of its left is contiguous, and the processor has the instructions of `V`.
#[inline(never)]
pub(super) unsafe fn multiply<V: Lanes>(band: &Product<V::Element>) {
    let mut sums: [V::Element; BAND_ROWS] = bytemuck::Zeroable::zeroed();
    for column in 0..band.columns {
        let into_sums = Product {
            addend: None,
            output: sums.as_mut_ptr(),
            output_stride: 1,
            ..band.columns(column..column + 1)
        };
        let as_row = into_sums.column_as_row().expect("`sums` is contiguous");
        // SAFETY: That is the transpose of one column, which `sums` has room for.
        unsafe {
            match band.left.column_stride {
                1 => dot::multiply::<V>(&as_row),
                _ => weigh_rows::<V>(&as_row),
            }
            for (row, &sum) in sums[..band.rows].iter().enumerate() {
                let addend = band.addend.map(|addend| *addend.at(row, column));
                *band.output_at(row, column) = addend.map_or(sum, |addend| sum + addend);
            }
        }
    }
}

/// Computes a product of one row, with no addend.
///
/// # Safety
/// `product` is valid, the rows of both operands are contiguous, and the processor has the
/// instructions of `V`.
unsafe fn weigh_rows<V: Lanes>(product: &Product<V::Element>) {
    /// Terms take turns between this many sums, which hides the latency of a multiply-add.
    const SUMS: usize = 4;

    let Product {
        left, right, depth, ..
    } = *product;
    // SAFETY: Only the product's terms and columns are read or written.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                for columns in pieces(product.columns, V::WIDTH) {
                    let (mut sums, lanes) = ([V::zero(); SUMS], columns.len());
                    for terms in pieces(depth, SUMS) {
                        for (term, sum) in (terms.start..).zip(&mut sums) {
                            if term < terms.end {
                                let row = V::load_up_to(right.at(term, columns.start), lanes);
                                *sum = V::splat(*left.start.add(term)).mul_add(row, *sum);
                            }
                        }
                    }
                    let [a, b, c, d] = sums;
                    let total = a.add(b).add(c.add(d));
                    total.store_up_to(product.output_at(0, columns.start), lanes);
                }
            },
        );
    }
}
