//! Random values come from an explicit generator, and repeat with its seed.

use std::sync::{Arc, Mutex};

use tapeless::Result;
use tapeless::prelude::*;

use crate::classifier::Classifier;
use crate::support::{Outcome, Precision, Vector, on_each_device, values};

on_each_device!(
    the_same_seed_trains_to_the_same_bits,
    a_restored_generator_goes_on_where_it_was_saved,
    uniform_values_stay_inside_their_range,
    normal_values_have_the_right_moments,
    a_layer_starts_within_the_limits_that_pytorch_uses,
    a_tensor_like_another_is_the_constant_that_its_constructor_gives,
    draws_from_a_shared_generator_are_repeated_in_a_recomputation,
);

fn the_same_seed_trains_to_the_same_bits<D: Device>(device: D) -> Outcome {
    let train = |seed| -> Result<Vec<u64>> {
        // Large enough for the CPU to split its products between threads.
        let (mut rng, mut optimizer) = (Rng::new(seed), AdamW::new(0.01));
        let mut model = Classifier::<f32, D>::new([128, 128, 10], &mut rng, device)?;
        for _ in 0..2 {
            let (x, labels) = model.batch(128, &mut rng)?;
            model.step(&mut optimizer, &x, &labels)?;
        }
        let weights = model.weights().into_iter().flatten();
        Ok(weights.map(f64::to_bits).collect())
    };
    let first = train(1)?;
    assert!(first == train(1)?, "one seed gave two results");
    assert!(first != train(2)?, "two seeds gave one result");
    Ok(())
}

fn a_restored_generator_goes_on_where_it_was_saved<D: Device>(device: D) -> Outcome {
    let draw = |rng: &mut Rng| Vector::<f32, D>::normal((Dyn(7),), rng, device)?.to_vec();
    let mut rng = Rng::new(3);
    let first = draw(&mut rng)?;
    let mut restored = Rng::from_state(rng.state());
    let second = draw(&mut rng)?;
    assert!(second.iter().all(|value| !first.contains(value)));
    assert_eq!(draw(&mut restored)?, second);
    Ok(())
}

/// In a half type, many draws are nearer to the end of the range than to any value inside it.
fn uniform_values_stay_inside_their_range<D: Device>(device: D) -> Outcome {
    fn check<E: Precision, D: Device>(device: D) -> Outcome {
        let x = Vector::<E, D>::uniform((Dyn(4096),), 2.0..3.0, &mut Rng::new(0), device)?;
        let drawn = values(&x);
        assert_eq!(
            drawn.iter().find(|value| !(2.0..3.0).contains(*value)),
            None
        );
        assert!(drawn.iter().any(|&value| value < 2.02));
        assert!(drawn.iter().any(|&value| value > 2.98));
        Ok(())
    }
    check::<f64, D>(device)?;
    check::<f32, D>(device)?;
    check::<f16, D>(device)?;
    check::<bf16, D>(device)
}

fn normal_values_have_the_right_moments<D: Device>(device: D) -> Outcome {
    const COUNT: usize = 10_000;
    let drawn = values(&Vector::<f32, D>::normal(
        (Dyn(COUNT),),
        &mut Rng::new(0),
        device,
    )?);
    for (power, expected, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (4, 3.0, 96.0)] {
        let moment = drawn.iter().map(|value| value.powi(power)).sum::<f64>() / COUNT as f64;
        let standard_errors = (moment - expected).abs() / (variance / COUNT as f64).sqrt();
        assert!(standard_errors < 4.0, "moment {power} is {moment}");
    }
    Ok(())
}

fn a_layer_starts_within_the_limits_that_pytorch_uses<D: Device>(device: D) -> Outcome {
    let layer = Linear::<16, 200, f32, D>::new(&mut Rng::new(0), device)?;
    for drawn in [values(&layer.weight), values(&layer.bias.unwrap())] {
        assert!(drawn.iter().all(|value| value.abs() <= 0.25));
        assert!(drawn.iter().any(|&value| value < -0.23));
        assert!(drawn.iter().any(|&value| value > 0.23));
    }
    Ok(())
}

fn a_tensor_like_another_is_the_constant_that_its_constructor_gives<D: Device>(
    device: D,
) -> Outcome {
    type Matrix<D> = Tensor<shape![Dyn, 3], bf16, D>;

    #[differentiable(wrt(x))]
    fn scaled<D: Device>(x: &Matrix<D>, kind: usize, rng: &mut Rng) -> Matrix<D> {
        let factor = match kind {
            0 => x.zeros_like(),
            1 => x.ones_like(),
            2 => x.full_like(-2.5),
            3 => x.uniform_like(2.0..3.0, rng),
            _ => x.normal_like(rng),
        };
        x * factor
    }

    let (shape, mut rng, mut other) = ((Dyn(5), Const), Rng::new(1), Rng::new(1));
    let factors = [
        Matrix::zeros(shape, device)?,
        Matrix::ones(shape, device)?,
        Matrix::full(shape, -2.5, device)?,
        Matrix::uniform(shape, 2.0..3.0, &mut other, device)?,
        Matrix::normal(shape, &mut other, device)?,
    ];
    // Its layout is not contiguous, which must not show.
    let ones = Tensor::ones((Const::<3>, Dyn(5)), device)?.t();
    for (kind, factor) in factors.iter().enumerate() {
        let (result, gradient) = scaled::vjp(&ones, kind, &mut rng, &ones)?;
        assert_eq!(values(&result), values(factor), "kind {kind}");
        assert_eq!(values(&gradient), values(factor), "kind {kind}");
    }
    assert_eq!(rng, other);
    assert_eq!(ones.gt(2.0).ones_like().to_vec()?, [true; 15]);
    Ok(())
}

#[test]
#[should_panic(expected = "the range 1.0..1.0 must be finite and not empty")]
fn uniform_like_refuses_an_empty_range() {
    let x = Tensor::new(0.0, Cpu).unwrap();
    let _ = x.uniform_like(1.0..1.0, &mut Rng::new(0));
}

fn draws_from_a_shared_generator_are_repeated_in_a_recomputation<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(x), recompute)]
    fn noisy<D: Device>(x: &Vector<f64, D>, rng: &Arc<Mutex<Rng>>) -> Vector<f64, D> {
        let mut rng = no_grad!(rng.lock().unwrap());
        let kept = (x * 0.5).bernoulli(&mut rng).cast::<f64>();
        let chosen = x.categorical::<0>(&mut rng).one_hot::<f64>();
        x * (kept + chosen + x.normal_like(&mut rng) + x.uniform_like(0.0..1.0, &mut rng))
    }

    let ones = Vector::ones((Dyn(64),), device)?;
    let rng = Arc::new(Mutex::new(Rng::new(0)));
    let (noise, gradient) = noisy::vjp(&ones, &rng, &ones)?;
    assert_eq!(values(&gradient), values(&noise));
    assert_ne!(values(&noisy(&ones, &rng)), values(&noise));
    Ok(())
}

#[test]
fn host_numbers_are_uniform() {
    const DRAWS: usize = 6000;
    let mut rng = Rng::new(0);
    let (mut of_integers, mut of_floats) = ([0_usize; 6], [0_usize; 6]);
    for _ in 0..DRAWS {
        of_integers[rng.below(6)] += 1;
        of_floats[(rng.next_f64() * 6.0) as usize] += 1;
    }
    // Four standard deviations.
    for count in of_integers.into_iter().chain(of_floats) {
        assert!(
            count.abs_diff(DRAWS / 6) < 116,
            "{of_integers:?} {of_floats:?}"
        );
    }
}

#[test]
#[should_panic(expected = "there is no integer in 0..0")]
fn there_is_nothing_below_zero_to_draw() {
    Rng::new(0).below(0);
}
