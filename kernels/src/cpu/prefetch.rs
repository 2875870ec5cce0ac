//! Asks for memory before it is needed. No address makes that fault, so none has to be valid.

use super::scratch::CACHE_LINE;

/// About what the second-level cache keeps of one operand, beside a kernel's other data.
pub(crate) const NEAR_BYTES: usize = 256 << 10;

/// Starts to bring the line that holds `address` into the cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
    }
}

/// The same for `len` elements from `start` on.
#[inline(always)]
pub(crate) fn prefetch_run<T>(start: *const T, len: usize) {
    for offset in (0..len * size_of::<T>()).step_by(CACHE_LINE) {
        prefetch(start.wrapping_byte_add(offset));
    }
}

/// Runs of bytes at a fixed distance from each other.
#[derive(Clone, Copy, Default)]
pub(crate) struct Region {
    address: usize,
    runs: usize,
    length: usize,
    stride: usize,
}

impl Region {
    /// `runs` runs of `len` elements, which start `stride` apart.
    pub(crate) fn new<T>(start: *const T, [runs, len]: [usize; 2], stride: usize) -> Self {
        // Runs that touch are one, which the hardware follows better.
        let [runs, len] = if stride == len {
            [1, runs * len]
        } else {
            [runs, len]
        };
        Self {
            address: start.addr(),
            runs,
            length: len * size_of::<T>(),
            stride: stride * size_of::<T>(),
        }
    }

    pub(crate) fn of<T>(elements: &[T]) -> Self {
        Self::new(elements.as_ptr(), [1, elements.len()], 0)
    }
}

/// Asks for regions a few lines at a time, between steps of other work. Asked for at once, they
/// would hold that work up for as long as a plain read.
pub(crate) struct Paced<const N: usize> {
    regions: [Region; N],
    /// The region that is being asked for, and how much of its first run has been.
    current: usize,
    done: usize,
    lines_per_step: usize,
}

impl<const N: usize> Paced<N> {
    pub(crate) fn new(regions: [Region; N], steps: usize) -> Self {
        let lines = (regions.iter()).map(|it| it.runs * it.length.div_ceil(CACHE_LINE).max(1));
        Self {
            lines_per_step: lines.sum::<usize>().div_ceil(steps.max(1)),
            regions,
            current: 0,
            done: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn step(&mut self) {
        let mut lines = self.lines_per_step;
        while lines > 0
            && let Some(region) = self.regions.get_mut(self.current)
        {
            if region.runs == 0 {
                self.current += 1;
                continue;
            }
            let bytes = (region.length - self.done).min(lines * CACHE_LINE);
            prefetch_run(
                std::ptr::without_provenance::<u8>(region.address + self.done),
                bytes,
            );
            (lines, self.done) = (lines - bytes.div_ceil(CACHE_LINE), self.done + bytes);
            if self.done == region.length {
                (region.address, region.runs) = (region.address + region.stride, region.runs - 1);
                self.done = 0;
            }
        }
    }
}
