//! What people bring from other libraries. None of this can be called: it is here to word the error.

use std::iter::Sum;
use std::ops::{AddAssign, Index, SubAssign};

use crate::Tensor;

#[diagnostic::on_unimplemented(
    message = "a tensor has no `backward`, since nothing records how it was computed",
    label = "there is no tape to walk back",
    note = "compute the loss in a function `f` marked `#[differentiable(wrt(model))]`, and call `f::value_and_grad(..)`"
)]
pub trait HasTape {}

#[doc(hidden)]
impl<S, E, D> Tensor<S, E, D>
where
    Self: HasTape,
{
    pub fn backward(&self) {}
}

#[diagnostic::on_unimplemented(
    message = "a tensor has no `view`",
    label = "use `reshape` or `reshape_as`",
    note = "write `reshape_as::<shape![6, 4]>()`; it shares memory wherever a view could"
)]
pub trait ViewSizes {
    type Checked;
}

#[doc(hidden)]
impl<S, E, D> Tensor<S, E, D> {
    pub fn view<Sizes: ViewSizes>(&self, _: Sizes) -> Sizes::Checked {
        unreachable!("no type has the trait")
    }
}

#[diagnostic::on_unimplemented(
    message = "a tensor cannot be indexed with `[..]`",
    label = "each part of a tensor is taken by an op",
    note = "`x[i]` is `x.narrow::<0, _>(i, One).squeeze::<0>()`, and `x[2..5]` is `x.narrow::<0, _>(2, Const::<3>)`",
    note = "`unbind::<0>()` gives every row, and `index_select` and `masked_select` pick by a tensor"
)]
pub trait Subscript {
    type Checked;
}

#[doc(hidden)]
impl<S, E, D, Position: Subscript> Index<Position> for Tensor<S, E, D> {
    type Output = Position::Checked;

    fn index(&self, _: Position) -> &Self::Output {
        unreachable!("no type has the trait")
    }
}

#[diagnostic::on_unimplemented(
    message = "cannot accumulate a tensor in a host number",
    label = "the left side is a number, and the right side a tensor",
    note = "start the total as a tensor, as in `let mut total = Tensor::zeros((), device)?`",
    note = "to total values for a log, add `.detach().item()?`"
)]
pub trait FitsInANumber {}

macro_rules! accumulations {
    ($($trait:ident $method:ident: $tensor:ty;)*) => {$(
        #[doc(hidden)]
        impl<S, E: FitsInANumber, D> $trait<$tensor> for f64 {
            fn $method(&mut self, _: $tensor) {}
        }
    )*};
}

accumulations! {
    AddAssign add_assign: Tensor<S, E, D>;
    AddAssign add_assign: &Tensor<S, E, D>;
    SubAssign sub_assign: Tensor<S, E, D>;
    SubAssign sub_assign: &Tensor<S, E, D>;
}

#[diagnostic::on_unimplemented(
    message = "an iterator of tensors has no `sum`, since an empty one would have no sizes or device",
    label = "this sums tensors",
    note = "for a `Vec` or an array of them, write `terms.stack::<0, Dyn>().sum_axis::<0>()`; or add them up in a `for` loop"
)]
pub trait HasEmptySum {}

#[doc(hidden)]
impl<S, E: HasEmptySum, D, Term> Sum<Term> for Tensor<S, E, D> {
    fn sum<I>(_: I) -> Self {
        unreachable!("no type has the trait")
    }
}
