//! The types of single axes.

use std::fmt::{self, Debug};

use super::broadcast::{Absorbs, Joins};
use crate::expansion::{FromModule, GradientFree, HostValue};

/// One axis of a shape: a [`Dim`], or the stretchable [`One`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an axis",
    note = "use `Const::<N>` for a size known at compile time, and `Dyn(n)` or an axis declared by `dim!` for one known at run time"
)]
pub trait Axis:
    SealedAxis
    + Copy
    + Debug
    + Eq
    + Send
    + Sync
    + 'static
    + HostValue
    + GradientFree<FromModule>
    + Joins<Self, Joined = Self>
    + Joins<One, Joined = Self>
    + Absorbs<Self>
{
    /// The size, if the type fixes it.
    const SIZE: Option<usize>;

    /// The size.
    fn size(self) -> usize;
}

/// An axis that never stretches: [`Const`], [`Dyn`], or one declared by [`dim!`](crate::dim).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a dim",
    note = "use `Const::<N>` for a size known at compile time, and `Dyn(n)` or an axis declared by `dim!` for one known at run time"
)]
pub trait Dim: Axis {}

/// What ops need to know of an axis. Only [`dim!`](crate::dim) implements it elsewhere.
pub trait SealedAxis {
    /// How the axis is printed, beside its size. Empty if only the size is.
    const NAME: &'static str = "";
    /// Whether the axis may be repeated to fit another operand.
    const STRETCHES: bool = false;

    /// The axis of a tensor that has this type and this size.
    fn from_size(size: usize) -> Self;
}

/// An axis whose size is known at compile time.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Const<const N: usize>;

impl<const N: usize> Debug for Const<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Const<{N}>")
    }
}

impl<const N: usize> SealedAxis for Const<N> {
    fn from_size(_: usize) -> Self {
        Self
    }
}

impl<const N: usize> Axis for Const<N> {
    const SIZE: Option<usize> = Some(N);

    fn size(self) -> usize {
        N
    }
}

impl<const N: usize> Dim for Const<N> {}

/// An axis of size 1 that stretches to fit the other operand of an elementwise op.
///
/// `unsqueeze` and the reductions that keep their axis make one. `Const<1>` does not stretch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct One;

impl SealedAxis for One {
    const NAME: &'static str = "One";
    const STRETCHES: bool = true;

    fn from_size(_: usize) -> Self {
        Self
    }
}

impl Axis for One {
    const SIZE: Option<usize> = Some(1);

    fn size(self) -> usize {
        1
    }
}

crate::host_values!([const N: usize] Const<N>);
crate::host_values!([] One);

/// Declares axes whose sizes are known at run time: `dim!(Batch)`, or `dim!(pub Nodes, pub Edges)`.
///
/// Each is a tuple struct that holds its size, as in `Batch(32)`. Two different axes never mix.
/// Two tensors of one axis may differ in its size, and are compared wherever they meet.
///
/// ```
/// use tapeless::prelude::*;
///
/// dim!(Nodes, Edges);
///
/// let features = Tensor::<_, f32, _>::zeros((Nodes(5), Const::<8>), Cpu)?;
/// assert_eq!(features.dim::<0>(), Nodes(5));
/// # Ok::<(), tapeless::Error>(())
/// ```
#[macro_export]
macro_rules! dim {
    ($($(#[$attribute:meta])* $visibility:vis $name:ident),+ $(,)?) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $visibility struct $name(pub usize);

        impl $crate::__private::SealedAxis for $name {
            const NAME: &'static str = ::core::stringify!($name);

            fn from_size(size: usize) -> Self {
                Self(size)
            }
        }

        impl $crate::shape::Axis for $name {
            const SIZE: ::core::option::Option<usize> = ::core::option::Option::None;

            fn size(self) -> usize {
                self.0
            }
        }

        impl $crate::shape::Dim for $name {}

        $crate::host_values!([] $name);
        $crate::unconverted!([] $name);
    )+};
}

dim! {
    /// An axis with no name of its own, whose size is known at run time.
    pub Dyn
}
