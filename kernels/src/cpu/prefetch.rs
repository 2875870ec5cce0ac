//! Asks for memory before it is needed. No address makes that fault, so none has to be valid.

use std::ptr;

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

/// Runs of cache lines at a fixed distance from each other.
#[derive(Clone, Copy, Default)]
pub(crate) struct Region {
    address: usize,
    runs: usize,
    lines: usize,
    stride: usize,
}

impl Region {
    /// `runs` runs of `len` elements, which start `stride` apart.
    pub(crate) fn new<T>(start: *const T, [runs, len]: [usize; 2], stride: usize) -> Self {
        let (bytes, stride) = (len * size_of::<T>(), stride * size_of::<T>());
        // Runs that touch are taken line by line, so that a step can end anywhere.
        let (runs, lines, stride) = match runs == 1 || stride == bytes {
            true => ((runs * bytes).div_ceil(CACHE_LINE), 1, CACHE_LINE),
            false => (runs, bytes.div_ceil(CACHE_LINE), stride),
        };
        let address = start.addr();
        Self {
            address,
            runs,
            lines,
            stride,
        }
    }

    pub(crate) fn of<T>(elements: &[T]) -> Self {
        Self::new(elements.as_ptr(), [1, elements.len()], 0)
    }
}

/// Asks for regions, in their order, a few lines at a time between steps of other work. Asked for at
/// once, they would hold that work up for as long as a plain read.
pub(crate) struct Paced<const N: usize> {
    regions: [Region; N],
    current: usize,
    lines_per_step: isize,
    /// How many lines the steps so far have left to ask for. A long run takes it below zero.
    allowance: isize,
}

impl<const N: usize> Paced<N> {
    pub(crate) fn new(regions: [Region; N], steps: usize) -> Self {
        let lines: usize = regions.iter().map(|it| it.runs * it.lines).sum();
        Self {
            regions,
            current: 0,
            lines_per_step: lines.div_ceil(steps.max(1)) as isize,
            allowance: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn step(&mut self) {
        let mut allowance = self.allowance + self.lines_per_step;
        while let Some(stored) = self.regions.get_mut(self.current) {
            let mut region = *stored;
            while allowance > 0 && region.runs > 0 {
                let start = ptr::without_provenance::<[u8; CACHE_LINE]>(region.address);
                prefetch(start);
                (1..region.lines).for_each(|line| prefetch(start.wrapping_add(line)));
                region.address = region.address.wrapping_add(region.stride);
                (region.runs, allowance) = (region.runs - 1, allowance - region.lines as isize);
            }
            *stored = region;
            if region.runs > 0 {
                break;
            }
            self.current += 1;
        }
        self.allowance = allowance;
    }
}
