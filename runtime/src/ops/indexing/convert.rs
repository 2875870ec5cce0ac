//! Indices from other numbers, and other numbers from indices.

use tapeless_kernels::reduce::PlaceAtExtreme;
use tapeless_kernels::{DType, Sizes};

use super::mask::first_true;
use super::picks::bound;
use crate::autodiff::{Accessor, Builtin, Call, Value};
use crate::debug::profile;
use crate::error::Blame;
use crate::executor::Executor;
use crate::expansion::{Unreached, or_panic};
use crate::ops::formula::{Evaluate, formula};
use crate::raw::RawTensor;
use crate::shape::{Dim, HasGap, Shape};
use crate::tensor::{position_of, read};
use crate::{Device, Dtype, Element, ErrorKind, Float, Index, Result, Tensor};

// Only `f64` holds every index.
formula!(
    /// Whether `x` is anything but a whole number in `0..bound`.
    NotAnIndex(x; bound) -> 1 in f64 { [1.0 - x.ge(0.0) * x.lt(bound) * x.floor().eq(x)] }
);
formula!(
    /// Whether `x` is outside `low..=high`, as NaN is.
    Outside(x; low, high) -> 1 in f64 { [1.0 - x.ge(low) * x.le(high)] }
);
formula!(
    /// Which of `bins` equal parts of `low..=high` holds `x`, or is nearest to it.
    Bin(x; low, high, bins) -> 1 in f64 {
        let bin = ((x - low) / (high - low) * bins).floor();
        [bin.lt(0.0).select(0.0, bin.lt(bins).select(bin, bins - 1.0))]
    }
);

/// Checked conversions to indices. The check runs on the tensor's device, and the host waits for
/// its verdict. An error names the first element that fails. No gradient flows through an index.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// These values as indices, if each is a whole number in `0..bound`.
    ///
    /// Indices whose own bound is no larger need no check, so this also renames their axis.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let ids = Tensor::new([2_i64, 0], Cpu)?;
    /// assert_eq!(ids.to_indices(Dyn(3))?.to_vec()?, [2, 0]);
    /// assert!(ids.to_indices(Dyn(2)).is_err());
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn to_indices<N: Dim>(&self, bound: N) -> Result<Tensor<S, Index<N>, D>> {
        let blame = Blame::caller("to_indices").in_current_pass();
        let (on, x, bound) = (
            Executor::new(self.raw().device(), blame),
            self.raw(),
            bound.size(),
        );
        on.admit_bound(bound)?;
        if x.bound().is_none_or(|known| known > bound) {
            let [faults] = NotAnIndex::evaluate(&on, [Some(x)], [bound as f64], [DType::Bool])?;
            self.refuse(&on, &faults, || format!("not a whole number in 0..{bound}"))?;
        }
        truncated(&on, x, bound).map(Tensor::from_raw)
    }

    /// Which of `bins` equal parts of `low..=high` holds each value, if all are in that range. Each
    /// part includes its lower end, and the last includes `high` too. So that `0.1f32` is within
    /// `0.0..=0.1`, the range also takes its ends as this dtype rounds them.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([0.0_f32, 0.3, 1.0], Cpu)?;
    /// assert_eq!(x.to_bins(0.0, 1.0, Const::<4>)?.to_vec()?, [0, 1, 3]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn to_bins<N: Dim>(&self, low: f64, high: f64, bins: N) -> Result<Tensor<S, Index<N>, D>>
    where
        E: Float,
    {
        let blame = Blame::caller("to_bins").in_current_pass();
        let (on, x, bins) = (
            Executor::new(self.raw().device(), blame),
            self.raw(),
            bins.size(),
        );
        on.admit_bound(bins)?;
        if !(low < high && (high - low).is_finite() && bins > 0) {
            let message = format!("cannot divide the range {low}..={high} into {bins} bins");
            return Err(on.error(ErrorKind::InvalidArgument, message));
        }
        let [least, most] = [low, high].map(|end| rounded(end, E::DTYPE));
        let ends = [low.min(least), high.max(most)];
        let [faults] = Outside::evaluate(&on, [Some(x)], ends, [DType::Bool])?;
        self.refuse(&on, &faults, || format!("outside the range {low}..={high}"))?;
        let [found] = Bin::evaluate(&on, [Some(x)], [low, high, bins as f64], [DType::F64])?;
        truncated(&on, &found, bins).map(Tensor::from_raw)
    }

    /// Fails if any of `faults` is true, with this tensor's value there.
    fn refuse(&self, on: &Executor, faults: &RawTensor, why: impl Fn() -> String) -> Result<()> {
        let Some(offset) = first_true(on, faults)? else {
            return Ok(());
        };
        let load = |bytes: &[u8]| E::load(bytemuck::cast_slice(bytes)[offset]);
        let (value, position) = (
            read(self.raw(), on.blame, load)?,
            position_of(offset, *faults.sizes()),
        );
        let message = format!("the value at {position:?} is {value}, {}", why());
        Err(on.error(ErrorKind::IndexOutOfRange, message))
    }

    #[doc(hidden)]
    pub fn __1_to_indices<N: Dim>(&self, _: Call<'_, Accessor>, _: N) -> Unreached {
        unreachable!("it is called as it was written")
    }

    #[doc(hidden)]
    pub fn __3_to_bins<N: Dim>(&self, _: Call<'_, Accessor>, _: f64, _: f64, _: N) -> Unreached {
        unreachable!("it is called as it was written")
    }
}

/// The nearest number of a float dtype, or `value` if that is infinite.
fn rounded(value: f64, dtype: DType) -> f64 {
    let nearest = match dtype {
        DType::F16 => half::f16::from_f64(value).into(),
        DType::BF16 => half::bf16::from_f64(value).into(),
        DType::F32 => (value as f32).into(),
        _ => value,
    };
    if nearest.is_finite() { nearest } else { value }
}

/// Numbers that are known to be in `0..bound`, without their fractions.
pub(super) fn truncated(on: &Executor, numbers: &RawTensor, bound: usize) -> Result<RawTensor> {
    Ok(on.copied(numbers, DType::U32)?.written_below(Some(bound)))
}

impl<N: Dim, D: Device> Tensor<(N,), Index<N>, D> {
    /// Every position along `axis`, in order.
    #[track_caller]
    pub fn arange(axis: N, device: D) -> Result<Self> {
        let on = Executor::new(device.raw(), Blame::caller("Tensor::arange"));
        arange(&on, axis.size()).map(Self::from_raw)
    }
}

fn arange(on: &Executor, count: usize) -> Result<RawTensor> {
    on.admit_bound(count)?;
    uploaded(on, (0..count).map(|position| position as u32), Some(count))
}

/// A vector of `values`, which are below `bound` if there is one.
pub(super) fn uploaded(
    on: &Executor,
    values: impl ExactSizeIterator<Item = u32>,
    bound: Option<usize>,
) -> Result<RawTensor> {
    let mut vector = on.allocate(Sizes::new(&[values.len()]), DType::U32)?;
    let fill = |bytes: &mut [u8]| {
        let slots = bytemuck::cast_slice_mut(bytes).iter_mut();
        slots.zip(values).for_each(|(slot, value)| *slot = value);
        Ok(())
    };
    profile::timed(on, || vector.storage.upload(on.blame, fill))?;
    Ok(vector.written_below(bound))
}

impl<S: Shape, N: Dim, D: Device> Tensor<S, Index<N>, D> {
    /// A new last axis, with 1 at each index and 0 elsewhere.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let labels = Tensor::from_indices(&[2, 0], (Const::<2>,), Const::<3>, Cpu)?;
    /// assert_eq!(labels.one_hot::<u8>().to_vec()?, [0, 0, 1, 1, 0, 0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn one_hot<E: Element>(&self) -> Tensor<S::Inserted<N>, E, D>
    where
        S: HasGap<-1>,
    {
        or_panic(self.__one_hot(Call::plain()))
    }

    #[doc(hidden)]
    pub fn __one_hot<E: Element>(
        &self,
        call: Call<'_, Builtin>,
    ) -> Result<Tensor<S::Inserted<N>, E, D>>
    where
        S: HasGap<-1>,
    {
        let on = call.executor("one_hot", self.raw());
        Ok(Tensor::from_value(Value::constant(one_hot(
            &on,
            self.raw(),
            E::DTYPE,
        )?)))
    }
}

fn one_hot(on: &Executor, indices: &RawTensor, dtype: DType) -> Result<RawTensor> {
    let axis = indices.sizes().len();
    let sizes = indices.sizes().inserted(axis, bound(indices));
    // The kernel places only floats.
    let direct = if dtype.is_float() { dtype } else { DType::F16 };
    let mut hot = on.allocate(sizes, direct)?;
    on.launch(PlaceAtExtreme {
        sizes,
        axis,
        values: on.filled(*indices.sizes(), direct, 1.0)?.input(),
        positions: on.converted(indices, DType::I64)?.input(),
        output: hot.output(),
    })?;
    on.in_dtype(hot.written(), dtype)
}
