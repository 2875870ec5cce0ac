//! Writes numbers of the type that a kernel works in to any output.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::compute::Stored;
use super::convert::{convert, with_bits};
use super::isa::Isa;
use super::scratch::Scratch;
use super::threads;
use super::walk::Walk;
use crate::{DType, Output};

/// Consecutive elements of an output.
pub(crate) struct Sink<'a> {
    pub(super) bytes: &'a mut [u8],
    pub(super) dtype: DType,
}

impl<'a> Sink<'a> {
    #[inline]
    pub(crate) fn new(output: &'a mut Output<'_>) -> Self {
        Self {
            dtype: output.dtype,
            bytes: output.host_bytes(),
        }
    }

    #[inline]
    pub(crate) fn of<T: Stored>(values: &'a mut [T]) -> Self {
        Self {
            bytes: cast_slice_mut(values),
            dtype: T::DTYPE,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.bytes.len() >> self.dtype.size().ilog2()
    }

    #[inline]
    pub(crate) fn slice(&mut self, positions: Range<usize>) -> Sink<'_> {
        let size = self.dtype.size();
        Sink {
            bytes: &mut self.bytes[positions.start * size..positions.end * size],
            dtype: self.dtype,
        }
    }

    /// The elements at `positions`, if they are stored as `T`.
    #[inline]
    pub(crate) fn in_place<T: Stored>(&mut self, positions: Range<usize>) -> Option<&mut [T]> {
        (self.dtype == T::DTYPE).then(|| &mut cast_slice_mut(self.bytes)[positions])
    }

    /// Stores `values` from position `start` on.
    #[inline]
    pub(crate) fn write<T: Stored>(&mut self, isa: Isa, start: usize, values: &[T]) {
        let part = self.slice(start..start + values.len());
        convert(isa, cast_slice(values), T::DTYPE, part.bytes, part.dtype);
    }

    /// Has `produce` write the elements at `positions`: in place, or else by way of `spare`.
    #[inline]
    pub(crate) fn produce<T: Stored>(
        &mut self,
        isa: Isa,
        positions: Range<usize>,
        spare: &mut [T],
        produce: impl FnOnce(&mut [T]),
    ) {
        if let Some(values) = self.in_place(positions.clone()) {
            return produce(values);
        }
        let values = &mut spare[..positions.len()];
        produce(values);
        self.write(isa, positions.start, values);
    }

    /// Stores `values` where `walk` puts the positions from `start` on.
    pub(crate) fn scatter<T: Stored>(&mut self, isa: Isa, walk: &Walk, start: usize, values: &[T]) {
        with_bits!(self.dtype, Bits => {
            let mut converted = Scratch::<Bits>::new(values.len());
            convert(isa, cast_slice(values), T::DTYPE, cast_slice_mut(&mut converted), self.dtype);
            walk.scatter::<Bits>(cast_slice_mut(self.bytes), start, &converted);
        });
    }

    /// Stores zeros everywhere.
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.bytes.fill(0);
    }

    /// Stores `value` everywhere.
    pub(crate) fn fill(&mut self, isa: Isa, value: f64) {
        if self.bytes.is_empty() {
            return;
        }
        self.write(isa, 0, &[value]);
        with_bits!(self.dtype, Bits => {
            let elements: &mut [Bits] = cast_slice_mut(self.bytes);
            elements.fill(elements[0]);
        });
    }
}

/// Outputs that can be shared out between threads, a whole number of units to each.
pub(crate) trait Divisible: Send + Sized {
    /// Removes the first `units` and returns them.
    fn take_front(&mut self, units: usize) -> Self;
}

impl Divisible for Sink<'_> {
    fn take_front(&mut self, units: usize) -> Self {
        Self {
            bytes: self.bytes.take_front(units * self.dtype.size()),
            dtype: self.dtype,
        }
    }
}

impl Divisible for () {
    fn take_front(&mut self, _: usize) {}
}

impl<T: Send> Divisible for &mut [T] {
    fn take_front(&mut self, units: usize) -> Self {
        self.split_off_mut(..units)
            .expect("an output is smaller than its launch")
    }
}

impl<D: Divisible> Divisible for Option<D> {
    fn take_front(&mut self, units: usize) -> Self {
        self.as_mut().map(|present| present.take_front(units))
    }
}

impl<A: Divisible, B: Divisible> Divisible for (A, B) {
    fn take_front(&mut self, units: usize) -> Self {
        (self.0.take_front(units), self.1.take_front(units))
    }
}

impl<D: Divisible, const N: usize> Divisible for [D; N] {
    fn take_front(&mut self, units: usize) -> Self {
        self.each_mut().map(|each| each.take_front(units))
    }
}

/// Outputs whose unit is a row of the given length.
pub(crate) struct Rows<D>(pub(crate) D, pub(crate) usize);

impl<D: Divisible> Divisible for Rows<D> {
    fn take_front(&mut self, units: usize) -> Self {
        Self(self.0.take_front(units * self.1), self.1)
    }
}

/// Calls `task` on ranges that cover `0..units`, each with its part of `outputs`. Work that one
/// thread would finish in `nanoseconds` is spread over as many threads as that is worth.
#[inline]
pub(crate) fn share_out<D: Divisible>(
    outputs: &mut D,
    units: usize,
    nanoseconds: usize,
    task: impl Fn(Range<usize>, &mut D) + Sync,
) {
    /// Parts that are multiples of this keep whole cache lines to one thread.
    const GRAIN: usize = 64;

    let parts = threads::parts_for(nanoseconds).min(units);
    if parts <= 1 {
        return task(0..units, outputs);
    }
    let mut step = units.div_ceil(parts);
    if step > GRAIN * GRAIN {
        step = step.next_multiple_of(GRAIN);
    }
    let items = (0..units).step_by(step).map(|start| {
        let range = start..units.min(start + step);
        (outputs.take_front(range.len()), range)
    });
    threads::for_each(items, |(mut part, range)| task(range, &mut part));
}
