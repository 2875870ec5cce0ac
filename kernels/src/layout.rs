//! Where a tensor's elements sit in its memory.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

/// The most axes a tensor can have.
pub const MAX_RANK: usize = 6;

/// One number per axis, stored inline.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    values: [usize; MAX_RANK],
    rank: usize,
}

impl Sizes {
    /// Copies at most [`MAX_RANK`] numbers.
    #[inline]
    pub fn new(values: &[usize]) -> Self {
        values.iter().copied().collect()
    }

    /// The number of elements. Sizes that passed [`Self::checked_count`] cannot overflow here.
    #[inline]
    pub fn count(&self) -> usize {
        self.iter().product()
    }

    /// The number of elements, if the sizes other than zero have a product that fits an `isize`.
    ///
    /// An empty tensor is held to the limit too, since it still has strides and can be reduced.
    #[inline]
    pub fn checked_count(&self) -> Option<usize> {
        let extent = self
            .iter()
            .try_fold(1usize, |product, &size| product.checked_mul(size.max(1)))?;
        isize::try_from(extent).is_ok().then(|| self.count())
    }

    /// These sizes with `value` inserted at `axis`.
    #[inline]
    pub fn inserted(&self, axis: usize, value: usize) -> Self {
        let (before, after) = self.split_at(axis);
        before
            .iter()
            .chain([&value])
            .chain(after)
            .copied()
            .collect()
    }

    /// These sizes without `axis`.
    #[inline]
    pub fn removed(&self, axis: usize) -> Self {
        self[..axis]
            .iter()
            .chain(&self[axis + 1..])
            .copied()
            .collect()
    }

    /// These sizes with `value` at `axis`.
    #[inline]
    pub fn replaced(mut self, axis: usize, value: usize) -> Self {
        self[axis] = value;
        self
    }
}

impl FromIterator<usize> for Sizes {
    #[inline]
    fn from_iter<I: IntoIterator<Item = usize>>(values: I) -> Self {
        let mut sizes = Self::default();
        for value in values {
            sizes.values[sizes.rank] = value;
            sizes.rank += 1;
        }
        sizes
    }
}

impl Deref for Sizes {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        &self.values[..self.rank]
    }
}

impl DerefMut for Sizes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [usize] {
        &mut self.values[..self.rank]
    }
}

impl PartialEq for Sizes {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Sizes {}

impl Hash for Sizes {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (**self).hash(hasher);
    }
}

impl fmt::Debug for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", &**self)
    }
}

/// A set of axis positions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AxisSet(u8);

impl AxisSet {
    /// No axis.
    pub const NONE: Self = Self(0);

    /// Every axis of a tensor of this rank.
    #[inline]
    pub const fn all(rank: usize) -> Self {
        Self((1 << rank) - 1)
    }

    /// This set and `axis`.
    #[inline]
    pub const fn with(self, axis: usize) -> Self {
        Self(self.0 | 1 << axis)
    }

    /// Whether `axis` is in the set.
    #[inline]
    pub const fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }
}

impl FromIterator<usize> for AxisSet {
    #[inline]
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> Self {
        axes.into_iter().fold(Self::NONE, Self::with)
    }
}

/// Sizes and strides. Element `[i, j, ..]` sits at `i * strides[0] + j * strides[1] + ..`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The size of each axis.
    pub sizes: Sizes,
    /// The distance between neighbours along each axis, in elements. Zero repeats an element.
    pub strides: Sizes,
}

impl Layout {
    /// Row-major, with no gaps.
    #[inline]
    pub fn contiguous(sizes: Sizes) -> Self {
        let mut strides = sizes;
        let mut step = 1;
        for (stride, size) in strides.iter_mut().zip(sizes.iter()).rev() {
            *stride = step;
            step *= size.max(&1);
        }
        Self { sizes, strides }
    }

    /// Whether the elements are in row-major order with no gaps.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        let mut step = 1;
        for (&size, &stride) in self.sizes.iter().zip(self.strides.iter()).rev() {
            if size != 1 && stride != step {
                return self.sizes.contains(&0);
            }
            step *= size;
        }
        true
    }

    /// How many elements of memory the layout reaches over.
    #[inline]
    pub fn span(&self) -> usize {
        if self.sizes.contains(&0) {
            return 0;
        }
        let axes = self.sizes.iter().zip(self.strides.iter());
        axes.fold(1, |span: usize, (size, &stride)| {
            span.saturating_add((size - 1).saturating_mul(stride))
        })
    }

    /// The same elements with two axes swapped.
    #[inline]
    pub fn transposed(mut self, a: usize, b: usize) -> Self {
        self.sizes.swap(a, b);
        self.strides.swap(a, b);
        self
    }

    /// The same elements with their axes in the given order.
    #[inline]
    pub fn permuted(&self, order: &[usize]) -> Self {
        Self {
            sizes: order.iter().map(|&axis| self.sizes[axis]).collect(),
            strides: order.iter().map(|&axis| self.strides[axis]).collect(),
        }
    }

    /// The elements at the first position of `axis`, without that axis.
    #[inline]
    pub fn without(&self, axis: usize) -> Self {
        Self {
            sizes: self.sizes.removed(axis),
            strides: self.strides.removed(axis),
        }
    }

    /// The same elements repeated to fill `sizes`, with the last axes lined up.
    ///
    /// # Panics
    /// If an axis differs from its counterpart and is not of size 1.
    #[inline]
    pub fn broadcast_to(&self, sizes: Sizes) -> Self {
        let added = sizes.len() - self.sizes.len();
        let strides = (0..sizes.len()).map(|axis| match axis.checked_sub(added) {
            Some(own) if self.sizes[own] == sizes[axis] => self.strides[own],
            Some(own) => {
                assert_eq!(self.sizes[own], 1, "only an axis of size 1 stretches");
                0
            }
            None => 0,
        });
        Self {
            sizes,
            strides: strides.collect(),
        }
    }
}
