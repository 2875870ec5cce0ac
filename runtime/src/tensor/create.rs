//! Constructors.

use bytemuck::Pod;
use tapeless_kernels::random::Distribution;
use tapeless_kernels::{DType, Sizes};

use crate::debug::profile;
use crate::error::Blame;
use crate::executor::Executor;
use crate::raw::Unwritten;
use crate::rng::uniform_on;
use crate::shape::{Const, Dim, Shape};
use crate::{Device, Element, ErrorKind, Float, Index, Integer, Number, Result, Rng, Tensor};

/// Constructors. Each fails if the values do not fill the shape, or memory runs out.
impl<S: Shape, E: Element, D: Device> Tensor<S, E, D> {
    /// A tensor of a number or of nested arrays, such as `[[1.0, 2.0], [3.0, 4.0]]`.
    #[track_caller]
    pub fn new(values: impl NestedArray<Shape = S, Element = E>, device: D) -> Result<Self> {
        let on = Executor::new(device.raw(), Blame::caller("Tensor::new"));
        Self::upload(&on, values.elements(), values.shape())
    }

    /// A tensor of `values` in row-major order, which must fill `shape` exactly.
    #[track_caller]
    pub fn from_slice(values: &[E], shape: S, device: D) -> Result<Self> {
        let on = Executor::new(device.raw(), Blame::caller("Tensor::from_slice"));
        Self::upload(&on, values, shape)
    }

    fn upload(on: &Executor, values: &[E], shape: S) -> Result<Self> {
        let store = |_, value: E| Ok(value.store());
        let tensor = upload(on, values, shape.to_sizes(), E::DTYPE, store)?;
        Ok(Self::from_raw(tensor.written()))
    }

    /// A tensor of zeros.
    #[track_caller]
    pub fn zeros(shape: S, device: D) -> Result<Self> {
        Self::filled(Blame::caller("Tensor::zeros"), shape, 0.0, device)
    }

    /// A tensor of ones.
    #[track_caller]
    pub fn ones(shape: S, device: D) -> Result<Self> {
        Self::filled(Blame::caller("Tensor::ones"), shape, 1.0, device)
    }

    /// A tensor with `value` in every element, converted as by [`cast`](Self::cast) from `f64`.
    #[track_caller]
    pub fn full(shape: S, value: impl Number, device: D) -> Result<Self> {
        Self::filled(Blame::caller("Tensor::full"), shape, value.to_f64(), device)
    }

    fn filled(blame: Blame, shape: S, value: f64, device: D) -> Result<Self> {
        let on = Executor::new(device.raw(), blame);
        on.filled(shape.to_sizes(), E::DTYPE, value)
            .map(Self::from_raw)
    }
}

/// Random floats.
impl<S: Shape, E: Float, D: Device> Tensor<S, E, D> {
    /// Random values, uniform on `range`.
    ///
    /// # Errors
    /// If the range is empty or not finite, or memory runs out.
    #[track_caller]
    pub fn uniform(
        shape: S,
        range: std::ops::Range<f64>,
        rng: &mut Rng,
        device: D,
    ) -> Result<Self> {
        let on = Executor::new(device.raw(), Blame::caller("Tensor::uniform"));
        Self::sample(&on, shape, uniform_on(range, on.blame)?, rng)
    }

    /// Random values, normal with mean 0 and variance 1.
    #[track_caller]
    pub fn normal(shape: S, rng: &mut Rng, device: D) -> Result<Self> {
        let on = Executor::new(device.raw(), Blame::caller("Tensor::normal"));
        Self::sample(&on, shape, Distribution::StandardNormal, rng)
    }

    fn sample(on: &Executor, shape: S, distribution: Distribution, rng: &mut Rng) -> Result<Self> {
        rng.sample(on, shape.to_sizes(), E::DTYPE, distribution)
            .map(Self::from_raw)
    }
}

/// Indices from the host.
impl<S: Shape, N: Dim, D: Device> Tensor<S, Index<N>, D> {
    /// A tensor of indices in row-major order, each checked to be in `0..bound`.
    ///
    /// # Errors
    /// At the first value outside `0..bound`, or if the values do not fill `shape`.
    #[track_caller]
    pub fn from_indices<I: Integer>(values: &[I], shape: S, bound: N, device: D) -> Result<Self> {
        let on = Executor::new(device.raw(), Blame::caller("Tensor::from_indices"));
        let (sizes, bound) = (shape.to_sizes(), bound.size());
        on.admit_bound(bound)?;
        let check = |offset, value: I| {
            let index = value
                .try_into()
                .ok()
                .filter(|&index| (index as usize) < bound);
            index.ok_or_else(|| {
                let position = position_of(offset, sizes);
                let message =
                    format!("the index at {position:?} is {value}, outside the range 0..{bound}");
                on.error(ErrorKind::IndexOutOfRange, message)
            })
        };
        let tensor = upload(&on, values, sizes, DType::U32, check)?;
        Ok(Self::from_raw(tensor.written_below(Some(bound))))
    }
}

/// Copies `values` to the device. `store` converts each, given its offset.
fn upload<T: Copy, Stored: Pod>(
    on: &Executor,
    values: &[T],
    sizes: Sizes,
    dtype: DType,
    store: impl Fn(usize, T) -> Result<Stored>,
) -> Result<Unwritten> {
    let (needed, given) = (on.count(sizes)?, values.len());
    if needed != given {
        let message = format!("sizes {sizes:?} need {needed} values, but {given} were given");
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    let mut tensor = on.allocate(sizes, dtype)?;
    let fill = |bytes: &mut [u8]| {
        let slots = bytemuck::cast_slice_mut(bytes).iter_mut();
        for (offset, (slot, &value)) in slots.zip(values).enumerate() {
            *slot = store(offset, value)?;
        }
        Ok(())
    };
    profile::timed(on, || tensor.storage.upload(on.blame, fill))?;
    Ok(tensor)
}

/// The coordinates of the element at a row-major offset.
pub(crate) fn position_of(mut offset: usize, mut sizes: Sizes) -> Sizes {
    for size in sizes.iter_mut().rev() {
        (offset, *size) = (offset / *size, offset % *size);
    }
    sizes
}

/// An element, or arrays of elements nested up to four deep, as [`Tensor::new`] takes them.
#[diagnostic::on_unimplemented(
    message = "`Tensor::new` takes a number or nested arrays of numbers, not `{Self}`",
    note = "for a slice or a `Vec`, use `Tensor::from_slice(&values, shape, device)`"
)]
pub trait NestedArray: Sealed {
    /// One [`Const`] for each level.
    type Shape: Shape + Default;
    /// What the innermost arrays hold.
    type Element: Element;

    #[doc(hidden)]
    fn elements(&self) -> &[Self::Element];

    #[doc(hidden)]
    fn shape(&self) -> Self::Shape {
        Default::default()
    }
}

pub trait Sealed {}

macro_rules! nested_arrays {
    ($($array:ty: [$($size:ident)*], |$values:ident| $elements:expr;)*) => {$(
        impl<E: Element, $(const $size: usize),*> Sealed for $array {}

        #[diagnostic::do_not_recommend]
        impl<E: Element, $(const $size: usize),*> NestedArray for $array {
            type Shape = ($(Const<$size>,)*);
            type Element = E;

            fn elements(&self) -> &[E] {
                let $values = self;
                $elements
            }
        }
    )*};
}

nested_arrays! {
    E: [], |value| std::slice::from_ref(value);
    [E; A]: [A], |values| values;
    [[E; B]; A]: [A B], |values| values.as_flattened();
    [[[E; C]; B]; A]: [A B C], |values| values.as_flattened().as_flattened();
    [[[[E; D]; C]; B]; A]: [A B C D], |values| values.as_flattened().as_flattened().as_flattened();
}
