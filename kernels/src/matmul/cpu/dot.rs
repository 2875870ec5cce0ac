//! Products with few rows, as dot products that read both operands where they lie.
//!
//! This is a linear layer applied to a handful of inputs, where transposing the weights would cost
//! more than using them.

use super::lanes::Lanes;
use super::product::Product;

/// With more rows than this, packing the right operand repays itself.
const MAX_ROWS: usize = 8;

/// How many columns share each load of the left operand.
const COLUMNS: usize = 8;

/// Whether there are few rows, and the terms of each sum are contiguous and many enough to repay
/// adding up its lanes.
#[inline(always)]
pub(super) fn suits<V: Lanes>(product: &Product<V::Element>) -> bool {
    product.rows <= MAX_ROWS
        && product.depth >= 2 * V::WIDTH * product.rows
        && product.left.column_stride == 1
        && product.right.row_stride == 1
}

/// # Safety
/// `product` is valid, the terms of each sum are contiguous, and the processor has the instructions of `V`.
pub(super) unsafe fn multiply<V: Lanes>(product: &Product<V::Element>) {
    let grouped = product.columns / COLUMNS * COLUMNS;
    // SAFETY: Every group of columns lies within the product.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                for column in (0..grouped).step_by(COLUMNS) {
                    for row in 0..product.rows {
                        dots::<V, COLUMNS>(product, row, column);
                    }
                }
                for column in grouped..product.columns {
                    for row in 0..product.rows {
                        dots::<V, 1>(product, row, column);
                    }
                }
            },
        );
    }
}

/// Computes `COUNT` neighbouring outputs.
///
/// # Safety
/// As for [`multiply`], and those outputs lie within the product.
#[inline(always)]
unsafe fn dots<V: Lanes, const COUNT: usize>(
    product: &Product<V::Element>,
    row: usize,
    column: usize,
) {
    let left = product.left.at(row, 0);
    let right = product.right.starting_at(0, column);
    let whole = product.depth / V::WIDTH * V::WIDTH;
    // SAFETY: The terms are contiguous, and none past the depth is read.
    unsafe {
        let mut sums = [V::zero(); COUNT];
        for term in (0..whole).step_by(V::WIDTH) {
            let factors = V::load(left.add(term));
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = factors.mul_add(V::load(right.at(0, index).add(term)), *sum);
            }
        }
        if let rest @ 1.. = product.depth - whole {
            let factors = V::load_first(left.add(whole), rest);
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = factors.mul_add(V::load_first(right.at(0, index).add(whole), rest), *sum);
            }
        }
        for (index, sum) in sums.into_iter().enumerate() {
            let mut total = sum.total();
            if let Some(addend) = product.addend {
                total = total + *addend.at(row, column + index);
            }
            *product.output_at(row, column + index) = total;
        }
    }
}
