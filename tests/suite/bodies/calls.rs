//! Calls between differentiable functions, and the ways out of one.

use tapeless::prelude::*;
use tapeless::{ErrorKind, Result};

use super::{Scalar, Vector, assert_like, vector};
use crate::support::{Outcome, alone, assert_values, on_each_device, values};

mod elsewhere {
    use tapeless::prelude::*;

    #[differentiable]
    pub fn power<S: Shape, E: Float, D: Device>(x: &Tensor<S, E, D>, n: u32) -> Tensor<S, E, D> {
        match n {
            1 => x,
            _ if n.is_multiple_of(2) => power(x * x, n / 2),
            _ => x * power(x, n - 1),
        }
    }
}

fn recursion<D: Device>(device: D) -> Outcome {
    use elsewhere::power as renamed;

    #[differentiable(wrt(x))]
    fn powers<D: Device>(x: &Vector<D>) -> Vector<D> {
        elsewhere::power(x, 7) + renamed(x.sin(), 2)
    }

    assert_like(|x| x.powi(7) + x.sin().powi(2), powers::vjp, device)
}

fn a_borrowed_tensor_stands_in_for_an_owned_one<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(x))]
    fn mixed<D: Device>(x: &Vector<D>, squash: bool) -> Vector<D> {
        let (mut h, mut other) = (x, x);
        h = h * other;
        other = &h;
        let chosen = if squash { h.tanh() } else { x };
        let borrowed = if squash { &h } else { &other };
        let optional = if squash { Some(&h) } else { None };
        chosen * optional.unwrap_or(borrowed)
    }

    assert_like(|x| x * x * x, |x, g| mixed::vjp(x, false, g), device)?;
    assert_like(
        |x| (x * x).tanh() * x * x,
        |x, g| mixed::vjp(x, true, g),
        device,
    )
}

#[differentiable]
fn remember<D: Device>(
    x: &Vector<D>,
    cache: &mut Vec<Vector<D>>,
    limit: usize,
) -> Option<Vector<D>> {
    cache.push(x.sin());
    let room = limit.checked_sub(cache.len())?;
    Some(x * room as f64)
}

fn what_a_callee_stored_before_it_gave_up_has_a_gradient<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(x))]
    fn twice<D: Device>(x: &Vector<D>) -> Vector<D> {
        let mut cache = Vec::new();
        let first = remember(x, &mut cache, 1).expect("there is room");
        assert!(cache.len() == 1);
        match remember(x * x, &mut cache, 1) {
            Some(_) => unreachable!(),
            None => first + cache[0] * cache[1],
        }
    }

    assert_like(|x| x.sin() * (x * x).sin(), twice::vjp, device)
}

fn a_cached_tensor_is_a_constant_in_the_next_step<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(x))]
    fn step<D: Device>(x: &Vector<D>, cache: &mut Option<Vector<D>>) -> Scalar<D> {
        let y = x * x;
        let previous = cache.replace(y).unwrap_or(x.detach());
        (y * previous).sum()
    }

    let (x, mut cache) = (vector(&[3.0], device), None);
    assert_values(&step::value_and_grad(&x, &mut cache)?.1, &[18.0]);
    assert_values(&step::value_and_grad(&x, &mut cache)?.1, &[54.0]);
    Ok(())
}

fn random_draws_advance_a_borrowed_stream<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(x))]
    fn noisy<D: Device>(x: &Vector<D>, rng: &mut Rng) -> Result<(Scalar<D>, usize)> {
        let mut h = x;
        for _ in 0..2 {
            h *= Vector::<D>::normal(x.shape(), rng, x.device())?;
        }
        Ok((h.sum(), no_grad!(h.element_count())))
    }

    let (mut rng, mut same) = (Rng::new(3), Rng::new(3));
    let ((_, count), gradient) = noisy::value_and_grad(&vector(&[1.0, 2.0], device), &mut rng)?;
    let mut draw = || Vector::normal((Dyn(2),), &mut same, device);
    assert_values(&gradient, &values(&(draw()? * draw()?)));
    assert_eq!((count, rng.state()), (2, same.state()));
    Ok(())
}

fn the_users_own_error_comes_back<D: Device>(device: D) -> Outcome {
    type Failure = Box<dyn std::error::Error>;

    macro_rules! bail {
        ($why:expr) => {
            return Err($why.into())
        };
    }
    macro_rules! ensure {
        ($holds:expr) => {
            if !$holds {
                return Err(Failure::from("not ensured"));
            }
        };
    }

    #[differentiable(wrt(x))]
    fn scaled<D: Device>(x: &Vector<D>, y: &Vector<D>, by: &str) -> Result<Scalar<D>, Failure> {
        ensure!(by != "nan");
        if by.is_empty() {
            bail!("empty");
        }
        let by: f64 = by.parse()?;
        no_grad!(if by < 0.0 {
            return Err("negative".into());
        });
        Ok((x * y).sum() * by)
    }

    let (x, long) = (vector(&[1.0, 2.0], device), vector(&[0.0; 3], device));
    let failure = |y, by| scaled::value_and_grad(&x, y, by).unwrap_err();
    assert_values(&scaled::value_and_grad(&x, &x, "2").unwrap().1, &[2.0, 4.0]);
    assert_eq!(failure(&x, "nan").to_string(), "not ensured");
    assert_eq!(failure(&x, "").to_string(), "empty");
    assert_eq!(failure(&x, "-1").to_string(), "negative");
    assert!(failure(&x, "two").is::<std::num::ParseFloatError>());
    let of_an_op = failure(&long, "2").downcast::<tapeless::Error>().unwrap();
    assert_eq!(of_an_op.kind(), ErrorKind::SizeMismatch);
    Ok(())
}

fn a_branch_can_depend_on_a_detached_value<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(x))]
    fn halved_until_small<D: Device>(x: &Vector<D>) -> Result<Scalar<D>> {
        let mut h = x;
        while h.detach().max().item()? > 1.0 {
            h *= 0.5;
        }
        Ok((h * h.detach()).sum())
    }

    let (_, gradient) = halved_until_small::value_and_grad(&vector(&[6.0, 2.0], device))?;
    assert_values(&gradient, &[0.75 / 8.0, 0.25 / 8.0]);
    Ok(())
}

fn an_op_never_captures_a_users_method<D: Device>(device: D) -> Outcome {
    struct Gate<D: Device>(Vector<D>);

    #[differentiable]
    impl<D: Device> Gate<D> {
        fn tanh(&self) -> Vector<D> {
            self.0 * 3.0
        }

        fn sum(&self) -> Vector<D> {
            Self::doubled(self.tanh())
        }

        fn doubled(x: Vector<D>) -> Vector<D> {
            x + x
        }
    }

    #[differentiable(wrt(x))]
    fn gated<D: Device>(x: &Vector<D>, rate: f64) -> Vector<D> {
        let gate = Gate(x.sin());
        gate.tanh().tanh() * gate.sum() * rate.exp()
    }

    let on_host = |x: f64| (3.0 * x.sin()).tanh() * 6.0 * x.sin() * 0.5f64.exp();
    assert_like(on_host, |x, g| gated::vjp(x, 0.5, g), device)
}

fn a_copy_of_a_parameter_passes_its_gradient_on<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(start))]
    fn unrolled<D: Device>(start: &Param<shape![Dyn], f64, D>) -> Scalar<D> {
        let mut h = start.clone();
        h *= Some(&**start).cloned().expect("it is there");
        h.sum()
    }

    let start = Param::new(vector(&[3.0, 4.0], device));
    let (_, gradients) = unrolled::value_and_grad(&start)?;
    assert_values(&gradients.get(&start)?.unwrap(), &[6.0, 8.0]);
    Ok(())
}

on_each_device!(
    recursion,
    a_borrowed_tensor_stands_in_for_an_owned_one,
    what_a_callee_stored_before_it_gave_up_has_a_gradient,
    a_cached_tensor_is_a_constant_in_the_next_step,
    random_draws_advance_a_borrowed_stream,
    the_users_own_error_comes_back,
    a_branch_can_depend_on_a_detached_value,
    an_op_never_captures_a_users_method,
    a_copy_of_a_parameter_passes_its_gradient_on,
);

#[differentiable(wrt(x))]
fn grown(x: &Vector<Cpu>, turns: usize) -> Scalar<Cpu> {
    let mut h = x;
    for _ in 0..turns {
        h += h * x;
    }
    h.sum()
}

#[test]
fn a_long_loop_needs_linear_memory_and_no_deep_stack() -> Outcome {
    alone(|| {
        let peak = |turns: usize| -> Result<usize> {
            Cpu.reset_peak_memory();
            let (rate, n) = (1e-5_f64, turns as f64);
            let (_, gradient) = grown::value_and_grad(&vector(&[rate], Cpu), turns)?;
            assert_values(
                &gradient,
                &[(1.0 + rate).powf(n - 1.0) * (1.0 + rate + n * rate)],
            );
            Ok(Cpu.memory().peak_bytes)
        };
        let small_stack = std::thread::Builder::new().stack_size(256 << 10);
        let peaks = small_stack.spawn(move || Ok((peak(10_000)?, peak(100_000)?)));
        let (short, long) = Result::<_>::unwrap(peaks.unwrap().join().unwrap());
        assert!(long <= 10 * short, "{short} bytes, then {long}");
        Ok(())
    })
}

#[test]
fn a_plain_call_of_a_loop_keeps_no_turn() -> Outcome {
    alone(|| {
        let peak = |turns| {
            Cpu.reset_peak_memory();
            let _ = grown(&vector(&[1e-5], Cpu), turns);
            Cpu.memory().peak_bytes
        };
        assert_eq!(peak(1000), peak(3));
        Ok(())
    })
}

#[test]
fn a_constructor_stays_ordinary_unless_it_is_marked() -> Outcome {
    #[derive(Module)]
    struct Stack<D: Device>(Vec<LinearOf<Dyn, Dyn, f64, D>>);

    // None of these constructors would compile as a differentiable function.
    #[differentiable]
    impl<D: Device> Stack<D> {
        fn new(depth: usize, device: D) -> Result<Self> {
            let rng = &mut Rng::new(0);
            let layer = |_| Ok(LinearOf::with_dims(Dyn(3), Dyn(3), rng, device)?.without_bias());
            (0..depth).map(layer).collect::<Result<_>>().map(Self)
        }

        fn of_ones(depth: usize, device: D) -> Option<Stack<D>> {
            let mut stack = Stack::new(depth, device).ok()?;
            let ones = Init::Constant(1.0).apply(&mut stack, &mut Rng::new(0));
            ones.ok().map(|()| stack)
        }

        fn forward(&self, x: &Vector<D>) -> Vector<D> {
            let mut h = x;
            for layer in &self.0 {
                h = layer.forward(h);
            }
            h
        }
    }

    struct Wave(Vector<Cpu>);

    #[differentiable]
    impl Wave {
        #[differentiable]
        fn new(x: &Vector<Cpu>) -> Self {
            Self(x.sin())
        }

        fn twice(&self) -> Vector<Cpu> {
            Self::new(&Self::new(&self.0).0).0
        }
    }

    #[differentiable(wrt(x))]
    fn run(x: &Vector<Cpu>) -> Vector<Cpu> {
        Wave(x.clone()).twice()
    }

    let stack = Stack::of_ones(2, Cpu).unwrap();
    assert_values(&stack.forward(&vector(&[1.0, 2.0, 3.0], Cpu)), &[18.0; 3]);
    assert_like(|x| x.sin().sin(), run::vjp, Cpu)
}
