//! The long short-term memory layer.

use super::{Sequence, State, initial, layer, stacked, zero_state};
use crate::Result;
use crate::prelude::*;

layer! {
    /// One LSTM layer, in one direction. Names, layouts and initial values are PyTorch's.
    ///
    /// ```
    /// use tapeless::prelude::*;
    ///
    /// let layer = Lstm::<3, 8, f32, Cpu>::new(&mut Rng::new(0), Cpu)?;
    /// let x = Tensor::ones((Dyn(20), Const::<2>, Const), Cpu)?;
    /// let (outputs, (h, _c)) = layer.forward(&x);
    /// assert_eq!((outputs.sizes(), h.sizes()), (&[20, 2, 8][..], &[2, 8][..]));
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    Lstm LstmOf, whose gates are "input, forget, cell and output"
}

const GATES: usize = 4;

/// The hidden state and the cell state.
type States<B, H, E, D> = (State<B, H, E, D>, State<B, H, E, D>);

/// The hidden state after each step, and the last states.
type Outputs<T, B, H, E, D> = (Sequence<T, B, H, E, D>, States<B, H, E, D>);

#[differentiable]
impl<In: Dim, H: Dim, E: Float, D: Device> LstmOf<In, H, E, D> {
    /// Runs over `[steps, batch, In]` from a state of zeros. Returns the hidden state after each
    /// step, and the last hidden and cell states.
    #[track_caller]
    pub fn forward<T: Dim, B: Dim>(&self, x: &Sequence<T, B, In, E, D>) -> Outputs<T, B, H, E, D> {
        let zeros = zero_state(x, self.weight_hh_l0.dim::<1>());
        self.forward_from(x, &zeros, &zeros)
    }

    /// As [`forward`](Self::forward), from the hidden state `h` and the cell state `c`.
    #[track_caller]
    pub fn forward_from<T: Dim, B: Dim>(
        &self,
        x: &Sequence<T, B, In, E, D>,
        h: &State<B, H, E, D>,
        c: &State<B, H, E, D>,
    ) -> Outputs<T, B, H, E, D> {
        let by_gate = (h.dim::<0>(), Const::<GATES>, h.dim::<1>());
        // The inputs of all steps go through one product.
        let inputs = x.linear(&self.weight_ih_l0, self.bias_ih_l0.as_deref());
        let (mut h, mut c, mut outputs) = (h.clone(), c.clone(), Vec::new());
        for input in inputs.unbind::<0>() {
            let gates = input + h.linear(&self.weight_hh_l0, self.bias_hh_l0.as_deref());
            let gates = gates.reshape(by_gate).unbind::<1>();
            c = gates[1].sigmoid() * c + gates[0].sigmoid() * gates[2].tanh();
            h = gates[3].sigmoid() * c.tanh();
            outputs.push(h.clone());
        }
        (stacked(&outputs, x.dim::<0>(), &h), (h, c))
    }
}
