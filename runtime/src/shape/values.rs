//! The bounds of arguments that are axes, shapes or windows.
//!
//! An op takes `length: impl AxisValue<Length>` where `length: Length` would do. Given something
//! else, rustc then never learns `Length`, and so finds nothing wrong with the op's result, or with
//! anything that is computed from it.

use super::{Axis, Dim, Grouping, ImageSize, Shape, Windows};
use crate::agreement::{Applies, Decoy};

pub trait Is<T> {
    fn value(self) -> T;
}

impl<T> Is<T> for T {
    fn value(self) -> T {
        self
    }
}

macro_rules! values {
    ($($(#[$doc:meta])* $name:ident<T $(, $n:ident)?>: $bound:path { $($wording:tt)* })*) => {$(
        $(#[$doc])*
        #[diagnostic::on_unimplemented($($wording)*)]
        pub trait $name<T $(, const $n: usize)?>: Is<T> {}

        #[diagnostic::do_not_recommend]
        impl<T: $bound $(, const $n: usize)?> $name<T $(, $n)?> for T {}

        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl<T $(, const $n: usize)?> $name<T $(, $n)?> for T where Decoy<T>: Applies {}
    )*};
}

values! {
    /// A value of the [`Axis`] `T`.
    AxisValue<T>: Axis {
        message = "expected an axis, found `{Self}`",
        label = "not an axis",
        note = "write `Const::<2>` for a size known at compile time, and `Dyn(n)` or an axis declared by `dim!` for one known at run time"
    }
    /// A value of the [`Dim`] `T`.
    DimValue<T>: Dim {
        message = "expected a dim, found `{Self}`",
        label = "not a dim",
        note = "write `Const::<8>` for a size known at compile time, and `Dyn(n)` or an axis declared by `dim!` for one known at run time"
    }
    /// A value of the [`Shape`] `T`.
    ShapeValue<T>: Shape {
        message = "expected a tuple of axes, found `{Self}`",
        label = "not a shape",
        note = "give each axis as a value, as in `(Dyn(rows), Const::<4>)`; a tuple of one axis needs its comma",
        note = "`reshape_as::<shape![Dyn, 4]>()` works out one run-time axis, as `-1` does in PyTorch"
    }
    /// A value of the [`ImageSize`] `T`.
    SizeValue<T, N>: ImageSize<N> {
        message = "expected a {N}-d size, found `{Self}`",
        label = "not a tuple with an axis for each spatial one",
        note = "give each axis as a value, as in `(Const::<7>, Dyn(width))`; a tuple of one axis needs its comma"
    }
    /// A value of the [`Windows`] `T`.
    WindowValue<T, N>: Windows<N> {
        message = "expected a {N}-d window, found `{Self}`",
        label = "not a window, or a tuple with one for each spatial axis",
        note = "for pooling, PyTorch's `kernel_size=2` is `Tiles::<2>`",
        note = "the other windows are `Same::<KERNEL>`, `Strided::<KERNEL, STRIDE>` and `Window::<KERNEL, STRIDE, PADDING, DILATION>`"
    }
    /// A value of the [`Grouping`] `T`.
    GroupingValue<T>: Grouping {
        message = "expected a grouping of the channels, found `{Self}`",
        label = "not a grouping",
        note = "write `Ungrouped`, or `Groups::<N>`"
    }
}
