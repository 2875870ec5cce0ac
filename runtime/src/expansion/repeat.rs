//! Which values from ordinary code a recomputed function is given again in its second run.

use std::marker::PhantomData;

use half::{bf16, f16};

use super::Marker;
use super::probe::{First, Last, unknown};
use crate::autodiff::{Accessor, Context, Plain};
use crate::{Rng, Tensor};

/// A value that can be kept from one run for the next.
///
/// A probe asks for this only of a type that has it, or that rustc has yet to infer.
#[diagnostic::on_unimplemented(
    message = "the type that this call returns is inferred too late for `#[differentiable]`",
    label = "this turns out to give `{Self}`",
    note = "name the type in a turbofish, or bind the call with `let value: Type = ..`"
)]
pub trait Repeatable {
    /// Notes the value in a first run, and puts that in its place in the second.
    fn repeat(&mut self, context: Context<'_>);
}

macro_rules! plain {
    ($($plain:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Repeatable for $plain {
            #[track_caller]
            fn repeat(&mut self, context: Context<'_>) {
                context.repeat(self);
            }
        }
    )*};
}

plain!(Rng bool f16 bf16 f32 f64 u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

#[diagnostic::do_not_recommend]
impl<S, E, D> Repeatable for Tensor<S, E, D> {
    #[track_caller]
    fn repeat(&mut self, context: Context<'_>) {
        context.repeat_tensor(&mut self.value);
    }
}

// Not `Option`: rustc may have yet to infer the type in one, as after `pop`, and a probe would then
// hold that type to this trait.
#[diagnostic::do_not_recommend]
impl<T: Repeatable> Repeatable for crate::Result<T> {
    #[track_caller]
    fn repeat(&mut self, context: Context<'_>) {
        if let Ok(value) = self {
            value.repeat(context);
        }
    }
}

/// An `R` that a callee of kind `K` gave.
pub struct Source<K, R>(PhantomData<(K, R)>);

/// A probe for where `value` came from.
pub fn source<K, R>(_: Marker<K>, _value: &R) -> First<Source<K, R>> {
    unknown()
}

/// A kind of callee that runs as it was written, and so may read anything.
pub trait Unseen {}

impl Unseen for Plain {}
impl Unseen for Accessor {}

impl<K: Unseen, R: Repeatable> First<Source<K, R>> {
    #[track_caller]
    pub fn repeat(&self, value: &mut R, context: Context<'_>) {
        value.repeat(context);
    }
}

impl<K, R> Last<Source<K, R>> {
    pub fn repeat(&self, _: &mut R, _: Context<'_>) {}
}
