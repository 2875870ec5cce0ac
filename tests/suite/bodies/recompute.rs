//! Functions that run again in the backward pass.

use tapeless::Result;
use tapeless::prelude::*;

use super::{Scalar, Vector, assert_like, vector};
use crate::support::{Outcome, alone, assert_values, on_each_device, values};

/// Dropout with a stream of its own, and a statistic that each call updates.
#[derive(Module)]
struct Noisy<D: Device> {
    gain: Param<shape![Dyn], f64, D>,
    total: Buffer<shape![], f64, D>,
}

#[differentiable]
impl<D: Device> Noisy<D> {
    fn forward(&self, x: &Vector<D>, rng: &mut Rng) -> Result<Vector<D>> {
        let kept = Vector::<D>::uniform(x.shape(), 0.0..1.0, rng, x.device())?.gt(0.5);
        let h = kept.select(x * self.gain, 0.0) + self.total.get();
        self.total.set(no_grad!(self.total.get() + 1.0))?;
        Ok(h.sin() * self.total.get())
    }

    #[differentiable(recompute)]
    fn recomputed(&self, x: &Vector<D>, rng: &mut Rng) -> Result<Vector<D>> {
        self.forward(x, rng)
    }
}

fn the_same_dropout_is_replayed_and_statistics_update_once<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(layer, x))]
    fn loss<D: Device>(
        layer: &Noisy<D>,
        x: &Vector<D>,
        rng: &mut Rng,
        again: bool,
    ) -> Result<Scalar<D>> {
        let mut h = x;
        for _ in 0..3 {
            h += match again {
                true => layer.recomputed(h, rng)?,
                false => layer.forward(h, rng)?,
            };
        }
        Ok(h.square().sum())
    }

    let outcome = |again| -> Result<_> {
        let mut rng = Rng::new(5);
        let mut random = || Vector::normal((Dyn(16),), &mut rng, device);
        let (gain, x) = (Param::new(random()?), random()?);
        let total = Buffer::new(Tensor::zeros((), device)?);
        let layer = Noisy { gain, total };
        let (value, (of_layer, of_x)) = loss::value_and_grad(&layer, &x, &mut rng, again)?;
        assert_values(&layer.total.get(), &[3.0]);
        let of_gain = of_layer.get(&layer.gain)?.expect("it is used");
        Ok((values(&value), values(&of_gain), values(&of_x), rng.state()))
    };
    assert_eq!(outcome(true)?, outcome(false)?);
    Ok(())
}

fn nested_calls_and_stored_results_keep_their_gradients<D: Device>(device: D) -> Outcome {
    #[differentiable(recompute)]
    fn inner<D: Device>(x: Vector<D>, mask: Option<&Vector<D>>, out: &mut Vec<Vector<D>>) {
        out.push(x.sin() * mask.unwrap_or(&x));
    }

    #[differentiable(wrt(x), recompute)]
    fn outer<D: Device>(x: &Vector<D>) -> Vector<D> {
        let mut out = Vec::new();
        inner(x.exp(), Some(x), &mut out);
        inner(x, None, &mut out);
        out[0] * out[1]
    }

    assert_like(|x| x.exp().sin() * x * x.sin() * x, outer::vjp, device)
}

on_each_device!(
    the_same_dropout_is_replayed_and_statistics_update_once,
    nested_calls_and_stored_results_keep_their_gradients,
);

#[differentiable]
fn ten_sines(x: &Vector<Cpu>) -> Vector<Cpu> {
    let mut h = x;
    for _ in 0..10 {
        h = h.sin();
    }
    h
}

#[test]
fn only_the_inputs_are_kept() -> Outcome {
    #[differentiable(recompute)]
    fn recomputed(x: &Vector<Cpu>) -> Vector<Cpu> {
        ten_sines(x)
    }

    #[differentiable(wrt(x))]
    fn loss(x: &Vector<Cpu>, again: bool) -> Scalar<Cpu> {
        let mut h = x;
        for _ in 0..10 {
            h = if again { recomputed(h) } else { ten_sines(h) };
        }
        h.sum()
    }

    alone(|| {
        let x = vector(&[0.5; 1024], Cpu);
        let tensors_at_peak = |again| -> Result<usize> {
            Cpu.reset_peak_memory();
            let _ = loss::value_and_grad(&x, again)?;
            Ok(Cpu.memory().peak_bytes / (1024 * 8))
        };
        let (saved, recomputed) = (tensors_at_peak(false)?, tensors_at_peak(true)?);
        assert!(saved >= 100 && recomputed <= 23, "{saved} and {recomputed}");
        Ok(())
    })
}
