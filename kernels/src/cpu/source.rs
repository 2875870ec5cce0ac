//! Reads any input as consecutive numbers of the type that a kernel works in.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::compute::Stored;
use super::convert::{convert, with_bits};
use super::isa::Isa;
use super::scratch::{Scratch, TILE, tiles};
use super::sink::Sink;
use super::walk::Walk;
use crate::{DType, Input, Layout};

/// An input that is not empty, addressed by row-major position.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    bytes: &'a [u8],
    dtype: DType,
    walk: Walk,
}

impl<'a> Source<'a> {
    #[inline]
    pub(crate) fn new(input: Input<'a>) -> Self {
        Self::viewed_as(input, input.layout)
    }

    /// The memory of `input` under another layout.
    #[inline]
    pub(crate) fn viewed_as(input: Input<'a>, layout: &Layout) -> Self {
        Self {
            bytes: input.host_bytes(),
            dtype: input.dtype,
            walk: Walk::new(layout),
        }
    }

    /// See [`Walk::period`].
    #[inline]
    pub(crate) fn period(&self) -> Option<usize> {
        self.walk.period()
    }

    /// The memory of the elements at `positions`, if it holds them in a row.
    #[inline]
    pub(crate) fn consecutive_bytes(&self, positions: Range<usize>) -> Option<&'a [u8]> {
        let (offsets, size) = (self.walk.consecutive(positions)?, self.dtype.size());
        Some(&self.bytes[offsets.start * size..offsets.end * size])
    }

    /// The elements at `positions`, if memory already holds them in a row as `T`.
    #[inline]
    pub(crate) fn in_place<T: Stored>(&self, positions: Range<usize>) -> Option<&'a [T]> {
        if self.dtype != T::DTYPE {
            return None;
        }
        self.consecutive_bytes(positions).map(cast_slice)
    }

    /// The elements at `positions`: in place, or else copied to the front of `spare`.
    #[inline]
    pub(crate) fn read<'s, T: Stored>(
        &'s self,
        isa: Isa,
        positions: Range<usize>,
        spare: &'s mut [T],
    ) -> &'s [T] {
        self.in_place(positions.clone()).unwrap_or_else(|| {
            let values = &mut spare[..positions.len()];
            self.copy_to(isa, positions.start, Sink::of(values));
            values
        })
    }

    /// Fills `sink` with the elements from position `start` on.
    pub(crate) fn copy_to(&self, isa: Isa, start: usize, mut sink: Sink<'_>) {
        let len = sink.len();
        if let Some(bytes) = self.consecutive_bytes(start..start + len) {
            convert(isa, bytes, self.dtype, sink.bytes, sink.dtype);
        } else if self.dtype == sink.dtype {
            self.gather(start, sink.bytes);
        } else {
            let size = self.dtype.size();
            let mut spare = Scratch::<u8>::new(TILE * size);
            for tile in tiles(0..len, TILE) {
                let gathered = &mut spare[..tile.len() * size];
                self.gather(start + tile.start, gathered);
                let part = sink.slice(tile);
                convert(isa, gathered, self.dtype, part.bytes, part.dtype);
            }
        }
    }

    fn gather(&self, start: usize, bytes: &mut [u8]) {
        with_bits!(self.dtype, Bits => {
            self.walk.gather::<Bits>(cast_slice(self.bytes), start, cast_slice_mut(bytes));
        });
    }
}

/// All of `input` in row-major order: in place, or else in `copy`.
pub(crate) fn whole<'a, T: Stored>(
    isa: Isa,
    input: Input<'a>,
    copy: &'a mut Option<Scratch<T>>,
) -> &'a [T] {
    let count = input.layout.sizes.count();
    if count == 0 {
        return &[];
    }
    let source = Source::new(input);
    source.in_place(0..count).unwrap_or_else(|| {
        let copy = copy.insert(Scratch::new(count));
        source.copy_to(isa, 0, Sink::of(copy));
        copy
    })
}
