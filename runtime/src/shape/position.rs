//! Axes picked by position. `0` is the first, and `-1` the last.

use super::{Axis, AxisInfo, BroadcastWith, Dim, One, Shape};

/// A shape that has an axis at position `AT`.
#[diagnostic::on_unimplemented(
    message = "the shape `{Self}` has no axis {AT}",
    note = "axes count from 0 at the front, or from -1 at the back"
)]
pub trait HasAxis<const AT: isize>:
    Shape + BroadcastWith<<Self as HasAxis<AT>>::Kept, Output = Self>
{
    /// The axis there.
    type Axis: Axis;
    /// The shape without it.
    type Removed: Shape;
    /// The shape with [`One`] in its place.
    type Kept: Shape + BroadcastWith<Self, Output = Self>;
    /// The shape with `New` in its place.
    type Replaced<New: Axis>: Shape;
    /// The axes before it, and then `New`.
    type EndingAt<New: Axis>: Shape;
    /// `T`, which rustc does not learn if there is no such axis.
    #[doc(hidden)]
    type Then<T>;
}

/// A shape that has room for a new axis, which would then be at position `AT`.
#[diagnostic::on_unimplemented(
    message = "no axis can be inserted at {AT} in the shape `{Self}`",
    note = "axes count from 0 at the front, or from -1 at the back, and there are at most six"
)]
pub trait HasGap<const AT: isize>: Shape {
    /// The shape with `New` there.
    type Inserted<New: Axis>: Shape;
}

/// The axis `New`, in the result of an op that is told it. If it is left as `_` and nothing decides
/// it, rustc complains of this bound, and not of one on `Replaced`, for which it suggests nonsense.
pub(crate) type Told<New> = <() as NewAxisWrittenAsConstOrDyn<New>>::Axis;

pub trait NewAxisWrittenAsConstOrDyn<New> {
    type Axis: Dim;
}

impl<New: Dim> NewAxisWrittenAsConstOrDyn<New> for () {
    type Axis = New;
}

/// `S` with the axes at `A` and `B` swapped.
pub type Transposed<S, const A: isize, const B: isize> =
    <HalfTransposed<S, A, B> as HasAxis<B>>::Replaced<<S as HasAxis<A>>::Axis>;

/// `S` with the axis at `B` copied over the one at `A`. If either is missing, all of this is unknown.
pub(crate) type HalfTransposed<S, const A: isize, const B: isize> =
    <S as HasAxis<B>>::Then<<S as HasAxis<A>>::Replaced<<S as HasAxis<B>>::Axis>>;

/// A shape `[.., Rows, Columns]`.
#[diagnostic::on_unimplemented(
    message = "wrong shape: expected at least two axes, found `{Self}`",
    label = "this swaps the last two axes",
    note = "`unsqueeze::<0>()` makes a row of a vector, and `unsqueeze::<1>()` a column"
)]
pub trait Matrices: Shape {
    /// `[.., Columns, Rows]`.
    type Transposed: Shape;
}

macro_rules! matrices {
    ($(($($leading:ident)*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($leading: Axis,)* Rows: Axis, Columns: Axis> Matrices for ($($leading,)* Rows, Columns) {
            type Transposed = ($($leading,)* Columns, Rows);
        }
    )*};
}

matrices!(() (A) (A B) (A B C) (A B C D));

/// The position `at` among `rank` axes, counted from the front.
pub(crate) const fn from_front(at: isize, rank: usize) -> usize {
    at.rem_euclid(rank as isize) as usize
}

/// The size of the axis at `at`, if there is one and its type fixes it.
pub(crate) const fn fixed_size(axes: &[AxisInfo], at: isize) -> Option<usize> {
    match axes.len() as isize {
        rank if -rank <= at && at < rank => axes[from_front(at, axes.len())].size,
        _ => None,
    }
}

macro_rules! count {
    () => { 0 };
    ($first:ident $($rest:ident)*) => { 1 + count!($($rest)*) };
}

/// The impls for each position of a shape, moving one axis at a time from `$after` to `$before`.
macro_rules! positions {
    ([$($before:ident)*]) => {};
    ([$($before:ident)*] $axis:ident $($after:ident)*) => {
        positions!(@at { count!($($before)*) } [$($before)*] $axis [$($after)*]);
        positions!(@at { -count!($axis $($after)*) } [$($before)*] $axis [$($after)*]);
        positions!([$($before)* $axis] $($after)*);
    };
    (@at $at:block [$($before:ident)*] $axis:ident [$($after:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($before: Axis,)* $axis: Axis, $($after: Axis),*> HasAxis<$at>
            for ($($before,)* $axis, $($after,)*)
        {
            type Axis = $axis;
            type Removed = ($($before,)* $($after,)*);
            type Kept = ($($before,)* One, $($after,)*);
            type Replaced<New: Axis> = ($($before,)* New, $($after,)*);
            type EndingAt<New: Axis> = ($($before,)* New,);
            type Then<T> = T;
        }

        #[diagnostic::do_not_recommend]
        impl<$($before: Axis,)* $($after: Axis),*> HasGap<$at> for ($($before,)* $($after,)*) {
            type Inserted<New: Axis> = ($($before,)* New, $($after,)*);
        }
    };
}

positions!([] A);
positions!([] A B);
positions!([] A B C);
positions!([] A B C D);
positions!([] A B C D E);
positions!([] A B C D E F);
