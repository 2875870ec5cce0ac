//! A tensor method for each entry of the rule table.
//!
//! These run outside `#[differentiable]`, as a group of one op. Inside it they only serve to check
//! types, and the macro fuses the same entries.

use tapeless_kernels::elementwise::Real;
use tapeless_kernels::with_elementwise_rules;

use super::fused::{self, Entry};
use super::group::{Forward, NodeKinds, Nodes, Program};
use crate::autodiff::{Builtin, Call};
use crate::expansion::{IsTensor, No, Node};
use crate::shape::{Broadcast, BroadcastWith, Shape};
use crate::tensor::RawOperand;
use crate::{Comparable, Device, Dtype, Float, Operand, SameDtype, Tensor};

/// One entry of the table.
pub(super) trait Rule: Forward {
    const NAME: &'static str;
}

/// The kinds of a rule's operands, from their classes.
macro_rules! given {
    () => { () };
    ($first:ty $(, $rest:ty)*) => { (Node<No, $first>, given!($($rest),*)) };
}
pub(super) use given;

#[track_caller]
pub(super) fn run<R: Rule, Kinds: NodeKinds, S, E: Dtype, D>(
    operands: &[RawOperand<'_>],
) -> Tensor<S, E, D> {
    let program = &const { Program::forward_only::<R, Kinds, E>() };
    Tensor::or_panic(run_program(program, R::NAME, operands, Call::plain()))
}

fn run_program(
    program: &'static Program,
    op: &'static str,
    operands: &[RawOperand<'_>],
    call: Call<'_, Builtin>,
) -> crate::Result<crate::autodiff::Value> {
    let mut entries = [const { Entry::Absent }; 4];
    let entries = &mut entries[..=operands.len()];
    let numbered = operands.iter().copied().enumerate();
    let first = fused::enter(entries, operands.len(), numbered, call.blame(op))?;
    fused::launch(program, entries, &call.executor(op, first), call)
}

/// The method for one entry. Operators are in `operators.rs`.
macro_rules! method {
    ($(#[$doc:meta])* operator $($entry:tt)*) => {};
    ($(#[$doc:meta])* function $name:ident($x:ident)) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self) -> Self
        where
            E: Float,
        {
            run::<rules::$name, given!(IsTensor<E>), _, _, _>(&[self.as_raw_operand()])
        }
    };
    ($(#[$doc:meta])* function $name:ident($x:ident, $other:ident)) => {
        method!($(#[$doc])* @binary $name($other) -> E where Float);
    };
    ($(#[$doc:meta])* comparison $name:ident($x:ident, $other:ident)) => {
        method!($(#[$doc])* @binary $name($other) -> bool where Comparable);
    };
    ($(#[$doc:meta])* function $name:ident($x:ident, $first:ident, $second:ident)) => {
        method!($(#[$doc])* @ternary $name[]($first, $second) -> E where E: Float);
    };
    ($(#[$doc:meta])* choice $name:ident($mask:ident, $first:ident, $second:ident)) => {
        method!($(#[$doc])* @ternary $name[F: Float,]($first, $second) -> F where (): SameDtype<bool, E>);
    };
    ($(#[$doc:meta])* @binary $name:ident($other:ident) -> $result:ty where $bound:ident) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name<A: Operand<E, D>>(&self, $other: A) -> Tensor<Broadcast<S, A::Shape>, $result, D>
        where
            E: $bound,
            S: BroadcastWith<A::Shape>,
        {
            let operands = [self.as_raw_operand(), $other.raw_operand()];
            run::<rules::$name, given!(IsTensor<E>, A::Class), _, _, _>(&operands)
        }
    };
    (
        $(#[$doc:meta])* @ternary $name:ident[$($generics:tt)*]($first:ident, $second:ident)
        -> $result:ty where $($bound:tt)*
    ) => {
        $(#[$doc])*
        #[track_caller]
        #[allow(clippy::type_complexity)]
        pub fn $name<$($generics)* A: Operand<$result, D>, B: Operand<$result, D>>(
            &self,
            $first: A,
            $second: B,
        ) -> Tensor<Broadcast<Broadcast<S, A::Shape>, B::Shape>, $result, D>
        where
            $($bound)*,
            S: BroadcastWith<A::Shape>,
            Broadcast<S, A::Shape>: BroadcastWith<B::Shape>,
        {
            let operands = [self.as_raw_operand(), $first.raw_operand(), $second.raw_operand()];
            run::<rules::$name, given!(IsTensor<E>, A::Class, B::Class), _, _, _>(&operands)
        }
    };
}

macro_rules! ops {
    ({} $(
        $(#[$doc:meta])* $class:ident $name:ident($($operand:ident),*) = $value:expr, $gradients:tt;
    )*) => {
        #[allow(non_camel_case_types)]
        pub(super) mod rules {
            $(pub(in crate::ops) struct $name;)*
        }

        $(
            impl Rule for rules::$name {
                const NAME: &'static str = stringify!($name);
            }

            impl Forward for rules::$name {
                #[inline(always)]
                #[allow(clippy::approx_constant)]
                fn forward<N: Nodes>(at: &N) -> Real<N::Lane> {
                    let mut given = 0;
                    $(
                        given += 1;
                        let $operand = at.given(given - 1);
                    )*
                    $value
                }
            }
        )*

        /// Elementwise ops. An operand may be a number or a tensor, and shapes broadcast as
        /// [`BroadcastWith`] says.
        ///
        /// ```
        /// # use tapeless::prelude::*;
        /// let x = Tensor::new([-2.0_f32, 1.0, 3.0], Cpu)?;
        /// assert_eq!((2.0 * &x + 1.0).clamp(0.0, 5.0).to_vec()?, [0.0, 3.0, 5.0]);
        /// assert_eq!((x.gt(0.0) & x.lt(2.0)).select(&x, 0.0).to_vec()?, [0.0, 1.0, 0.0]);
        /// # Ok::<(), tapeless::Error>(())
        /// ```
        impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
            $(method!($(#[$doc])* $class $name($($operand),*));)*
        }
    };
}

with_elementwise_rules!([ops] {});
