//! Reduces several rows of one length at once, for use inside [`Isa::run`](super::isa::Isa::run).
//!
//! Folding a vector's lanes takes longer than reading a short row. Here the rows share that work.

use super::compute::Compute;
use super::slices::{Aligned, dot, max, sum};

/// The most rows in one call.
pub(crate) const TOGETHER: usize = 16;
const LANES: usize = 16;
/// Longer rows repay folds of their own, which have more lanes.
const LONGEST: usize = 512;

/// One result for each row. Those past the last row mean nothing.
type Folded<T> = [T; TOGETHER];

#[inline(always)]
pub(crate) fn sums<T: Compute>(rows: &[T], len: usize) -> Folded<T> {
    let pairs = rows.chunks_exact(len).map(|row| [row; 2]);
    match len {
        ..=LONGEST => together(pairs, T::ZERO, |total, value, _| total + value, T::add),
        _ => one_by_one(
            pairs,
            #[inline(always)]
            |[row, _]| sum(row),
        ),
    }
}

#[inline(always)]
pub(crate) fn means<T: Compute>(rows: &[T], len: usize) -> Folded<T> {
    let mut means = sums(rows, len);
    for mean in &mut means {
        *mean = T::rounded((*mean).into() / len as f64);
    }
    means
}

/// As [`max`] of each row.
#[inline(always)]
pub(crate) fn maxima<T: Compute>(rows: &[T], len: usize) -> Folded<T> {
    let pairs = rows.chunks_exact(len).map(|row| [row; 2]);
    let larger = |a, b| if b > a { b } else { a };
    match len {
        ..=LONGEST => together(
            pairs,
            T::NEG_INFINITY,
            |top, value, _| larger(top, value),
            larger,
        ),
        _ => one_by_one(
            pairs,
            #[inline(always)]
            |[row, _]| max(row),
        ),
    }
}

/// As [`dot`] of each pair.
#[inline(always)]
pub(crate) fn dots<'a, T: Compute>(
    pairs: impl Iterator<Item = [&'a [T]; 2]>,
    len: usize,
) -> Folded<f64> {
    match len {
        ..=LONGEST => together(pairs, T::ZERO, |total, a, b| total + a * b, T::add).map(T::into),
        _ => one_by_one(
            pairs,
            #[inline(always)]
            |[left, right]| dot(left, right),
        ),
    }
}

#[inline(always)]
fn one_by_one<Row, R: Compute>(
    rows: impl Iterator<Item = Row>,
    fold: impl Fn(Row) -> R,
) -> Folded<R> {
    let mut results = [R::ZERO; TOGETHER];
    for (row, operands) in rows.enumerate() {
        results[row] = fold(operands);
    }
    results
}

#[inline(always)]
fn together<'a, T: Compute>(
    pairs: impl Iterator<Item = [&'a [T]; 2]>,
    identity: T,
    absorb: impl Fn(T, T, T) -> T,
    combine: impl Fn(T, T) -> T + Copy,
) -> Folded<T> {
    let Aligned(all) = &mut Aligned([[identity; LANES]; TOGETHER]);
    for (row, [left, right]) in pairs.enumerate() {
        let ((left, left_rest), (right, right_rest)) =
            (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
        let mut lanes = [identity; LANES];
        for (left, right) in left.iter().zip(right) {
            for lane in 0..LANES {
                lanes[lane] = absorb(lanes[lane], left[lane], right[lane]);
            }
        }
        all[row] = lanes;
        for ((lane, &left), &right) in all[row].iter_mut().zip(left_rest).zip(right_rest) {
            *lane = absorb(*lane, left, right);
        }
    }
    let eighths = halved::<T, { 8 * TOGETHER }>(all.as_flattened(), combine);
    let quarters = halved::<T, { 4 * TOGETHER }>(&eighths.0, combine);
    let halves = halved::<T, { 2 * TOGETHER }>(&quarters.0, combine);
    halved(&halves.0, combine).0
}

/// Combines neighbours.
#[inline(always)]
fn halved<T: Compute, const N: usize>(
    values: &[T],
    combine: impl Fn(T, T) -> T,
) -> Aligned<[T; N]> {
    let mut results = [T::ZERO; N];
    for (result, &[a, b]) in results
        .iter_mut()
        .zip(std::hint::black_box(values).as_chunks().0)
    {
        *result = combine(a, b);
    }
    Aligned(results)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DType;
    use crate::cpu::testing::{Array, contiguous};

    #[test]
    fn rows_of_any_length_and_number_match_plain_loops() {
        for len in [1, 15, 16, 17, 100, LONGEST, LONGEST + 1] {
            for count in [1, 5, TOGETHER] {
                let values = Array::noise(DType::F64, contiguous(&[count, len]), 1).values();
                let rows = values.chunks(len);
                let products = dots(rows.clone().map(|row| [row, &values[..len]]), len);
                let (totals, tops) = (sums(&values, len), maxima(&values, len));
                for (at, row) in rows.enumerate() {
                    let product: f64 = row.iter().zip(&values).map(|(a, b)| a * b).sum();
                    assert_eq!(products[at], product);
                    assert_eq!(totals[at], row.iter().sum::<f64>());
                    assert_eq!(tops[at], row.iter().copied().fold(f64::MIN, f64::max));
                }
            }
        }
    }

    #[test]
    fn a_maximum_passes_over_nan() {
        let rows = [f32::NAN, -1.0, f32::NAN, f32::NAN];
        assert_eq!(maxima(&rows, 2)[..2], [-1.0, f32::NEG_INFINITY]);
    }
}
