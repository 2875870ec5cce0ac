//! Shapes known only by their last axis, for layers that accept any leading axes.
//!
//! A shape is split into its leading axes and its last. The bounds state that putting the two back
//! together gives the shape again, so generic code needs no where-clause to return to it.

use super::broadcast::Meets;
use super::{Axis, BroadcastWith, Dim, HasAxis, Shape};

/// A shape whose last axis is `C`, after any others.
///
/// ```
/// use tapeless::prelude::*;
///
/// fn project<S: EndsIn<Const<4>>>(
///     layer: &Linear<4, 2, f32, Cpu>,
///     x: &Tensor<S, f32, Cpu>,
/// ) -> Tensor<With<S, Const<2>>, f32, Cpu> {
///     layer.forward(x)
/// }
///
/// let layer = Linear::new(&mut Rng::new(0), Cpu)?;
/// let x = Tensor::ones((Dyn(5), Dyn(3), Const::<4>), Cpu)?;
/// assert_eq!(project(&layer, &x).sizes(), [5, 3, 2]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "wrong shape: expected the last axis to be `{C}`, found `{Self}`",
    label = "this needs a shape that ends in `{C}`",
    note = "a layer's input size is the size of the last axis that it is given; a generic shape `S` needs the bound `S: EndsIn<{C}>`"
)]
pub trait EndsIn<C: Dim>:
    Shape
    + SplitsLast<Leading: Prefix<Then<C> = Self>>
    + HasAxis<-1, Axis = C, Removed = Leading<Self>>
    + BroadcastWith<(C,), Output = Self>
    + Meets<(C,), Met = Self>
{
}

/// `S` without its last axis.
pub type Leading<S> = <S as SplitsLast>::Leading;

/// `S` with `C` in place of its last axis.
pub type With<S, C> = <Leading<S> as Prefix>::Then<C>;

/// Every shape has this, so that a missing [`EndsIn`] bound is not reported again for [`With`].
pub trait SplitsLast {
    type Leading: Prefix;
}

impl SplitsLast for () {
    type Leading = ();
}

pub trait Prefix: Shape {
    type Then<C: Dim>: EndsIn<C> + SplitsLast<Leading = Self>;
}

macro_rules! prefixes {
    ($(($($leading:ident)*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($leading: Axis,)* Last: Dim> EndsIn<Last> for ($($leading,)* Last,) {}

        #[diagnostic::do_not_recommend]
        impl<$($leading: Axis,)* Last: Axis> SplitsLast for ($($leading,)* Last,) {
            type Leading = ($($leading,)*);
        }

        impl<$($leading: Axis),*> Prefix for ($($leading,)*) {
            type Then<Last: Dim> = ($($leading,)* Last,);
        }
    )*};
}

prefixes!(() (A) (A B) (A B C) (A B C D) (A B C D E));
