//! Shapes as types.
//!
//! A shape is a tuple of up to six axes, written with [`shape!`](crate::shape!). The same tuple is
//! also a value that holds the sizes, such as `(Batch(32), Const::<64>)`, and constructors take it.
//! Every trait here is sealed.

mod axis;
mod broadcast;
mod ends_in;
mod erased;
mod heads;
mod images;
mod layer_shapes;
mod message;
mod operands;
mod position;
mod values;
mod window;

use std::fmt::Debug;

pub use axis::{Axis, Const, Dim, Dyn, One};
pub use broadcast::{Broadcast, BroadcastWith, BroadcastsTo};
pub use ends_in::{EndsIn, Leading, With};
pub(crate) use erased::{AxisInfo, SealedShape};
pub(crate) use heads::head_size;
pub use heads::{MergesHeads, Per, SplitsHeads};
pub use images::{Filters, Grouping, Groups, ImageSize, Images, ImagesOf, Ungrouped, Windows};
pub use layer_shapes::{AttendsTo, HasChannels, HasHeads, SharedBy};
pub(crate) use operands::AfterIndices;
pub use operands::{IndicesInto, MaskedBy, RestOfBoth};
pub(crate) use position::{HalfTransposed, Told, fixed_size, from_front};
pub use position::{HasAxis, HasGap, Matrices, Transposed};
use tapeless_kernels::Sizes;
pub use values::{AxisValue, DimValue, GroupingValue, ShapeValue, SizeValue, WindowValue};
pub use window::{Every, Same, Slid, Slide, Strided, Tiles, Window};
#[doc(hidden)]
pub use {axis::SealedAxis, images::Convolves, images::Reaches, message::Message};

use crate::expansion::{FromModule, GradientFree, HostValue};
pub use crate::ops::indexing::OneAxis;
pub use crate::ops::matmul::MultipliesWith;
pub(crate) use broadcast::Joins;
use broadcast::Meets;
use ends_in::SplitsLast;

/// A tuple of up to six [`Axis`] types.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    note = "a shape is a tuple of up to six axes: `shape![Batch, 64]` as a type, and `(Batch(32), Const::<64>)` as a value",
    note = "a tuple of one axis needs its comma: `(Batch(32),)`"
)]
pub trait Shape:
    SealedShape
    + SplitsLast
    + Copy
    + Debug
    + Send
    + Sync
    + 'static
    + HostValue
    + GradientFree<FromModule>
    + BroadcastWith<Self, Output = Self>
    + BroadcastWith<(), Output = Self>
    + Meets<(), Met = Self>
{
    /// The number of axes.
    const RANK: usize = Self::AXES.len();
}

macro_rules! shapes {
    ($(($($axis:ident $position:tt),*))*) => {$(
        impl<$($axis: Axis),*> SealedShape for ($($axis,)*) {
            const AXES: &'static [AxisInfo] = &[$(AxisInfo {
                name: $axis::NAME,
                size: $axis::SIZE,
                stretches: $axis::STRETCHES,
            }),*];

            fn to_sizes(self) -> Sizes {
                Sizes::new(&[$(self.$position.size()),*])
            }

            #[allow(clippy::unused_unit)]
            fn from_sizes(_sizes: &[usize]) -> Self {
                ($($axis::from_size(_sizes[$position]),)*)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($axis: Axis),*> Shape for ($($axis,)*) {}
    )*};
}

shapes!(());
crate::for_tuples!(shapes);

mod decoys {
    /// No type has this. With a second impl to weigh, rustc reports `(8, 3)` once, and not each
    /// number. Other tuples have none, so that it still names an axis that lacks its bound.
    pub trait NeverShape: super::Shape {}

    macro_rules! decoys {
        ($(($($axis:ident)*))*) => {$(
            #[doc(hidden)]
            #[diagnostic::do_not_recommend]
            impl<$($axis),*> super::Shape for ($($axis,)* usize,) where Self: NeverShape {}
        )*};
    }

    decoys!((A) (A B) (A B C) (A B C D) (A B C D E));
}

/// The type of a shape: `shape![Batch, 64]` is `(Batch, Const<64>)`.
///
/// A literal is a [`Const`], `{ N }` is a `Const` of a constant expression, and anything else is
/// an [`Axis`] type. `shape![]` is the shape of a scalar.
///
/// ```
/// use tapeless::prelude::*;
///
/// const WIDTH: usize = 4;
///
/// let shape: shape![Dyn, 3, { 2 * WIDTH }] = (Dyn(5), Const, Const);
/// assert_eq!(Tensor::<_, f32, _>::ones(shape, Cpu)?.sizes(), [5, 3, 8]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[macro_export]
macro_rules! shape {
    (@done [$($axes:tt)*]) => { ($($axes)*) };
    (@done [$($axes:tt)*] $size:literal $(, $($rest:tt)*)?) => {
        $crate::shape!(@done [$($axes)* $crate::shape::Const<$size>,] $($($rest)*)?)
    };
    (@done [$($axes:tt)*] { $($size:tt)* } $(, $($rest:tt)*)?) => {
        $crate::shape!(@done [$($axes)* $crate::shape::Const<{ $($size)* }>,] $($($rest)*)?)
    };
    (@done [$($axes:tt)*] $axis:ty $(, $($rest:tt)*)?) => {
        $crate::shape!(@done [$($axes)* $axis,] $($($rest)*)?)
    };
    (@done $($unexpected:tt)*) => {
        ::core::compile_error!(
            "each axis of `shape![..]` is a number, a type or a `{ constant }`, with commas between"
        )
    };
    ($($axes:tt)*) => { $crate::shape!(@done [] $($axes)*) };
}
