//! Passes a tensor to a differentiable function, owned or borrowed as its parameter asks.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::Handover;
use crate::autodiff::{Context, Derived};
use crate::{AsTensor, Param, Tensor};

type Owned<T> = Tensor<<T as AsTensor>::Shape, <T as AsTensor>::Dtype, <T as AsTensor>::Device>;

/// A value of type `T` on its way to a callee of kind `K`.
pub struct Argument<'a, K, T> {
    unchanged: Unchanged<T>,
    context: Context<'a>,
    kind: PhantomData<K>,
}

/// What an [`Argument`] falls back to: the value as it is.
pub struct Unchanged<T>(Option<T>);

const PASSED_ONCE: &str = "an argument is passed once";

impl<'a, K, T> Argument<'a, K, T> {
    pub(super) fn new(value: T, context: Context<'a>) -> Self {
        Self {
            unchanged: Unchanged(Some(value)),
            context,
            kind: PhantomData,
        }
    }
}

impl<T: AsTensor> Argument<'_, Derived, T> {
    /// The tensor as the type that is expected here. The handover then checks that this is right.
    pub fn pass<'a, Expected: Accepts<'a, T>>(
        &'a mut self,
        _: &Handover<Expected::Tensor, Owned<T>>,
    ) -> Expected {
        Expected::accept(&mut self.unchanged.0, self.context)
    }

    /// The same for an assignment, whose value must outlive this holder.
    pub fn store<Place: Stores<T>>(&mut self, _: &Handover<Place::Tensor, Owned<T>>) -> Place {
        Place::store(self.unchanged.0.take().expect(PASSED_ONCE), self.context)
    }
}

impl<T> Unchanged<T> {
    pub fn pass(&mut self, _: &Handover<(), ()>) -> T {
        self.0.take().expect(PASSED_ONCE)
    }

    pub fn store(&mut self, handover: &Handover<(), ()>) -> T {
        self.pass(handover)
    }
}

impl<K, T> Deref for Argument<'_, K, T> {
    type Target = Unchanged<T>;

    fn deref(&self) -> &Self::Target {
        &self.unchanged
    }
}

impl<K, T> DerefMut for Argument<'_, K, T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.unchanged
    }
}

/// A type that a tensor of type `Found` can be passed as, whatever their shapes, dtypes and devices.
#[diagnostic::on_unimplemented(
    message = "expected `{Self}`, found `{Found}`",
    label = "this is a tensor",
    note = "`Ok(..)` or `Some(..)` wraps a tensor, and `.detach().item()?` reads a number from one",
    note = "if what was found is `_`, its type is inferred too late: bind it with `let value: Type = ..`"
)]
pub trait Accepts<'a, Found> {
    /// The owned tensor that this type holds.
    type Tensor;

    /// Takes or borrows the tensor in `holder`.
    fn accept(holder: &'a mut Option<Found>, context: Context<'_>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<S, E, D, Found: AsTensor> Accepts<'_, Found> for Tensor<S, E, D> {
    type Tensor = Self;

    fn accept(holder: &mut Option<Found>, context: Context<'_>) -> Self {
        Self::store(holder.take().expect(PASSED_ONCE), context)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, S: 'static, E: 'static, D: 'static, Found: AsTensor> Accepts<'a, Found>
    for &'a Tensor<S, E, D>
{
    type Tensor = Tensor<S, E, D>;

    fn accept(holder: &'a mut Option<Found>, _: Context<'_>) -> Self {
        same_type(holder.as_ref().expect(PASSED_ONCE).as_tensor())
    }
}

#[diagnostic::do_not_recommend]
impl<'a, 'found: 'a, S, E, D, S2, E2, D2> Accepts<'a, &'found Param<S2, E2, D2>>
    for &'a Param<S, E, D>
where
    Param<S, E, D>: 'static,
    Param<S2, E2, D2>: 'static,
{
    type Tensor = Tensor<S, E, D>;

    fn accept(holder: &'a mut Option<&'found Param<S2, E2, D2>>, _: Context<'_>) -> Self {
        same_type(holder.expect(PASSED_ONCE))
    }
}

#[diagnostic::do_not_recommend]
impl<S, E, D> Accepts<'_, Self> for Param<S, E, D> {
    type Tensor = Tensor<S, E, D>;

    fn accept(holder: &mut Option<Self>, _: Context<'_>) -> Self {
        holder.take().expect(PASSED_ONCE)
    }
}

/// A type of place that a tensor of type `Found` can be assigned to.
#[diagnostic::on_unimplemented(
    message = "cannot assign `{Found}` to a `{Self}`",
    label = "this is a tensor",
    note = "a variable keeps the type that it starts with; start it from an owned tensor, or use `let` again"
)]
pub trait Stores<Found> {
    /// The owned tensor that this type holds.
    type Tensor;

    /// The value to assign.
    fn store(found: Found, context: Context<'_>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<S, E, D, Found: AsTensor> Stores<Found> for Tensor<S, E, D> {
    type Tensor = Self;

    fn store(found: Found, context: Context<'_>) -> Self {
        Self::from_value(context.alias(&found.as_tensor().value))
    }
}

#[diagnostic::do_not_recommend]
impl<'a, T: AsTensor> Stores<&'a T> for &'a T {
    type Tensor = Owned<T>;

    fn store(found: &'a T, _: Context<'_>) -> Self {
        found
    }
}

fn same_type<Expected: 'static>(found: &impl Any) -> &Expected {
    let found: &dyn Any = found;
    found
        .downcast_ref()
        .expect("the handover has checked that the two types are the same")
}
