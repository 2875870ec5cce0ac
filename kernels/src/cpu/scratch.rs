//! Working memory that each thread reuses, so that a launch neither allocates nor clears any.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use bytemuck::Pod;

/// How many elements to work on at a time: a few such tiles fit the first-level cache together.
pub(crate) const TILE: usize = 1024;

pub(crate) const CACHE_LINE: usize = 64;

thread_local! {
    /// A stack, so that a launch that is repeated finds each buffer at the size it needs.
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// A slice of stale values that starts on a cache line.
pub(crate) struct Scratch<T> {
    buffer: Vec<u8>,
    used: Range<usize>,
    element: PhantomData<T>,
}

impl<T: Pod> Scratch<T> {
    #[inline]
    pub(crate) fn new(len: usize) -> Self {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
        let mut buffer = spare.ok().flatten().unwrap_or_default();
        let bytes = len * size_of::<T>();
        if buffer.len() < bytes + CACHE_LINE {
            buffer = vec![0; bytes + CACHE_LINE];
        }
        let start = buffer.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Self {
            buffer,
            used: start..start + bytes,
            element: PhantomData,
        }
    }
}

impl<T: Pod> Deref for Scratch<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.buffer[self.used.clone()])
    }
}

impl<T: Pod> DerefMut for Scratch<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.buffer[self.used.clone()])
    }
}

impl<T> Drop for Scratch<T> {
    #[inline]
    fn drop(&mut self) {
        let buffer = std::mem::take(&mut self.buffer);
        // A thread that is shutting down frees the buffer instead.
        let _ = SPARE.try_with(|spare| spare.borrow_mut().push(buffer));
    }
}

/// Cuts `range` into pieces of `step`, of which the last may be shorter.
#[inline(always)]
pub(crate) fn tiles(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    let Range { mut start, end } = range;
    std::iter::from_fn(move || {
        let tile = start..end.min(start + step);
        start = tile.end;
        (!tile.is_empty()).then_some(tile)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_buffers_are_aligned_distinct_and_reused() {
        let addresses = || {
            let (outer, inner) = (Scratch::<f32>::new(10), Scratch::<f64>::new(5000));
            assert_eq!((outer.len(), inner.len()), (10, 5000));
            [outer.as_ptr().addr(), inner.as_ptr().addr()]
        };
        let first = addresses();
        assert_ne!(first[0], first[1]);
        assert!(first.iter().all(|address| address % CACHE_LINE == 0));
        assert_eq!(addresses(), first);
    }
}
