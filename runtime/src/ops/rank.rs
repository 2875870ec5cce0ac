//! Ops that drop, merge or repeat whole axes.

use std::marker::PhantomData;

use tapeless_kernels::{AxisSet, Sizes};

use super::broadcast::{joined, sum_to};
use super::reshape::{check_fits, fixed_count, reshape};
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Saved, Value};
use crate::executor::Executor;
use crate::expansion::{Verdict, or_panic};
use crate::raw::RawTensor;
use crate::shape::{
    BroadcastsTo, Dim, HasAxis, Message, SealedShape, Shape, ShapeValue, Told, fixed_size,
    from_front,
};
use crate::{Device, Dtype, ErrorKind, Result, Tensor};

/// Dropping, merging and repeating axes.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// A view without the axis at `AT`, whose size must be 1.
    #[track_caller]
    pub fn squeeze<const AT: isize>(&self) -> Tensor<S::Removed, E, D>
    where
        S: HasAxis<AT>,
    {
        let () = IsSingle::<S, AT>::ENFORCED;
        Tensor::or_panic(self.__squeeze::<AT>(Call::plain()))
    }

    /// The axes from `FROM` to the last, merged into the axis `Total`:
    /// `flatten::<1, Const<784>>()` turns `[Batch, 28, 28]` into `[Batch, 784]`.
    ///
    /// It shares memory and is checked as [`reshape`](Self::reshape) is.
    #[track_caller]
    pub fn flatten<const FROM: isize, Total: Dim>(&self) -> Tensor<S::EndingAt<Total>, E, D>
    where
        S: HasAxis<FROM>,
    {
        let () = MultipliesTo::<S, FROM, Total>::ENFORCED;
        or_panic(self.__flatten::<FROM, Total>(Call::plain()))
    }

    /// A view that repeats this tensor to fill `shape`, as an elementwise op would.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let row = Tensor::new([1.0_f32, 2.0], Cpu)?;
    /// assert_eq!(row.broadcast_to((Dyn(2), Const::<2>)).to_vec()?, [1.0, 2.0, 1.0, 2.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn broadcast_to<Target: Shape>(
        &self,
        shape: impl ShapeValue<Target>,
    ) -> Tensor<Target, E, D>
    where
        S: BroadcastsTo<Target>,
    {
        Tensor::or_panic(self.__1_broadcast_to(Call::plain(), shape))
    }

    #[doc(hidden)]
    pub fn __squeeze<const AT: isize>(
        &self,
        call: Call<'_, Builtin<IsSingle<S, AT>>>,
    ) -> Result<Value> {
        let (sizes, axis) = (self.raw().sizes(), from_front(AT, S::RANK));
        reshape(call, "squeeze", &self.value, |on| squeezed(on, sizes, axis))
    }

    // Its result is typed, so that a `Total` left as `_` is inferred for it too.
    #[doc(hidden)]
    pub fn __flatten<const FROM: isize, Total: Dim>(
        &self,
        call: Call<'_, Builtin<MultipliesTo<S, FROM, Total>>>,
    ) -> Result<Tensor<S::EndingAt<Told<Total>>, E, D>>
    where
        S: HasAxis<FROM>,
    {
        let (kept, merged) = self.sizes().split_at(from_front(FROM, S::RANK));
        let total = Sizes::new(&[merged.iter().product()]);
        reshape(call, "flatten", &self.value, |on| {
            check_fits(on, &total, <(Total,)>::AXES)?;
            Ok(Sizes::new(kept).inserted(kept.len(), total[0]))
        })
        .map(Tensor::from_value)
    }

    #[doc(hidden)]
    pub fn __1_broadcast_to<Target: Shape>(
        &self,
        call: Call<'_, Builtin>,
        shape: impl ShapeValue<Target>,
    ) -> Result<Value> {
        broadcast_to(call, &self.value, S::STRETCHY, shape.value().to_sizes())
    }
}

fn squeezed(on: &Executor, sizes: &Sizes, axis: usize) -> Result<Sizes> {
    if sizes[axis] != 1 {
        let message = format!("axis {axis} of sizes {sizes:?} is not of size 1");
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    Ok(sizes.removed(axis))
}

fn broadcast_to(
    call: Call<'_, Builtin>,
    x: &Value,
    stretchy: AxisSet,
    target: Sizes,
) -> Result<Value> {
    let forward = |on: &Executor, _| {
        let sizes = *x.raw.sizes();
        on.count(target)?;
        if joined((target, AxisSet::NONE), (sizes, stretchy)).is_none() {
            let message = format!("cannot broadcast sizes {sizes:?} to {target:?}");
            return Err(on.error(ErrorKind::SizeMismatch, message));
        }
        let saved = Saved {
            sizes: [sizes, Sizes::default()],
            ..Saved::default()
        };
        Ok((x.raw.view(x.raw.layout().broadcast_to(target)), saved))
    };
    call.apply("broadcast_to", &[x], forward, broadcast_backward)
}

fn broadcast_backward(
    on: &Executor,
    saved: Saved,
    upstream: RawTensor,
    _: Needed,
) -> Result<InputGradients> {
    Ok([Some(sum_to(on, upstream, saved.sizes[0])?), None, None])
}

/// The axis at `AT` has size 1, if it is fixed.
pub struct IsSingle<S, const AT: isize>(PhantomData<S>);

impl<S: Shape, const AT: isize> Verdict for IsSingle<S, AT> {
    const PROBLEM: Option<Message> = match fixed_size(S::AXES, AT) {
        Some(1) | None => None,
        Some(_) => Some(
            Message::EMPTY
                .text("cannot squeeze ")
                .axis_of(AT, S::AXES)
                .text(": its size is not 1"),
        ),
    };
}

/// Some run-time sizes could make the axes from `FROM` on multiply to `Total`.
pub struct MultipliesTo<S, const FROM: isize, Total>(PhantomData<(S, Total)>);

impl<S: Shape, const FROM: isize, Total: Dim> Verdict for MultipliesTo<S, FROM, Total> {
    const PROBLEM: Option<Message> = match Total::SIZE {
        Some(total) if -(S::RANK as isize) <= FROM && FROM < S::RANK as isize => {
            let (product, free) = fixed_count(S::AXES.split_at(from_front(FROM, S::RANK)).1);
            if total == product || (free > 0 && total.is_multiple_of(product)) {
                None
            } else {
                Some(
                    Message::EMPTY
                        .text("cannot flatten from ")
                        .axis_of(FROM, S::AXES)
                        .text(if free > 0 {
                            ": that makes a multiple of "
                        } else {
                            ": that makes "
                        })
                        .number(product)
                        .text(", not ")
                        .number(total),
                )
            }
        }
        _ => None,
    };
}
