//! One call site: which kind of callee it has, and whether that call is allowed.

use std::marker::PhantomData;

use super::Argument;
use crate::Tensor;
use crate::autodiff::{Accessor, Builtin, Call, Context, Derived, Plain, Site, Value};
use crate::shape::Message;

/// Stands for one call. `K` is inferred from the first parameter of the twin that rustc finds.
pub struct Marker<K>(PhantomData<K>);

impl<K> Clone for Marker<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Marker<K> {}

impl<K> Marker<K> {
    /// A marker whose kind is yet to be inferred.
    pub const fn infer() -> Self {
        Self(PhantomData)
    }

    /// Whether to call the twin, rather than the function as it was written.
    pub fn has_twin(self) -> bool
    where
        K: Kind,
    {
        K::HAS_TWIN
    }

    /// The other arm, for a call that const evaluation checks.
    pub fn as_written<R>(self, call: impl FnOnce() -> R) -> R
    where
        K: Kind,
    {
        K::as_written(call)
    }

    /// The twin's first argument.
    #[track_caller]
    pub fn call<'a>(self, context: Context<'a>, site: &'a mut Site) -> Call<'a, K> {
        context.call(site)
    }

    /// An argument, which `pass` then hands over.
    pub fn argument<T>(self, value: T, context: Context<'_>) -> Argument<'_, K, T> {
        Argument::new(value, context)
    }

    /// What the twin returned, with the type of the call as it was written.
    pub fn result<Returned, R>(self, returned: Returned) -> R
    where
        K: Returns<Returned, R>,
    {
        K::typed(returned)
    }
}

/// A kind of callee.
pub trait Kind {
    /// Whether it has a twin to call.
    const HAS_TWIN: bool;
    /// What const evaluation finds wrong with the shapes.
    const PROBLEM: Option<Message> = None;

    /// Makes the call as it was written.
    fn as_written<R>(call: impl FnOnce() -> R) -> R {
        call()
    }
}

impl Kind for Derived {
    const HAS_TWIN: bool = true;
}

impl<Check: Verdict> Kind for Builtin<Check> {
    const HAS_TWIN: bool = true;
    const PROBLEM: Option<Message> = Check::PROBLEM;

    /// The op is then never compiled, and so `cargo build` does not report its problem again.
    fn as_written<R>(_: impl FnOnce() -> R) -> R {
        unreachable!("an op runs as its twin")
    }
}

impl Kind for Accessor {
    const HAS_TWIN: bool = false;
}

impl Kind for Plain {
    const HAS_TWIN: bool = false;
}

/// A check on shapes that needs arithmetic, and so is made by const evaluation.
pub trait Verdict {
    /// What is wrong, if anything.
    const PROBLEM: Option<Message>;

    /// Naming this stops `cargo build` if something is wrong.
    const ENFORCED: () = if let Some(problem) = &Self::PROBLEM {
        panic!("{}", problem.as_str())
    };
}

impl Verdict for () {
    const PROBLEM: Option<Message> = None;
}

pub struct Never(());

/// What a twin that is never called returns.
pub type Unreached = crate::Result<Never>;

/// Gives a twin's result its type. Most ops leave it untyped, so that a mistake in their operands
/// is reported once, by the call as it was written.
pub trait Returns<Returned, R> {
    fn typed(returned: Returned) -> R;
}

impl<R> Returns<R, R> for Derived {
    fn typed(returned: R) -> R {
        returned
    }
}

impl<Check, S, E, D> Returns<Value, Tensor<S, E, D>> for Builtin<Check> {
    fn typed(returned: Value) -> Tensor<S, E, D> {
        Tensor::from_value(returned)
    }
}

impl<Check, S, E, D> Returns<Tensor<S, E, D>, Tensor<S, E, D>> for Builtin<Check> {
    fn typed(returned: Tensor<S, E, D>) -> Tensor<S, E, D> {
        returned
    }
}

impl<Check, S, E, S2, E2, D> Returns<(Value, Value), (Tensor<S, E, D>, Tensor<S2, E2, D>)>
    for Builtin<Check>
{
    fn typed((first, second): (Value, Value)) -> (Tensor<S, E, D>, Tensor<S2, E2, D>) {
        (Tensor::from_value(first), Tensor::from_value(second))
    }
}

impl<Check, S, E, D> Returns<Vec<Value>, Vec<Tensor<S, E, D>>> for Builtin<Check> {
    fn typed(returned: Vec<Value>) -> Vec<Tensor<S, E, D>> {
        returned.into_iter().map(Tensor::from_value).collect()
    }
}

macro_rules! never_returns {
    ($($kind:ty),*) => {$(
        impl<R> Returns<Never, R> for $kind {
            fn typed(_: Never) -> R {
                unreachable!("this call runs as it was written")
            }
        }
    )*};
}

never_returns!(Accessor, Plain);

/// Declares methods that a differentiable function may call as they are, by naming their twins.
macro_rules! accessors {
    ([$($generics:tt)*] $type:ty: $($twin:ident $([$($parameters:tt)*])?)*) => {
        impl<$($generics)*> $type {$(
            #[doc(hidden)]
            pub fn $twin<$($($parameters)*)?>(
                &self,
                _: $crate::autodiff::Call<'_, $crate::autodiff::Accessor>,
            ) -> $crate::expansion::Unreached {
                unreachable!("an accessor is called as it was written")
            }
        )*}
    };
}
pub(crate) use accessors;
