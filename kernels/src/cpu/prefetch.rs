//! Asks for memory before it is needed. No address makes that fault, so none has to be valid.

use super::scratch::CACHE_LINE;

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
