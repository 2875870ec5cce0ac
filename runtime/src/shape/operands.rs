//! What one operand of a join or a lookup must be, given the other.

use super::{BroadcastWith, HasAxis};
use crate::agreement::{Applies, Decoy, NeverExpected, NeverFound};
use crate::expansion::Moment;
use crate::{AsTensor, Index, SameDevice};

/// The shape that both `Left` and `Right` have without their axes at `AT`.
#[diagnostic::on_unimplemented(
    message = "wrong shape: `{Left}` and `{Right}` must differ only along axis {AT}",
    label = "the two shapes meet here",
    note = "both need that axis, and each of their other axes must be the same type; `.retype()` changes only the types of axes"
)]
pub trait RestOfBoth<const AT: isize, Left, Right>: Sealed<Left, Right> {}

pub trait Sealed<Left, Right> {}

impl<Rest, Left, Right> Sealed<Left, Right> for Rest {}

#[diagnostic::do_not_recommend]
impl<const AT: isize, Rest, Left: HasAxis<AT, Removed = Rest>, Right: HasAxis<AT, Removed = Rest>>
    RestOfBoth<AT, Left, Right> for Rest
{
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<const AT: isize, Rest, Left, Right> RestOfBoth<AT, Left, Right> for Rest where
    Decoy<Right>: Applies
{
}

// With this, rustc waits to see `Right` before it chooses an impl.
#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<const AT: isize, Rest, Left> RestOfBoth<AT, Left, NeverFound> for Rest {}

/// A tensor of indices into the axis `A`, on the device `D`, owned or borrowed.
#[diagnostic::on_unimplemented(
    message = "expected a tensor of indices, found `{Self}`",
    label = "not a tensor",
    note = "make one with `Tensor::from_indices`; `narrow` takes a range of positions"
)]
pub trait IndicesInto<A, D>: AsTensor {
    #[doc(hidden)]
    type Checked: Moment;
}

/// `T`, which stays unknown if `Indices` are not for the axis `A`, and then adds no error.
pub type AfterIndices<Indices, A, D, T> =
    <<Indices as IndicesInto<A, D>>::Checked as Moment>::Then<T>;

impl<T: AsTensor, A, D> IndicesInto<A, D> for T
where
    (): SameDevice<D, T::Device> + Indexes<A, T::Dtype>,
{
    type Checked = <() as Indexes<A, T::Dtype>>::Checked;
}

/// Holds when the dtype `Found` is that of indices into the axis `A`.
#[diagnostic::on_unimplemented(
    message = "wrong dtype: expected a tensor of `Index<{A}>`, found one of `{Found}`",
    label = "this needs indices into the axis `{A}`",
    note = "indices carry the axis that they are for: `Tensor::from_indices` and `.to_indices(axis)` check them against it",
    note = "a mask is not a list of positions: `mask.nonzero()` makes one of it, and `masked_select` takes it as it is"
)]
pub trait Indexes<A, Found> {
    #[doc(hidden)]
    type Checked: Moment;
}

#[diagnostic::do_not_recommend]
impl<A> Indexes<A, Index<A>> for () {
    type Checked = ();
}

#[diagnostic::do_not_recommend]
impl Indexes<NeverExpected, NeverFound> for () {
    type Checked = ();
}

/// Holds when a mask of the shape `Mask` covers the shape `Self` and no more.
#[diagnostic::on_unimplemented(
    message = "wrong shape: a mask of shape `{Mask}` does not broadcast to `{Self}`",
    label = "this needs a mask that fits `{Self}`",
    note = "axes line up from the last and must be the same type, except that a `One` in the mask stretches",
    note = "the result has the shape of the tensor; to stretch that too, write `mask.select(value, x)`"
)]
pub trait MaskedBy<Mask>: Sealed<Self, Mask> + Sized {}

#[diagnostic::do_not_recommend]
impl<S: BroadcastWith<Mask, Output = S>, Mask> MaskedBy<Mask> for S {}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<S, Mask> MaskedBy<Mask> for S where Decoy<Mask>: Applies {}
