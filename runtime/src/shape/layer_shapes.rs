//! The shapes that norms and attention take.

use super::{Axis, Dim, HasAxis, Shape};
use crate::agreement::{NeverExpected, NeverFound};

/// A shape `[N, C, ..]`, whose second axis is the channels `C`.
#[diagnostic::on_unimplemented(
    message = "wrong shape: expected the channels, axis 1, to be `{C}`, found `{Self}`",
    label = "this needs a shape that starts `[_, {C}]`",
    note = "a norm's size is the number of channels that the layer before it gives"
)]
pub trait HasChannels<C: Dim>: HasAxis<1, Axis = C> {}

macro_rules! with_channels {
    ($(($($rest:ident)*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<N: Axis, C: Dim, $($rest: Axis),*> HasChannels<C> for (N, C, $($rest,)*) {}
    )*};
}

with_channels!(() (W) (H W) (D H W) (T D H W));

/// A shape `[Batch, Heads, Time, Width]`.
#[diagnostic::on_unimplemented(
    message = "wrong shape: expected `[Batch, Heads, Time, Width]`, found `{Self}`",
    note = "`split_heads` makes that of `[Batch, Time, Features]`"
)]
pub trait HasHeads: Shape {}

#[diagnostic::do_not_recommend]
impl<B: Axis, H: Axis, T: Axis, W: Axis> HasHeads for (B, H, T, W) {}

/// The shape of queries, for keys and values of these shapes.
#[diagnostic::on_unimplemented(
    message = "queries of shape `{Self}` cannot attend to keys `{Keys}` and values `{Values}`",
    note = "queries are `[Batch, Heads, Time, Width]`, keys `[Batch, Heads, Seen, Width]` and values `[Batch, Heads, Seen, Out]`",
    note = "`split_heads` makes those of `[Batch, Time, Features]`; for a single head, `unsqueeze::<1>()` does",
    note = "if keys and values have fewer heads than the queries, pass `keys.repeat_heads(&queries)` and the like"
)]
pub trait AttendsTo<Keys, Values>: Shape + Sealed<Keys, Values> {
    /// `[Batch, Heads, Time, Out]`.
    type Output: Shape;
    /// `[Batch, Heads, Time, Seen]`, to which a mask broadcasts.
    type Scores: Shape;
}

pub trait Sealed<Keys, Values> {}

impl<S, Keys, Values> Sealed<Keys, Values> for S {}

// With one impl alone that could suit the queries, rustc would unify the other shapes with its own,
// and report a bare "type mismatch".
macro_rules! never_attended_to {
    ($($never:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        #[doc(hidden)]
        impl<S: Shape, Keys> AttendsTo<Keys, $never> for S {
            type Output = S;
            type Scores = S;
        }

        #[diagnostic::do_not_recommend]
        #[doc(hidden)]
        impl<S: Shape> SharedBy<$never> for S {
            type Repeated = S;
        }
    )*};
}

never_attended_to!(NeverExpected, NeverFound);

#[diagnostic::do_not_recommend]
impl<B: Axis, H: Axis, T: Axis, W: Axis, Seen: Axis, Out: Axis>
    AttendsTo<(B, H, Seen, W), (B, H, Seen, Out)> for (B, H, T, W)
{
    type Output = (B, H, T, Out);
    type Scores = (B, H, T, Seen);
}

/// The shape of keys or values, whose heads the heads of `Queries` can share.
#[diagnostic::on_unimplemented(
    message = "wrong shape: cannot repeat the heads of `{Self}` for queries `{Queries}`",
    label = "the two shapes meet here",
    note = "both are `[Batch, Heads, Time, Width]` with the same `Batch`, as `split_heads` makes of `[Batch, Time, Features]`"
)]
pub trait SharedBy<Queries>: Shape + Sealed<Queries, Queries> {
    /// `[Batch, Heads, Seen, Width]`, with the heads and the width of the queries.
    type Repeated: Shape;
}

#[diagnostic::do_not_recommend]
impl<B: Axis, Groups: Axis, Seen: Axis, Own: Axis, H: Axis, T: Axis, W: Axis> SharedBy<(B, H, T, W)>
    for (B, Groups, Seen, Own)
{
    type Repeated = (B, H, Seen, W);
}
