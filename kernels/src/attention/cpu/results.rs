//! A result of attention on the CPU. By position, the rows of different threads lie interleaved.

use std::marker::PhantomData;
use std::slice;

use bytemuck::{cast_slice, cast_slice_mut};

use super::blocks::start_of;
use crate::attention::by_position;
use crate::cpu::compute::Compute;
use crate::cpu::convert::convert;
use crate::cpu::isa::Isa;
use crate::cpu::slices::copy_line;
use crate::{DType, Layout, Output, Sizes};

/// `[batch, heads, rows, width]`, which threads write side by side.
pub(super) struct Results<'a> {
    bytes: *mut u8,
    dtype: DType,
    layout: Layout,
    output: PhantomData<&'a mut [u8]>,
}

// SAFETY: Writing takes an unsafe call, whose caller keeps the threads apart.
unsafe impl Sync for Results<'_> {}

impl<'a> Results<'a> {
    pub(super) fn new(output: &'a mut Output<'_>, sizes: Sizes, is_by_position: bool) -> Self {
        let (dtype, bytes) = (output.dtype, output.host_bytes());
        assert_eq!(bytes.len(), sizes.count() * dtype.size());
        Self {
            bytes: bytes.as_mut_ptr(),
            dtype,
            layout: match is_by_position {
                true => by_position(sizes),
                false => Layout::contiguous(sizes),
            },
            output: PhantomData,
        }
    }

    /// Stores `values` as a head's rows from `first` on.
    ///
    /// # Safety
    /// No other thread writes those rows of that head.
    pub(super) unsafe fn write<T: Compute>(
        &self,
        isa: Isa,
        head: usize,
        first: usize,
        values: &[T],
    ) {
        let (Layout { sizes, strides }, size) = (&self.layout, self.dtype.size());
        assert!(head < sizes[0] * sizes[1] && first + values.len() / sizes[3] <= sizes[2]);
        let start = start_of(&self.layout, head);
        isa.run(
            #[inline(always)]
            |isa| {
                for (row, values) in (first..).zip(values.chunks_exact(sizes[3])) {
                    // SAFETY: The row is within the sizes, which fill the output, and is the caller's.
                    let row = unsafe {
                        let row = self.bytes.add((start + row * strides[2]) * size);
                        slice::from_raw_parts_mut(row, values.len() * size)
                    };
                    match self.dtype == T::DTYPE {
                        true => copy_line(values, cast_slice_mut(row)),
                        false => convert(isa, cast_slice(values), T::DTYPE, row, self.dtype),
                    }
                }
            },
        );
    }
}
