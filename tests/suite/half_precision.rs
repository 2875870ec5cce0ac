//! Half types compute and accumulate in `f32`.

use tapeless::prelude::*;

use crate::support::{Outcome, Precision, Scalar, Vector, on_each_device, values, vector};

on_each_device!(
    a_sum_grows_past_the_last_exact_integer,
    a_mean_survives_a_sum_that_overflows,
    a_matrix_product_accumulates_in_f32,
    the_gradient_of_a_broadcast_accumulates_in_f32,
    a_fused_run_does_not_round_inside,
    mse_survives_a_square_that_overflows,
    adam_survives_an_epsilon_that_underflows,
    steps_too_small_for_the_weights_add_up,
    new_values_replace_the_master_weights,
);

type Weights<E, D> = Param<shape![Dyn], E, D>;

fn halves<E: Precision, D: Device>(numbers: &[f64], device: D) -> Vector<E, D> {
    let elements: Vec<_> = numbers.iter().copied().map(E::nearest).collect();
    vector(&elements, device)
}

/// A loss whose gradient is `slope`.
#[differentiable(wrt(weights))]
fn sloped<E: Float, D: Device>(weights: &Weights<E, D>, slope: &Vector<E, D>) -> Scalar<E, D> {
    weights.matmul(slope)
}

fn a_sum_grows_past_the_last_exact_integer<D: Device>(device: D) -> Outcome {
    fn check<E: Float, D: Device>(device: D) -> Outcome {
        let ones = Tensor::<_, E, D>::ones((Const::<4096>,), device)?;
        assert_eq!(values(&ones.sum()), [4096.0]);
        let ones = Tensor::<_, E, D>::ones((Const::<4096>, Const::<2>), device)?;
        assert_eq!(values(&ones.sum_axis::<0>()), [4096.0; 2]);
        Ok(())
    }
    check::<f16, D>(device)?;
    check::<bf16, D>(device)
}

fn a_mean_survives_a_sum_that_overflows<D: Device>(device: D) -> Outcome {
    let ones = Tensor::<_, f16, D>::ones((Const::<70_000>,), device)?;
    assert_eq!(ones.mean().item()?, f16::ONE);
    Ok(())
}

fn a_matrix_product_accumulates_in_f32<D: Device>(device: D) -> Outcome {
    fn check<E: Float, D: Device>(device: D) -> Outcome {
        let ones = Tensor::<_, E, D>::ones((Const::<2>, Const::<4096>), device)?;
        assert_eq!(values(&ones.matmul(ones.t())), [4096.0; 4]);
        Ok(())
    }
    check::<f16, D>(device)?;
    check::<bf16, D>(device)
}

fn the_gradient_of_a_broadcast_accumulates_in_f32<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(gain))]
    fn scaled<D: Device>(gain: &Scalar<bf16, D>, x: &Vector<bf16, D>) -> Scalar<bf16, D> {
        (x * gain).sum()
    }

    let ones = Tensor::ones((Dyn(4096),), device)?;
    let (_, gradient) = scaled::value_and_grad(&Tensor::ones((), device)?, &ones)?;
    assert_eq!(values(&gradient), [4096.0]);
    Ok(())
}

fn a_fused_run_does_not_round_inside<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(x))]
    fn scaled_square<D: Device>(x: &Vector<f16, D>) -> Vector<f16, D> {
        x * x / 1024.0
    }

    let (x, upstream) = (
        halves(&[512.0, -2.0], device),
        halves(&[3.0, 256.0], device),
    );
    let (value, gradient) = scaled_square::vjp(&x, &upstream)?;
    assert_eq!(values(&value), [256.0, 1.0 / 256.0]);
    assert_eq!(values(&gradient), [3.0, -1.0]);
    Ok(())
}

fn mse_survives_a_square_that_overflows<D: Device>(device: D) -> Outcome {
    let prediction = halves::<f16, D>(&[256.0, 0.0], device);
    let target = halves::<f16, D>(&[0.0, 0.0], device);
    assert_eq!(values(&prediction.mse(&target)), [32768.0]);
    Ok(())
}

fn adam_survives_an_epsilon_that_underflows<D: Device>(device: D) -> Outcome {
    let mut weights = Param::new(halves::<f16, D>(&[1.0, -2.0], device));
    let (_, gradients) = sloped::value_and_grad(&weights, &halves(&[0.0, 0.5], device))?;
    let mut adam = AdamW::new(0.125).eps(1e-8).weight_decay(0.0);
    adam.step(&mut weights, &gradients)?;
    assert_eq!(values(&weights), [1.0, -2.125]);
    Ok(())
}

/// Near 256, `bf16` holds only even numbers.
fn steps_too_small_for_the_weights_add_up<D: Device>(device: D) -> Outcome {
    let mut weights = Param::new(halves::<bf16, D>(&[256.0], device));
    let (_, gradients) = sloped::value_and_grad(&weights, &halves(&[-1.0], device))?;
    let mut sgd = Sgd::new(0.25);
    for _ in 0..16 {
        sgd.step(&mut weights, &gradients)?;
    }
    assert_eq!(values(&weights), [260.0]);
    Ok(())
}

fn new_values_replace_the_master_weights<D: Device>(device: D) -> Outcome {
    let mut weights = Param::new(halves::<bf16, D>(&[1.0], device));
    let (_, gradients) = sloped::value_and_grad(&weights, &halves(&[1.0], device))?;
    let mut sgd = Sgd::new(0.5);
    sgd.step(&mut weights, &gradients)?;
    weights.set(halves(&[8.0], device))?;
    sgd.step(&mut weights, &gradients)?;
    assert_eq!(values(&weights), [7.5]);
    Ok(())
}
