//! The typed ops that join tensors along one axis. `join` does their work.

use std::marker::PhantomData;

use super::join::{Seam, join, pad};
use crate::autodiff::{Builtin, Call, Value};
use crate::expansion::{Verdict, or_panic};
use crate::shape::{Dim, HasAxis, HasGap, Message, RestOfBoth, Shape, Told, fixed_size};
use crate::{AsTensor, Device, Dtype, Element, Number, Result, Tensor, TensorOf};

/// `S` with `Total` at `AT`.
type Along<S, const AT: isize, Total> = <S as HasAxis<AT>>::Replaced<Total>;

/// Joins. [`TensorList`] joins any number of tensors.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// This tensor and then `other` along the axis at `AT`, which becomes `Total`:
    /// `a.concat::<1, Const<5>, _>(&b)`. Their other axes must be the same.
    ///
    /// A `Total` that fixes a size is checked as for [`reshape`](Self::reshape).
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// let column = Tensor::new([[0.0], [0.0]], Cpu)?;
    /// assert_eq!(x.concat::<1, Const<4>, _>(&column).sizes(), [2, 4]);
    /// assert_eq!(x.concat::<0, Dyn, _>(&x).sizes(), [4, 3]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn concat<const AT: isize, Total: Dim, Other: AsTensor + TensorOf<E, D>>(
        &self,
        other: Other,
    ) -> Tensor<Along<S, AT, Total>, E, D>
    where
        S: HasAxis<AT, Removed: RestOfBoth<AT, S, Other::Shape>>,
    {
        let () = AddsUp::<S, Other::Shape, AT, Total>::ENFORCED;
        or_panic(self.__1_concat::<AT, Total, Other>(Call::plain(), other))
    }

    /// This tensor between `before` and `after` positions that hold `value`, along the axis at
    /// `AT`, which becomes `Total`.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([1.0_f32, 2.0], Cpu)?;
    /// assert_eq!(x.pad::<0, Const<5>>(1, 2, 9.0).to_vec()?, [9.0, 1.0, 2.0, 9.0, 9.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn pad<const AT: isize, Total: Dim>(
        &self,
        before: usize,
        after: usize,
        value: impl Number,
    ) -> Tensor<Along<S, AT, Total>, E, D>
    where
        S: HasAxis<AT>,
        E: Element,
    {
        or_panic(self.__3_pad::<AT, Total>(Call::plain(), before, after, value))
    }

    // The twins give typed results, so that a new axis left as `_` is inferred for them too.

    #[doc(hidden)]
    pub fn __1_concat<const AT: isize, Total: Dim, Other: AsTensor>(
        &self,
        call: Call<'_, Builtin<AddsUp<S, Other::Shape, AT, Total>>>,
        other: Other,
    ) -> Result<Tensor<Along<S, AT, Told<Total>>, E, D>>
    where
        S: HasAxis<AT>,
    {
        let parts = [&self.value, &other.as_tensor().value];
        join(
            call.unchecked(),
            "concat",
            &parts,
            Seam::along::<S, Total>(AT),
        )
        .map(Tensor::from_value)
    }

    #[doc(hidden)]
    pub fn __3_pad<const AT: isize, Total: Dim>(
        &self,
        call: Call<'_, Builtin>,
        before: usize,
        after: usize,
        value: impl Number,
    ) -> Result<Tensor<Along<S, AT, Told<Total>>, E, D>>
    where
        S: HasAxis<AT>,
    {
        pad(
            call,
            &self.value,
            Seam::along::<S, Total>(AT),
            [before, after],
            value.to_f64(),
        )
        .map(Tensor::from_value)
    }
}

/// Any number of tensors of one type: a `Vec`, an array or a slice.
///
/// An empty list is an error, since nothing would give the sizes of the result.
///
/// ```
/// use tapeless::prelude::*;
///
/// let rows = vec![Tensor::new([1.0_f32, 2.0], Cpu)?, Tensor::new([3.0, 4.0], Cpu)?];
/// assert_eq!(rows.stack::<0, Dyn>().sizes(), [2, 2]);
/// assert_eq!(rows.concat_all::<0, Const<4>>().to_vec()?, [1.0, 2.0, 3.0, 4.0]);
/// # Ok::<(), tapeless::Error>(())
/// ```
pub trait TensorList<S: Shape, E: Dtype, D: Device> {
    /// The tensors one after another along the axis at `AT`, which becomes `Total`.
    #[track_caller]
    fn concat_all<const AT: isize, Total: Dim>(&self) -> Tensor<Along<S, AT, Total>, E, D>
    where
        S: HasAxis<AT>,
    {
        or_panic(self.__concat_all::<AT, Total>(Call::plain()))
    }

    /// The tensors as the positions of the axis `New`, which is inserted at `AT`.
    #[track_caller]
    fn stack<const AT: isize, New: Dim>(&self) -> Tensor<S::Inserted<New>, E, D>
    where
        S: HasGap<AT>,
    {
        or_panic(self.__stack::<AT, New>(Call::plain()))
    }

    // `Value` is unnameable, which seals the trait.
    #[doc(hidden)]
    fn __parts(&self) -> Vec<&Value>;

    #[doc(hidden)]
    fn __concat_all<const AT: isize, Total: Dim>(
        &self,
        call: Call<'_, Builtin>,
    ) -> Result<Tensor<Along<S, AT, Told<Total>>, E, D>>
    where
        S: HasAxis<AT>,
    {
        join(
            call,
            "concat_all",
            &self.__parts(),
            Seam::along::<S, Total>(AT),
        )
        .map(Tensor::from_value)
    }

    #[doc(hidden)]
    fn __stack<const AT: isize, New: Dim>(
        &self,
        call: Call<'_, Builtin>,
    ) -> Result<Tensor<S::Inserted<Told<New>>, E, D>>
    where
        S: HasGap<AT>,
    {
        let seam = Seam::inserted::<S, New>(AT);
        join(call, "stack", &self.__parts(), seam).map(Tensor::from_value)
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty;)*) => {$(
        impl<T: AsTensor, $($generics)*> TensorList<T::Shape, T::Dtype, T::Device> for $list {
            fn __parts(&self) -> Vec<&Value> {
                self.iter().map(|part| &part.as_tensor().value).collect()
            }
        }
    )*};
}

// The macro's stand-in for a twin would be found before a `Vec` or an array became a slice.
lists! {
    [] [T];
    [] Vec<T>;
    [const N: usize] [T; N];
}

/// Some run-time sizes could make the axes at `AT` add up to `Total`.
pub struct AddsUp<First, Second, const AT: isize, Total>(PhantomData<(First, Second, Total)>);

impl<First: Shape, Second: Shape, const AT: isize, Total: Dim> Verdict
    for AddsUp<First, Second, AT, Total>
{
    const PROBLEM: Option<Message> = {
        let (known, is_all) = match (fixed_size(First::AXES, AT), fixed_size(Second::AXES, AT)) {
            (Some(first), Some(second)) => (first.saturating_add(second), true),
            (Some(size), None) | (None, Some(size)) => (size, false),
            (None, None) => (0, false),
        };
        match Total::SIZE {
            Some(total) if known > total || (is_all && known < total) => Some(
                Message::EMPTY
                    .text("cannot concatenate ")
                    .axis_of(AT, First::AXES)
                    .text(" and of `")
                    .shape(Second::AXES)
                    .text(if is_all {
                        "`: they make "
                    } else {
                        "`: they make at least "
                    })
                    .number(known)
                    .text(", not ")
                    .number(total),
            ),
            _ => None,
        }
    };
}
