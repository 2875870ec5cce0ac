//! The gated recurrent unit.

use super::{Sequence, State, initial, layer, stacked, zero_state};
use crate::Result;
use crate::prelude::*;

layer! {
    /// One GRU layer, in one direction. Names, layouts and initial values are PyTorch's.
    ///
    /// ```
    /// use tapeless::prelude::*;
    ///
    /// let layer = Gru::<3, 8, f32, Cpu>::new(&mut Rng::new(0), Cpu)?;
    /// let x = Tensor::ones((Dyn(20), Const::<2>, Const), Cpu)?;
    /// let (outputs, h) = layer.forward(&x);
    /// assert_eq!((outputs.sizes(), h.sizes()), (&[20, 2, 8][..], &[2, 8][..]));
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    Gru GruOf, whose gates are "reset, update and new"
}

const GATES: usize = 3;

/// The hidden state after each step, and the last of them.
type Outputs<T, B, H, E, D> = (Sequence<T, B, H, E, D>, State<B, H, E, D>);

#[differentiable]
impl<In: Dim, H: Dim, E: Float, D: Device> GruOf<In, H, E, D> {
    /// Runs over `[steps, batch, In]` from a state of zeros. Returns the hidden state after each
    /// step, and the last of them.
    #[track_caller]
    pub fn forward<T: Dim, B: Dim>(&self, x: &Sequence<T, B, In, E, D>) -> Outputs<T, B, H, E, D> {
        self.forward_from(x, zero_state(x, self.weight_hh_l0.dim::<1>()))
    }

    /// As [`forward`](Self::forward), from the hidden state `h`.
    #[track_caller]
    pub fn forward_from<T: Dim, B: Dim>(
        &self,
        x: &Sequence<T, B, In, E, D>,
        h: &State<B, H, E, D>,
    ) -> Outputs<T, B, H, E, D> {
        let by_gate = (h.dim::<0>(), Const::<GATES>, h.dim::<1>());
        // The inputs of all steps go through one product.
        let inputs = x.linear(&self.weight_ih_l0, self.bias_ih_l0.as_deref());
        let (mut h, mut outputs) = (h.clone(), Vec::new());
        for input in inputs.unbind::<0>() {
            let input = input.reshape(by_gate).unbind::<1>();
            let recalled = h.linear(&self.weight_hh_l0, self.bias_hh_l0.as_deref());
            let recalled = recalled.reshape(by_gate).unbind::<1>();
            let reset = (&input[0] + &recalled[0]).sigmoid();
            let update = (&input[1] + &recalled[1]).sigmoid();
            let new = (&input[2] + reset * &recalled[2]).tanh();
            h = new + update * (h - new);
            outputs.push(h.clone());
        }
        (stacked(&outputs, x.dim::<0>(), &h), h)
    }
}
