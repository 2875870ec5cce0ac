//! Recurrent layers.

mod gru;
mod lstm;

pub use gru::{Gru, GruOf};
pub use lstm::{Lstm, LstmOf};

use crate::Result;
use crate::prelude::*;

/// Steps, then the batch, then features.
type Sequence<T, B, C, E, D> = Tensor<shape![T, B, C], E, D>;

/// What a layer carries from one step to the next.
type State<B, H, E, D> = Tensor<shape![B, H], E, D>;

/// The short form of a layer, its fields and its constructors. Its module defines `GATES`.
macro_rules! layer {
    ($(#[$doc:meta])* $short:ident $name:ident, whose gates are $gates:literal) => {
        #[doc = concat!("[`", stringify!($name), "`] with sizes that are known at compile time.")]
        pub type $short<const IN: usize, const HIDDEN: usize, E, D> = $name<Const<IN>, Const<HIDDEN>, E, D>;

        $(#[$doc])*
        #[derive(Module)]
        pub struct $name<In: Dim, H: Dim, E: Float, D: Device> {
            #[doc = concat!("Applied to the input. It has `H` rows for each gate: ", $gates, ".")]
            pub weight_ih_l0: Param<(Dyn, In), E, D>,
            /// Applied to the hidden state, with the same rows.
            pub weight_hh_l0: Param<(Dyn, H), E, D>,
            /// Added to the product with the input. Set both biases to `None` for a layer without any.
            pub bias_ih_l0: Option<Param<(Dyn,), E, D>>,
            /// Added to the product with the hidden state.
            pub bias_hh_l0: Option<Param<(Dyn,), E, D>>,
        }

        impl<const IN: usize, const HIDDEN: usize, E: Float, D: Device> $short<IN, HIDDEN, E, D> {
            /// A layer with random weights and biases, uniform within `±1 / sqrt(HIDDEN)`.
            #[track_caller]
            pub fn new(rng: &mut Rng, device: D) -> Result<Self> {
                Self::with_dims(Const, Const, rng, device)
            }
        }

        impl<In: Dim, H: Dim, E: Float, D: Device> $name<In, H, E, D> {
            /// As [`new`](Self::new), with the sizes given as values.
            #[track_caller]
            pub fn with_dims(inputs: In, hidden: H, rng: &mut Rng, device: D) -> Result<Self> {
                let rows = Dyn(hidden.size().saturating_mul(GATES));
                Ok(Self {
                    weight_ih_l0: initial((rows, inputs), hidden, rng, device)?,
                    weight_hh_l0: initial((rows, hidden), hidden, rng, device)?,
                    bias_ih_l0: Some(initial((rows,), hidden, rng, device)?),
                    bias_hh_l0: Some(initial((rows,), hidden, rng, device)?),
                })
            }
        }
    };
}
use layer;

/// A parameter as PyTorch draws those of its recurrent layers.
#[track_caller]
fn initial<S: Shape, E: Float, D: Device>(
    shape: S,
    hidden: impl Dim,
    rng: &mut Rng,
    device: D,
) -> Result<Param<S, E, D>> {
    let limit = (hidden.size().max(1) as f64).sqrt().recip();
    Ok(Param::new(Tensor::uniform(
        shape,
        -limit..limit,
        rng,
        device,
    )?))
}

/// The state that a sequence starts from unless it is given one.
#[differentiable]
#[track_caller]
fn zero_state<T: Dim, B: Dim, In: Dim, H: Dim, E: Float, D: Device>(
    x: &Sequence<T, B, In, E, D>,
    hidden: H,
) -> State<B, H, E, D> {
    // A sum of no terms fails as an op does, where a constructor would return a `Result`.
    let nothing = x
        .detach()
        .narrow::<0, _>(0, Dyn(0))
        .narrow::<2, _>(0, Dyn(0));
    let zeros = nothing.sum_axis::<0>().sum_keep::<1>();
    zeros.broadcast_to((x.dim::<1>(), hidden))
}

/// The hidden state after each step as one tensor. `last` gives the sizes if there was no step.
#[differentiable]
#[track_caller]
fn stacked<T: Dim, B: Dim, H: Dim, E: Float, D: Device>(
    states: &Vec<State<B, H, E, D>>,
    steps: T,
    last: &State<B, H, E, D>,
) -> Sequence<T, B, H, E, D> {
    if states.is_empty() {
        return last.broadcast_to((steps, last.dim::<0>(), last.dim::<1>()));
    }
    states.stack::<0, T>()
}
