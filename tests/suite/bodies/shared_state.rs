//! Recomputed functions that read state which changes before their second run.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tapeless::Result;
use tapeless::prelude::*;

use super::{Scalar, Vector, assert_like, vector};
use crate::support::{Outcome, assert_values, on_each_device, values};

#[test]
fn a_branch_is_taken_as_it_was() -> Outcome {
    static CALLS: AtomicUsize = AtomicUsize::new(0);

    #[differentiable(wrt(x), recompute)]
    fn fickle(x: &Vector<Cpu>) -> Vector<Cpu> {
        match CALLS.fetch_add(1, Ordering::Relaxed) {
            0 => x.sin(),
            _ => x.exp().tanh(),
        }
    }

    assert_like(f64::sin, fickle::vjp, Cpu)
}

#[test]
fn numbers_are_what_they_were() -> Outcome {
    #[derive(Clone)]
    struct Schedule {
        scale: Rc<Cell<f64>>,
        turns: Arc<Mutex<usize>>,
        shift: Rc<Cell<Option<f64>>>,
    }

    // Its caller is recomputed, though it is not.
    #[differentiable]
    fn turn(x: &Vector<Cpu>, schedule: &Schedule) -> Vector<Cpu> {
        (x * schedule.scale.get() + schedule.shift.get().unwrap_or(0.0)).sin()
    }

    #[differentiable(recompute)]
    fn turns(x: &Vector<Cpu>, schedule: &Schedule) -> Vector<Cpu> {
        let (mut h, count) = (x, *schedule.turns.lock().unwrap());
        for _ in 0..count {
            h = turn(h, schedule);
        }
        h
    }

    #[differentiable(wrt(x), recompute)]
    fn run(x: &Vector<Cpu>, schedule: &Schedule) -> Vector<Cpu> {
        let mut h = x;
        for _ in 0..2 {
            h = turns(h, schedule);
            schedule.scale.set(schedule.scale.get() + 1.0);
            schedule.shift.set(Some(schedule.scale.get() / 4.0));
            no_grad!(*schedule.turns.lock().unwrap() += 1);
        }
        h
    }

    let schedule = Schedule {
        scale: Rc::new(Cell::new(1.0)),
        turns: Arc::new(Mutex::new(1)),
        shift: Rc::default(),
    };
    let later = |h: f64| (2.0 * h + 0.5).sin();
    assert_like(
        |x| later(later(x.sin())),
        |x, g| run::vjp(x, &schedule, g),
        Cpu,
    )
}

fn noise_from_a_shared_generator_is_kept<D: Device>(device: D) -> Outcome {
    #[differentiable(recompute)]
    fn noisy<D: Device>(x: &Vector<D>, rng: &Arc<Mutex<Rng>>) -> Result<Vector<D>> {
        let (shape, device) = (x.shape(), x.device());
        let first = no_grad!(Vector::<D>::normal(shape, &mut rng.lock().unwrap(), device))?;
        let mut own = no_grad!(rng.lock().unwrap().split());
        let second = Vector::<D>::normal(shape, &mut own, device)?;
        let third: Vector<D> = Tensor::normal(shape, &mut own, device)?;
        let mut shared = no_grad!(rng.lock().unwrap());
        let thinned = x.dropout(0.25, &mut shared);
        Ok((thinned * first * second * third).dropout(0.5, &mut own))
    }

    #[differentiable(wrt(x), recompute)]
    fn run<D: Device>(x: &Vector<D>, rng: &Arc<Mutex<Rng>>) -> Result<Vector<D>> {
        noisy(x, rng)
    }

    let (ones, rng) = (
        vector(&[1.0; 16], device),
        Arc::new(Mutex::new(Rng::new(0))),
    );
    let (noise, gradient) = run::vjp(&ones, &rng, &ones)?;
    assert_values(&gradient, &values(&noise));
    Ok(())
}

#[test]
fn a_path_that_cannot_be_kept_is_an_error() {
    #[differentiable(wrt(x), recompute)]
    fn fickle(x: &Vector<Cpu>, once: &Rc<Cell<Option<()>>>) -> Scalar<Cpu> {
        match once.take() {
            Some(()) => x.sin().sum(),
            None => (x * 2.0).sum(),
        }
    }

    // At zero, both paths give the same value.
    let once = Rc::new(Cell::new(Some(())));
    let error = fickle::value_and_grad(&vector(&[0.0], Cpu), &once).unwrap_err();
    let text = error.to_string();
    assert!(text.contains("it took another path, near tests"), "{text}");
}

/// Both choices give the same result, but its gradient belongs to the first.
#[test]
fn another_choice_with_the_same_result_is_an_error() -> Outcome {
    type Turn = Rc<Cell<Option<()>>>;

    #[differentiable(wrt(x, y), recompute)]
    fn operand(x: &Vector<Cpu>, y: &Vector<Cpu>, once: &Turn) -> Scalar<Cpu> {
        let chosen = match once.take() {
            Some(()) => x,
            None => y,
        };
        chosen.sum()
    }

    #[differentiable(wrt(x), recompute)]
    fn op(x: &Vector<Cpu>, once: &Turn) -> Scalar<Cpu> {
        match once.take() {
            Some(()) => x.sum(),
            None => x.mean(),
        }
    }

    let zeros = vector(&[0.0; 2], Cpu);
    let (once, never) = (|| Rc::new(Cell::new(Some(()))), Turn::default());
    let of_operand = operand::value_and_grad(&zeros, &zeros, &once()).unwrap_err();
    let of_op = op::value_and_grad(&zeros, &once()).unwrap_err();
    for text in [of_operand.to_string(), of_op.to_string()] {
        assert!(text.contains("other ops, or on other tensors"), "{text}");
    }
    assert_values(&op::value_and_grad(&zeros, &never)?.1, &[0.5, 0.5]);
    Ok(())
}

fn a_tensor_that_cannot_be_kept_is_noticed<D: Device>(device: D) -> Outcome {
    type Queue<D> = Arc<Mutex<Vec<Vector<D>>>>;

    #[differentiable(wrt(x), recompute)]
    fn weighted<D: Device>(x: &Vector<D>, weights: &Queue<D>) -> Vector<D> {
        match no_grad!(weights.lock().unwrap().pop()) {
            Some(weight) => x * weight,
            None => x,
        }
    }

    let ones = vector(&[1.0; 2], device);
    let gradient = |weights: [[f64; 2]; 2]| {
        let queue = Arc::new(Mutex::new(weights.map(|it| vector(&it, device)).to_vec()));
        weighted::vjp(&ones, &queue, &ones).map(|(_, gradient)| values(&gradient))
    };
    assert_eq!(gradient([[f64::NAN, 2.0]; 2])?[1], 2.0);

    let changing = [[1.0, 2.0], [3.0, 4.0]];
    if std::any::type_name::<D>().contains("Cuda") {
        assert!(gradient(changing)?.iter().all(|it| it.is_nan()));
        tapeless::detect_anomalies(true);
    }
    let outcome = gradient(changing);
    tapeless::detect_anomalies(false);
    let error = outcome.unwrap_err();
    assert_eq!(error.op(), "weighted");
    assert!(
        error.to_string().contains("summed to 7, but to 3"),
        "{error}"
    );
    Ok(())
}

on_each_device!(
    noise_from_a_shared_generator_is_kept,
    a_tensor_that_cannot_be_kept_is_noticed,
);
