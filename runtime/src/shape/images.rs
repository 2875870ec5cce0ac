//! Shapes `[batch, channels, ..]` with one to three spatial axes, and what windows do to them.

use std::fmt::Debug;
use std::marker::PhantomData;

use tapeless_kernels::sweep::{SPATIAL, Sweep};

use super::window::{SealedSlide, Slide};
use super::{Axis, Const, Dim, Per, SealedAxis, Shape};
use crate::error::Blame;
use crate::expansion::HostValue;
use crate::{ErrorKind, Result};

/// A window over `N` axes: one [`Slide`] for them all, or a tuple with one for each.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a window over {N} axes",
    note = "use `Same<3>`, `Strided<3, 2>`, `Tiles<2>` or `Window<KERNEL, STRIDE, PADDING, DILATION>`, or a tuple with one for each axis"
)]
pub trait Windows<const N: usize>:
    SealedWindows<N> + Copy + Debug + Default + Send + Sync + HostValue + 'static
{
    /// How it moves along the third axis from the end, if there is one.
    type Depth: Slide;
    /// How it moves along the second axis from the end, if there is one.
    type Height: Slide;
    /// How it moves along the last axis.
    type Width: Slide;
}

pub trait SealedWindows<const N: usize> {
    /// The last `N` are the window's, and the rest are [`Sweep::UNIT`].
    const SWEEPS: [Sweep; SPATIAL];
}

impl<const N: usize, W: Windows<N>> SealedWindows<N> for W {
    const SWEEPS: [Sweep; SPATIAL] = [
        if N > 2 { W::Depth::SWEEP } else { Sweep::UNIT },
        if N > 1 { W::Height::SWEEP } else { Sweep::UNIT },
        W::Width::SWEEP,
    ];
}

#[diagnostic::do_not_recommend]
impl<const N: usize, W: Slide> Windows<N> for W {
    type Depth = W;
    type Height = W;
    type Width = W;
}

#[diagnostic::do_not_recommend]
impl<H: Slide, W: Slide> Windows<2> for (H, W) {
    type Depth = H;
    type Height = H;
    type Width = W;
}

#[diagnostic::do_not_recommend]
impl<D: Slide, H: Slide, W: Slide> Windows<3> for (D, H, W) {
    type Depth = D;
    type Height = H;
    type Width = W;
}

/// A shape `[batch, channels, ..]` with `N` spatial axes.
#[diagnostic::on_unimplemented(
    message = "wrong shape: expected a batch axis, a channel axis and {N} more, found `{Self}`",
    label = "this needs a batch of images",
    note = "images are `[batch, channels, height, width]`; give a single one a batch axis with `unsqueeze::<0>()`"
)]
pub trait Images<const N: usize>: Shape {
    /// The first axis.
    type Batch: Axis;
    /// The second axis.
    type Channels: Axis;
    /// The shape with the channels `C`, and a position for each window of `W`.
    type Under<W: Windows<N>, C: Axis>: Shape;
    /// The same with its own channels.
    type Pooled<W: Windows<N>>: Shape;
    /// The batch and the channels, and then the axes of `Size`.
    type Resized<Size: ImageSize<N>>: Shape;
}

/// [`Images`] with the channels `C`.
#[diagnostic::on_unimplemented(
    message = "wrong shape: expected a batch axis, the channels `{C}` and {N} more, found `{Self}`",
    label = "this layer needs a shape that starts `[_, {C}, ..]`",
    note = "a layer's first size is the number of channels that it is given, on axis 1",
    note = "add a missing batch axis with `unsqueeze::<0>()`; `reshape` adds a channel axis, and `permute` moves one"
)]
pub trait ImagesOf<C, const N: usize>: Images<N> {}

/// The shape `[filters, channels, ..]` of the weight of a convolution over `N` axes.
#[diagnostic::on_unimplemented(
    message = "wrong shape: expected a weight with two channel axes and {N} more, found `{Self}`",
    label = "not the weight of a {N}-d convolution",
    note = "a weight is `[out channels, in channels / groups, kernel..]`, so a single 3x3 filter is `[1, 1, 3, 3]`; `reshape` adds the axes"
)]
pub trait Filters<const N: usize>: Shape {
    /// The first axis.
    type Count: Axis;
}

/// The check that the weight and the window suit the input.
pub struct Convolves<S, Weight, W, G, const N: usize>(PhantomData<(S, Weight, W, G)>);

/// The check that a transposed convolution can give the shape `Target`.
pub struct Reaches<S, Weight, W, G, Target>(PhantomData<(S, Weight, W, G, Target)>);

/// The `N` spatial axes to resize images to.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a size with {N} axes",
    note = "a size is a tuple of axis values, such as `(Const::<7>, Dyn(width))`"
)]
pub trait ImageSize<const N: usize>: Shape {
    /// These axes, after `Batch` and `Channels`.
    type After<Batch: Axis, Channels: Axis>: Shape;
}

macro_rules! images {
    ($($n:literal: $($axis:ident),*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<Batch: Axis, Channels: Axis, $($axis: Dim),*> Images<$n>
            for (Batch, Channels, $($axis),*)
        {
            type Batch = Batch;
            type Channels = Channels;
            type Under<W: Windows<$n>, C: Axis> = (Batch, C, $(<W::$axis as Slide>::Over<$axis>),*);
            type Pooled<W: Windows<$n>> = Self::Under<W, Channels>;
            type Resized<Size: ImageSize<$n>> = Size::After<Batch, Channels>;
        }

        #[diagnostic::do_not_recommend]
        impl<Batch: Axis, C: Axis, $($axis: Dim),*> ImagesOf<C, $n> for (Batch, C, $($axis),*) {}

        #[diagnostic::do_not_recommend]
        impl<Count: Axis, Channels: Axis, $($axis: Dim),*> Filters<$n> for (Count, Channels, $($axis),*) {
            type Count = Count;
        }

        #[diagnostic::do_not_recommend]
        impl<$($axis: Axis),*> ImageSize<$n> for ($($axis,)*) {
            type After<Batch: Axis, Channels: Axis> = (Batch, Channels, $($axis),*);
        }
    )*};
}

images! {
    1: Width;
    2: Height, Width;
    3: Depth, Height, Width;
}

/// How a convolution divides its channels: [`Ungrouped`], or into [`Groups`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say how channels are grouped",
    note = "use `Ungrouped` or `Groups<N>`"
)]
pub trait Grouping:
    SealedGrouping + Copy + Debug + Default + Send + Sync + HostValue + 'static
{
    /// How many groups there are.
    const COUNT: usize;
    /// One group's share of the channels `C`.
    type Share<C: Dim>: Dim;

    /// That share as a value. Fails unless the groups divide the channels.
    #[track_caller]
    fn share<C: Dim>(channels: C) -> Result<Self::Share<C>> {
        let (channels, groups) = (channels.size(), Self::COUNT);
        if groups == 0 || !channels.is_multiple_of(groups) {
            let message = format!("{channels} channels do not make {groups} equal groups");
            return Err(Blame::caller("groups").error(ErrorKind::SizeMismatch, message));
        }
        Ok(SealedAxis::from_size(channels / groups))
    }
}

pub trait SealedGrouping {}

/// Every output channel reads every input channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ungrouped;

/// `N` independent convolutions, each on its share of the channels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Groups<const N: usize>;

impl SealedGrouping for Ungrouped {}
impl<const N: usize> SealedGrouping for Groups<N> {}

impl Grouping for Ungrouped {
    const COUNT: usize = 1;
    type Share<C: Dim> = C;
}

impl<const N: usize> Grouping for Groups<N> {
    const COUNT: usize = N;
    type Share<C: Dim> = Per<C, Const<N>>;
}

crate::host_values!([] Ungrouped);
crate::host_values!([const N: usize] Groups<N>);
