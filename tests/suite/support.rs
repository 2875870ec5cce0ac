//! Runs a test on each device, and compares tensors.

use std::io::Write;

use tapeless::prelude::*;

/// What a test returns.
pub type Outcome = tapeless::Result<()>;

/// The GPU that tests run on: the stand-in, or a real one if `TAPELESS_REAL_GPU` is set.
///
/// With neither, this says that the test was skipped, past the harness's capture of its output.
pub fn gpu() -> Option<Cuda> {
    let is_set = |name| std::env::var_os(name).is_some();
    if is_set("TAPELESS_SIMULATED_GPU") || is_set("TAPELESS_REAL_GPU") {
        return Some(Cuda::open(0).expect("a GPU was promised"));
    }
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {test}: run it with tests/simulated-gpu"
    );
    None
}

/// Makes the tests `cpu::name` and `cuda::name` of each `fn name<D: Device>(device: D) -> Outcome`.
macro_rules! on_each_device {
    ($($test:ident),+ $(,)?) => {
        mod cpu {$(
            #[test]
            fn $test() -> $crate::support::Outcome {
                super::$test(tapeless::Cpu)
            }
        )+}

        mod cuda {$(
            #[test]
            fn $test() -> $crate::support::Outcome {
                $crate::support::gpu().map_or(Ok(()), super::$test)
            }
        )+}
    };
}
pub(crate) use on_each_device;

/// The elements of a float tensor.
#[track_caller]
pub fn values<S: Shape, E: Float, D: Device>(tensor: &Tensor<S, E, D>) -> Vec<f64> {
    let elements = tensor.to_vec().expect("the tensor can be read");
    elements.into_iter().map(tapeless::Number::to_f64).collect()
}

/// Fails unless each element is within `tolerance`, relative to at least 1. NaN matches NaN.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}: lengths");
    for (position, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        let same = found == expected || (found.is_nan() && expected.is_nan());
        let near =
            expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(
            same || near,
            "{what}: element {position} is {found}, not {expected}"
        );
    }
}

/// Fails unless the tensor holds these values, to about six digits.
#[track_caller]
pub fn assert_values<S: Shape, E: Float, D: Device>(tensor: &Tensor<S, E, D>, expected: &[f64]) {
    assert_close(&values(tensor), expected, 1e-6, "values");
}

/// A tensor with one axis, of any size.
pub type Vector<E, D> = Tensor<shape![Dyn], E, D>;

/// A tensor with no axis.
pub type Scalar<E, D> = Tensor<shape![], E, D>;

/// A vector of these elements.
#[track_caller]
pub fn vector<E: tapeless::Element, D: Device>(elements: &[E], device: D) -> Vector<E, D> {
    Tensor::from_slice(elements, (Dyn(elements.len()),), device).expect("the vector can be made")
}

/// What tests that are generic over a float type need to know of it.
pub trait Precision: Float {
    /// The distance from 1 to the next number.
    const EPSILON: f64;
    /// The smallest positive number that has full precision.
    const MIN_POSITIVE: f64;

    /// Rounds on the host.
    fn nearest(value: f64) -> Self;
}

macro_rules! precisions {
    ($($float:ident: $widen:expr, $nearest:expr;)*) => {$(
        impl Precision for $float {
            const EPSILON: f64 = $widen($float::EPSILON);
            const MIN_POSITIVE: f64 = $widen($float::MIN_POSITIVE);

            fn nearest(value: f64) -> Self {
                $nearest(value)
            }
        }
    )*};
}

const fn widen(value: f32) -> f64 {
    value as f64
}

precisions! {
    f64: std::convert::identity, std::convert::identity;
    f32: widen, |value| value as f32;
    f16: f16::to_f64_const, f16::from_f64;
    bf16: bf16::to_f64_const, bf16::from_f64;
}

/// Runs `body` in a process where no other test runs, for state that the whole process shares.
pub fn alone(body: impl FnOnce() -> Outcome) -> Outcome {
    const IS_CHILD: &str = "TAPELESS_TEST_ALONE";
    if std::env::var_os(IS_CHILD).is_some() {
        return body();
    }
    let test = std::thread::current();
    let child = std::process::Command::new(std::env::current_exe().expect("the suite has a path"))
        .args([
            test.name().expect("a test names its thread"),
            "--exact",
            "--include-ignored",
        ])
        .env(IS_CHILD, "1")
        .output()
        .expect("the suite can start again");
    let [stdout, stderr] = [&child.stdout, &child.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(
        child.status.success() && stdout.contains(" 1 passed"),
        "{stdout}{stderr}"
    );
    Ok(())
}
