//! Loops over one slice, for use inside [`Isa::run`].
//!
//! The compiler may not reorder float arithmetic, so the independent lanes are spelled out. Their
//! number is fixed, which also gives every instruction set the same bits.

use std::hint::black_box;

use super::compute::Compute;
use super::isa::Isa;

/// Lanes in a narrow step: one AVX2 vector of `f32`.
pub(crate) const NARROW: usize = 8;
/// Lanes in a wide step: enough vectors to hide the latency of an addition.
const WIDE: usize = 4 * NARROW;

/// How many terms to add up in lanes before it is worth starting afresh, for accuracy.
pub(crate) const BLOCK: usize = 2048;

/// Lanes that pass through memory. Where the stack put them across cache lines, reading them back
/// would take several times as long.
#[repr(align(64))]
pub(crate) struct Aligned<Lanes>(pub(crate) Lanes);

/// Combines `values` in no particular order, using `identity` any number of times.
#[inline(always)]
pub(crate) fn fold<T: Compute>(values: &[T], identity: T, combine: impl Fn(T, T) -> T + Copy) -> T {
    #[inline(always)]
    fn merge<T: Copy, const N: usize>(a: [T; N], b: [T; N], combine: impl Fn(T, T) -> T) -> [T; N] {
        let mut merged = a;
        for lane in 0..N {
            merged[lane] = combine(a[lane], b[lane]);
        }
        merged
    }

    let mut total = identity;
    let (wide_steps, rest) = values.as_chunks::<WIDE>();
    let (narrow_steps, rest) = rest.as_chunks::<NARROW>();
    if values.len() >= NARROW {
        let mut narrow = [identity; NARROW];
        if !wide_steps.is_empty() {
            let mut wide = [identity; WIDE];
            for &step in wide_steps {
                wide = merge(wide, step, combine);
            }
            // Seeing where the lanes end up, the compiler would split the vectors above to match.
            for &step in black_box(&Aligned(wide)).0.as_chunks().0 {
                narrow = merge(narrow, step, combine);
            }
        }
        for &step in narrow_steps {
            narrow = merge(narrow, step, combine);
        }
        let [a, b, c, d, e, f, g, h] = narrow;
        let [a, b, c, d] = merge([a, b, c, d], [e, f, g, h], combine);
        total = combine(combine(a, c), combine(b, d));
    }
    for &value in rest {
        total = combine(total, value);
    }
    total
}

/// The sum, in blocks whose totals add up in `f64`.
#[inline(always)]
pub(crate) fn sum<T: Compute>(values: &[T]) -> T {
    if values.len() <= BLOCK {
        return fold(values, T::ZERO, T::add);
    }
    let mut total = 0.0;
    for block in values.chunks(BLOCK) {
        total += fold(block, T::ZERO, T::add).into();
    }
    T::rounded(total)
}

/// The sum of `left[i] * right[i]`, in blocks whose totals add up in `f64`.
#[inline(always)]
pub(crate) fn dot<T: Compute>(left: &[T], right: &[T]) -> f64 {
    let mut total = 0.0;
    for (left, right) in left.chunks(BLOCK).zip(right[..left.len()].chunks(BLOCK)) {
        let ((left, left_rest), (right, right_rest)) =
            (left.as_chunks::<WIDE>(), right.as_chunks::<WIDE>());
        let mut lanes = [T::ZERO; WIDE];
        for (left, right) in left.iter().zip(right) {
            for lane in 0..WIDE {
                lanes[lane] = lanes[lane] + left[lane] * right[lane];
            }
        }
        let mut lanes = Aligned(lanes);
        let Aligned(lanes) = black_box(&mut lanes);
        for ((lane, &left), &right) in lanes.iter_mut().zip(left_rest).zip(right_rest) {
            *lane = *lane + left * right;
        }
        total += sum(lanes).into();
    }
    total
}

/// The largest value that is not NaN, or negative infinity.
#[inline(always)]
pub(crate) fn max<T: Compute>(values: &[T]) -> T {
    fold(values, T::NEG_INFINITY, |a, b| if b > a { b } else { a })
}

/// `to[i] = function(from[i])`, quick for short slices too: the last step overlaps the one before.
#[inline(always)]
pub(crate) fn map_into<T: Compute>(from: &[T], to: &mut [T], function: impl Fn(T) -> T) {
    #[inline(always)]
    fn step<T: Copy>(from: &[T; NARROW], to: &mut [T; NARROW], function: impl Fn(T) -> T) {
        let mut lanes = *from;
        for lane in &mut lanes {
            *lane = function(*lane);
        }
        *to = lanes;
    }

    let to = &mut to[..from.len()];
    if (NARROW..=2 * NARROW).contains(&from.len()) {
        for start in [0, from.len() - NARROW] {
            if let (Some(from), Some(to)) =
                (from[start..].first_chunk(), to[start..].first_chunk_mut())
            {
                step(from, to, &function);
            }
        }
    } else {
        for (to, &from) in to.iter_mut().zip(from) {
            *to = function(from);
        }
    }
}

/// Replaces each logarithm with its [probability](Compute::probability_on).
#[inline(always)]
pub(crate) fn to_probabilities<T: Compute>(isa: Isa, values: &mut [T]) {
    for value in values {
        *value = value.probability_on(isa);
    }
}

/// `copy_from_slice`, without its call to the C library, which costs more than a short line does.
#[inline(always)]
pub(crate) fn copy_line<T: Copy>(from: &[T], to: &mut [T]) {
    /// The two halves overlap, unless there are exactly `2 * N` elements.
    #[inline(always)]
    fn both_ends<T: Copy, const N: usize>(from: &[T], to: &mut [T]) {
        for start in [0, from.len() - N] {
            to[start..][..N].copy_from_slice(&from[start..][..N]);
        }
    }

    assert_eq!(from.len(), to.len());
    match from.len() {
        4..8 => both_ends::<T, 4>(from, to),
        8..16 => both_ends::<T, 8>(from, to),
        16..=32 => both_ends::<T, 16>(from, to),
        _ => to.copy_from_slice(from),
    }
}
