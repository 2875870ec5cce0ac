//! Types that rustc infers in plain Rust are inferred in a body too.

use tapeless::prelude::*;

use super::{Vector, assert_like};
use crate::support::Outcome;

super::programs! {
    fn a_turbofish_with_a_gap(x, n) {
        let scales = (0..n).map(|i| i as f64).collect::<Vec<_>>();
        let mut h = x;
        for scale in &scales {
            h = h.sin() + scale * x;
        }
        h
    }

    fn a_flag_makes_an_option(x, n) {
        let sine = (n > 1).then_some(x.sin());
        sine.unwrap_or(x) * x
    }

    fn a_struct_of_tensors_is_cloned(x, n) {
        #[derive(Clone)]
        struct State<T>(T, Vec<T>);

        let first = State(x.sin(), std::iter::repeat_n(x, n).collect::<Vec<_>>());
        let mut second = first.clone();
        second.1.push(first.0 * x);
        second.1[n] * second.1[0] + first.1.len() as f64
    }

    fn a_macro_declares_an_item(x, n) {
        thread_local!(static SCALE: f64 = const { 3.0 });
        x * SCALE.with(|scale| *scale) + n as f64
    }
}

#[test]
fn an_argument_takes_its_type_from_the_callee() -> Outcome {
    #[differentiable]
    fn scaled(x: Vector<Cpu>, factor: f64, count: u8) -> Vector<Cpu> {
        x * factor * f64::from(count)
    }

    #[differentiable(wrt(x))]
    fn run(x: &Vector<Cpu>, text: &str, parts: &[f64]) -> Vector<Cpu> {
        let once = scaled(x, text.parse().unwrap(), parts.len().try_into().unwrap());
        scaled(once, parts.iter().sum(), parts.len() as _)
    }

    let vjp = |x: &_, g: &_| run::vjp(x, "1.5", &[3.0, 4.0], g);
    assert_like(|x| x * 1.5 * 2.0 * 7.0 * 2.0, vjp, Cpu)
}

#[test]
fn an_error_is_made_in_any_way() {
    type Failure = Box<dyn std::error::Error>;

    macro_rules! failure {
        ($($text:tt)*) => { Failure::from(format!($($text)*)) };
    }

    #[differentiable(wrt(x))]
    fn run(x: &Vector<Cpu>, way: u8) -> Result<Vector<Cpu>, Failure> {
        match way {
            0 => Err("converted".into()),
            1 => Err(failure!("a sum of {}", x.sum().item()?)),
            _ => Err(std::io::Error::other("constructed"))?,
        }
    }

    let x = super::vector(&[1.0, 2.0], Cpu);
    let texts = [0, 1, 2].map(|way| run::vjp(&x, way, &x).unwrap_err().to_string());
    assert_eq!(texts, ["converted", "a sum of 3", "constructed"]);
}

#[test]
fn a_collection_takes_its_type_from_where_it_goes() -> Outcome {
    struct Counts(Vec<usize>);

    #[differentiable(wrt(x))]
    fn run(x: &Vector<Cpu>) -> tapeless::Result<Vector<Cpu>> {
        let first = (0..2).map(Ok).collect::<tapeless::Result<_>>()?;
        let first = Counts(first);
        let second = Counts((0..3).map(Ok).collect::<tapeless::Result<_>>()?);
        Ok(x * first.0.len() * second.0.len())
    }

    assert_like(|x| 6.0 * x, run::vjp, Cpu)
}

#[test]
fn a_let_decides_what_a_call_returns() -> Outcome {
    #[derive(Default)]
    struct Settings {
        shift: f64,
    }

    fn standard<T: Default>() -> T {
        T::default()
    }

    fn loaded<T: Default>() -> tapeless::Result<T> {
        Ok(T::default())
    }

    #[differentiable(wrt(x))]
    fn run(x: &Vector<Cpu>) -> tapeless::Result<Vector<Cpu>> {
        let first: Settings = standard();
        let second: Settings = loaded()?;
        let third: Settings = loaded().expect("it cannot fail");
        let counts: Vec<usize> = (0..2).map(Ok).collect::<tapeless::Result<_>>()?;
        Ok(x * counts.len() + first.shift + second.shift + third.shift)
    }

    assert_like(|x| 2.0 * x, run::vjp, Cpu)
}
