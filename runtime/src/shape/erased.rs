//! A shape with its types erased, as ops see it. No program can name anything here.

use tapeless_kernels::{AxisSet, Sizes};

/// What an axis type says about itself, as a value.
#[derive(Clone, Copy, Debug)]
pub struct AxisInfo {
    pub(crate) name: &'static str,
    pub(crate) size: Option<usize>,
    pub(crate) stretches: bool,
}

/// What ops need to know of a shape. Being unnameable, it also seals [`Shape`](super::Shape).
pub trait SealedShape: Sized {
    /// What each axis type says of itself.
    const AXES: &'static [AxisInfo];

    /// The axes that may be repeated to fit another operand.
    const STRETCHY: AxisSet = {
        let (mut set, mut axis) = (AxisSet::NONE, 0);
        while axis < Self::AXES.len() {
            if Self::AXES[axis].stretches {
                set = set.with(axis);
            }
            axis += 1;
        }
        set
    };

    /// The size of each axis.
    fn to_sizes(self) -> Sizes;

    /// The shape of a tensor that has this type and these sizes.
    fn from_sizes(sizes: &[usize]) -> Self;
}
