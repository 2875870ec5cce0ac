//! Ops that make indices or use them.
//!
//! Each that makes some gives them a bound that they are all below, and each that uses some
//! compares that bound with the axis, on the host. So no kernel has to.

mod convert;
mod edges;
mod graphs;
mod mask;
mod picks;
mod sampling;
mod scatter;
mod select;
mod sort;

pub(crate) use edges::EdgeOrder;
pub use graphs::GraphBatch;

use crate::shape::{Axis, Shape};

/// The shape of a vector.
#[diagnostic::on_unimplemented(
    message = "wrong shape: expected one axis, found `{Self}`",
    label = "this needs a vector",
    note = "flatten it with `reshape_as::<shape![Dyn]>()`; to pick with a tensor of indices, see `gather` and `embedding`"
)]
pub trait OneAxis: Shape {
    /// That axis.
    type Only: Axis;
}

#[diagnostic::do_not_recommend]
impl<A: Axis> OneAxis for (A,) {
    type Only = A;
}

/// The axis of a vector.
type AxisOf<Vector> = <<Vector as crate::AsTensor>::Shape as OneAxis>::Only;
