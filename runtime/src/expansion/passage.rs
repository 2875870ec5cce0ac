//! Whether a gradient can get lost on its way through one call.
//!
//! A tensor knows its own slot, so code that only moves tensors loses nothing. What these rules let
//! through wrongly is caught by the guard when it runs.

use std::marker::PhantomData;

use super::class::{Classes, Moves, Trains, Unknown};
use super::host::{AsResult, FromModule};
use super::probe::{First, Last, Second, Third, unknown};
use super::{Constant, Flag, GradientFree, Marker, Moment};
use crate::autodiff::{Accessor, Builtin, Derived, Plain};

/// A call of kind `K`, with `Flow` going in and `R` coming out.
pub struct Passage<K, Flow, R>(pub(super) PhantomData<(K, Flow, R)>);

/// A probe for a call, with operands of these classes.
pub fn passage<K, Operands: Classes, R>(
    _: Marker<K>,
    _: Operands,
    _: &R,
) -> First<Passage<K, Operands::Flow, R>> {
    unknown()
}

/// The same for an elementwise step. That is a call of kind `K` unless it was `Fused`.
pub fn passage_unless<K, Fused: Flag, Operands: Classes, R>(
    _: (Marker<K>, Fused),
    _: Operands,
    _: &R,
) -> First<Passage<Fused::UnlessFused<K>, Operands::Flow, R>> {
    unknown()
}

/// Ordinary Rust may be called if no gradient can enter it, if it belongs to a container, or if no
/// gradient visibly enters and none can come out.
///
/// The guard cannot tell a thread that such a call starts from one that serves the model. So a call
/// that is given a module may give back no float either.
pub trait Harmless<Flow, R> {}

impl<Flow, R> Harmless<Flow, R> for Derived {}
impl<Check, Flow, R> Harmless<Flow, R> for Builtin<Check> {}
impl<Flow, R> Harmless<Flow, R> for Accessor {}
impl<R> Harmless<Constant, R> for Plain {}
impl<R> Harmless<Moves, R> for Plain {}
#[diagnostic::do_not_recommend]
impl<R: GradientFree<AsResult>> Harmless<Unknown, R> for Plain {}
#[diagnostic::do_not_recommend]
impl<R: GradientFree<FromModule>> Harmless<Trains, R> for Plain {}

impl<K: Harmless<Flow, R>, Flow, R> First<Passage<K, Flow, R>> {
    pub fn verdict(&self, _: impl Sized) -> Kept {
        Kept
    }
}

/// A `Copy` type owns no tensor.
impl<R: Copy> Second<Passage<Plain, Unknown, R>> {
    pub fn verdict(&self, _: impl Sized) -> Kept {
        Kept
    }
}

impl<R: Iterator> Third<Passage<Plain, Unknown, R>> {
    pub fn verdict(&self, _: impl Sized) -> Kept {
        Kept
    }
}

impl<R: Iterator<Item: GradientFree<FromModule>>> Second<Passage<Plain, Trains, R>> {
    pub fn verdict(&self, _: impl Sized) -> Kept {
        Kept
    }
}

impl<K, Flow, R> Last<Passage<K, Flow, R>> {
    pub fn verdict<When: Moment>(&self, _: When) -> When::Then<OrdinaryRust> {
        When::then(OrdinaryRust)
    }
}

/// No gradient is lost.
pub struct Kept;

/// A gradient could be lost.
pub struct OrdinaryRust;

/// One trait for each wording of the error.
macro_rules! rules {
    ($($rule:ident { $($wording:tt)* })*) => {$(
        /// Holds for a verdict that no gradient is lost.
        #[diagnostic::on_unimplemented($($wording)*)]
        pub trait $rule: Sized {
            /// Compiles only then.
            fn check(self) {}
        }

        #[diagnostic::do_not_recommend]
        impl $rule for Kept {}
    )*};
}

rules! {
    DifferentiableCall {
        message = "this calls a function that is not `#[differentiable]`, so a gradient could be lost",
        label = "not differentiable",
        note = "put `#[differentiable]` on the function, or on its impl block and its trait; a constructor needs it on the function",
        note = "if no gradient should flow through it, wrap the call in `no_grad!(..)`"
    }
    DifferentiableCallee {
        message = "this call cannot be differentiated, so a gradient could be lost",
        label = "not differentiable",
        note = "a gradient flows through `f(..)`, `x.f(..)` and `Self::f(..)`, but not through `Type::f(..)`, a function pointer, or a call that has a closure written in it",
        note = "if no gradient should flow through it, wrap the call in `no_grad!(..)`"
    }
    DifferentiableRead {
        message = "reading a tensor into host numbers would drop its gradient",
        label = "host numbers are constants",
        note = "if that is what you want, call `.detach()` on the tensor first, or wrap the expression in `no_grad!(..)`"
    }
    DifferentiableTransfer {
        message = "a gradient cannot follow a tensor to another device",
        label = "not differentiable",
        note = "move it before the differentiable function is called, or call `.detach()` on it first"
    }
    DifferentiableClosure {
        message = "a closure over tensors cannot be differentiated",
        label = "a gradient would be lost in this closure",
        note = "write a `for` loop, a `match` or an `if let`, or call a `#[differentiable]` function",
        note = "if no gradient should flow through it, wrap the expression in `no_grad!(..)`"
    }
    DifferentiableMacro {
        message = "what this macro gives could hold a tensor, whose gradient would be lost",
        label = "not differentiable",
        note = "`#[differentiable]` cannot see inside other macros; call a `#[differentiable]` function",
        note = "if no gradient should flow through it, wrap it in `no_grad!(..)`"
    }
}
