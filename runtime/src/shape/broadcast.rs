//! Which shapes may meet in an elementwise op, and what shape results.

use super::{Axis, Dim, One, Shape};

/// The shape that results when `Left` and `Right` meet in an elementwise op.
pub type Broadcast<Left, Right> = <Left as BroadcastWith<Right>>::Output;

/// Shapes that may meet in an elementwise op.
///
/// Axes line up from the last. At equal ranks each pair is the same type, or one of the two is
/// [`One`]. At different ranks only the shorter shape stretches, so `[N, One]` and `[N]` do not
/// meet.
#[diagnostic::on_unimplemented(
    message = "shapes `{Self}` and `{Right}` do not broadcast",
    label = "the two shapes meet here",
    note = "axes line up from the last and must be the same type, except that a `One` stretches: `unsqueeze` and reductions like `sum_keep` make one",
    note = "when the ranks differ only the shorter shape stretches; to drop an axis of size 1, use `reshape`"
)]
pub trait BroadcastWith<Right>: Sealed {
    /// The shape of the result.
    type Output: Shape;
}

pub trait Sealed {}

/// A shape that can be repeated to fill `Target`.
#[diagnostic::on_unimplemented(
    message = "the shape `{Self}` does not broadcast to `{Target}`",
    note = "axes line up from the last and must be the same type, except that a `One` stretches: `unsqueeze` and reductions like `sum_keep` make one"
)]
pub trait BroadcastsTo<Target>: Shape {}

/// [`BroadcastWith`] as the right operand sees it. A bound on a generic shape can only speak of
/// that shape as `Self`, so each side needs a trait.
pub trait Meets<Left> {
    type Met: Shape;
}

/// Two axes of shapes of equal rank.
pub trait Joins<Other> {
    type Joined: Axis;
}

impl<A: Dim> Joins<A> for A {
    type Joined = A;
}

impl<A: Dim> Joins<One> for A {
    type Joined = A;
}

impl<A: Axis> Joins<A> for One {
    type Joined = A;
}

/// An axis of the longer shape, and the one of the shorter shape that lines up with it.
pub trait Absorbs<Shorter> {}

impl<A: Dim> Absorbs<A> for A {}
impl<A: Axis> Absorbs<One> for A {}

/// The impls in which the longer shape has the axes `$long`. `$short` names their counterparts.
macro_rules! broadcast {
    ($($long:ident $short:ident)*) => {
        impl<$($long),*> Sealed for ($($long,)*) {}

        #[diagnostic::do_not_recommend]
        impl<$($long,)* Right: Meets<Self>> BroadcastWith<Right> for ($($long,)*) {
            type Output = Right::Met;
        }

        #[diagnostic::do_not_recommend]
        impl<$($long: Joins<$short>, $short),*> Meets<($($long,)*)> for ($($short,)*) {
            type Met = ($($long::Joined,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($long: Absorbs<$short>, $short: Axis),*> BroadcastsTo<($($long,)*)> for ($($short,)*) {}

        broadcast!(@shorter [] $($long $short)*);
    };
    (@shorter [$($leading:ident)*]) => {};
    (@shorter [$($leading:ident)*] $next:ident $dropped:ident $($long:ident $short:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($leading: Axis,)* $next: Axis, $($long: Axis + Absorbs<$short>, $short),*>
            Meets<($($leading,)* $next, $($long,)*)> for ($($short,)*)
        {
            type Met = ($($leading,)* $next, $($long,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($leading: Axis,)* $next: Axis, $($long: Axis + Absorbs<$short>, $short),*>
            Meets<($($short,)*)> for ($($leading,)* $next, $($long,)*)
        {
            type Met = Self;
        }

        #[diagnostic::do_not_recommend]
        impl<$($leading,)* $next, $($long: Absorbs<$short>, $short: Axis),*>
            BroadcastsTo<($($leading,)* $next, $($long,)*)> for ($($short,)*)
        {
        }

        broadcast!(@shorter [$($leading)* $next] $($long $short)*);
    };
}

broadcast!();
broadcast!(A A2);
broadcast!(A A2 B B2);
broadcast!(A A2 B B2 C C2);
broadcast!(A A2 B B2 C C2 D D2);
broadcast!(A A2 B B2 C C2 D D2 E E2);
broadcast!(A A2 B B2 C C2 D D2 E E2 F F2);
