//! What one operand of a join or a lookup must be, given the other.

use super::HasAxis;
use crate::agreement::{Applies, Decoy, NeverExpected, NeverFound};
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
pub trait IndicesInto<A, D>: AsTensor {}

impl<T: AsTensor, A, D> IndicesInto<A, D> for T where
    (): SameDevice<D, T::Device> + Indexes<A, T::Dtype>
{
}

/// Holds when the dtype `Found` is that of indices into the axis `A`.
#[diagnostic::on_unimplemented(
    message = "wrong dtype: expected a tensor of `Index<{A}>`, found one of `{Found}`",
    label = "this needs indices into the axis `{A}`",
    note = "indices carry the axis that they are for: `Tensor::from_indices` and `.to_indices(axis)` check them against it",
    note = "a mask is not a list of positions: `mask.nonzero()` makes one of it, and `masked_select` takes it as it is"
)]
pub trait Indexes<A, Found> {}

#[diagnostic::do_not_recommend]
impl<A> Indexes<A, Index<A>> for () {}

#[diagnostic::do_not_recommend]
impl Indexes<NeverExpected, NeverFound> for () {}
