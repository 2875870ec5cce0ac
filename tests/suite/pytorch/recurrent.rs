//! LSTM and GRU layers, with and without biases and a given state.

use tapeless::prelude::*;
use tapeless::{Gru, Lstm, Result};

use super::Recording;
use crate::support::{Outcome, Precision, assert_close, on_each_device, values};
use crate::trials::Layout::{self, Contiguous, Reversed};

const RECORDING: Recording = Recording(include_str!("recurrent.txt"));

on_each_device!(
    values_and_gradients,
    empty_sequences_and_batches,
    a_batch_past_65535
);

type Steps<const WIDTH: usize, E, D> = Tensor<shape![Dyn, Dyn, { WIDTH }], E, D>;

#[differentiable(wrt(x, states, layer))]
fn lstm<E: Float, D: Device>(
    x: &Steps<3, E, D>,
    states: &Steps<5, E, D>,
    layer: &Lstm<3, 5, E, D>,
) -> Steps<5, E, D> {
    let states = states.unbind::<0>();
    let (outputs, (h, c)) = match layer.bias_ih_l0.is_some() {
        true => layer.forward_from(x, &states[0], &states[1]),
        false => layer.forward(x),
    };
    outputs.concat::<0, Dyn, _>([h, c].stack::<0, Dyn>())
}

#[differentiable(wrt(x, states, layer))]
fn gru<E: Float, D: Device>(
    x: &Steps<3, E, D>,
    states: &Steps<5, E, D>,
    layer: &Gru<3, 5, E, D>,
) -> Steps<5, E, D> {
    let (outputs, h) = match layer.bias_ih_l0.is_some() {
        true => layer.forward_from(x, states.unbind::<0>().remove(0)),
        false => layer.forward(x),
    };
    outputs.concat::<0, Dyn, _>(h.unsqueeze::<0>())
}

fn steps<const WIDTH: usize, E: Precision, D: Device>(
    name: &str,
    part: &str,
    layout: Layout,
    device: D,
) -> Result<Steps<WIDTH, E, D>> {
    let elements = RECORDING.numbers(&format!("{name}.{part}"));
    let shape = (Dyn(elements.len() / WIDTH / 2), Dyn(2), Const);
    layout.floats(&elements, shape, device)
}

/// Checks the layer `$layer` through `$function`. The two have the same fields, but no trait.
macro_rules! check {
    ($layer:ident, $function:ident, $device:ident) => {
        for (suffix, layout) in [("", Reversed), ("_plain", Contiguous)] {
            let name = &format!("{}{suffix}", stringify!($function));
            let mut layer = $layer::<3, 5, E, D>::new(&mut Rng::new(0), $device)?;
            if !suffix.is_empty() {
                (layer.bias_ih_l0, layer.bias_hh_l0) = (None, None);
            }
            load(&mut layer.weight_ih_l0, name, "weight_ih_l0")?;
            load(&mut layer.weight_hh_l0, name, "weight_hh_l0")?;
            if let (Some(input), Some(hidden)) = (&mut layer.bias_ih_l0, &mut layer.bias_hh_l0) {
                load(input, name, "bias_ih_l0")?;
                load(hidden, name, "bias_hh_l0")?;
            }
            let (x, states) = (
                steps(name, "x", layout, $device)?,
                steps(name, "states", layout, $device)?,
            );
            let upstream = steps(name, "upstream", layout, $device)?;
            let (result, (dx, dstates, gradients)) =
                $function::vjp(&x, &states, &layer, &upstream)?;
            let mut found = vec![values(&result), values(&dx), values(&dstates)];
            found.push(values(&gradients.get(&layer.weight_ih_l0)?.unwrap()));
            found.push(values(&gradients.get(&layer.weight_hh_l0)?.unwrap()));
            let biases = layer.bias_ih_l0.iter().chain(&layer.bias_hh_l0);
            for bias in biases {
                found.push(values(&gradients.get(bias)?.unwrap()));
            }
            // Four steps of about eight ops each.
            RECORDING.assert_accurate::<E>(name, &found, 32.0);
        }
    };
}

fn load<S: Shape, E: Precision, D: Device>(
    parameter: &mut Param<S, E, D>,
    name: &str,
    field: &str,
) -> Outcome {
    let name = format!("{name}.{field}");
    parameter.set(RECORDING.tensor(&name, parameter.shape(), parameter.device())?)
}

fn values_and_gradients<D: Device>(device: D) -> Outcome {
    fn both<E: Precision, D: Device>(device: D) -> Outcome {
        check!(Lstm, lstm, device);
        check!(Gru, gru, device);
        Ok(())
    }
    both::<f32, D>(device)?;
    both::<f16, D>(device)?;
    both::<bf16, D>(device)
}

fn empty_sequences_and_batches<D: Device>(device: D) -> Outcome {
    let mut rng = Rng::new(0);
    let (long, gated) = (Lstm::new(&mut rng, device)?, Gru::new(&mut rng, device)?);
    for (steps, batch) in [(0, 2), (3, 0)] {
        let x = Tensor::<_, f32, _>::ones((Dyn(steps), Dyn(batch), Const), device)?;
        let states = Tensor::normal((Dyn(2), Dyn(batch), Const), &mut rng, device)?;
        let upstream = Tensor::normal((Dyn(steps + 2), Dyn(batch), Const), &mut rng, device)?;
        let (result, (_, gradient, _)) = lstm::vjp(&x, &states, &long, &upstream)?;
        assert_eq!(
            (values(&result), values(&gradient)),
            (values(&states), values(&upstream))
        );
        assert_eq!(gru(&x, &states, &gated).sizes(), [steps + 1, batch, 5]);
    }
    Ok(())
}

/// Samples are independent, so the last of a long batch gives what it does alone.
fn a_batch_past_65535<D: Device>(device: D) -> Outcome {
    const LONG: usize = 65_537;
    let mut rng = Rng::new(0);
    let long = Lstm::<1, 1, f32, D>::new(&mut rng, device)?;
    let gated = Gru::<1, 1, f32, D>::new(&mut rng, device)?;
    let x = Tensor::normal((Dyn(1), Dyn(LONG), Const), &mut rng, device)?;
    let [among_all, alone] = [x.clone(), x.narrow::<1, _>(LONG - 1, Dyn(1))]
        .map(|x| [long.forward(&x).0, gated.forward(&x).0].map(|y| values(&y)[x.sizes()[1] - 1]));
    assert_close(&among_all, &alone, 1e-6, "the last sample");
    Ok(())
}
