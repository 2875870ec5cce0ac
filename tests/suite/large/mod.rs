//! Tensors past 2^31 elements. Each test takes up to 13 GB, so they run on demand, one at a time:
//!
//! ```sh
//! cargo test --release --test suite large:: -- --ignored --test-threads 1
//! ```
//!
//! With `TAPELESS_REAL_GPU=1` they run on the GPU too.

use tapeless::Result;
use tapeless::prelude::*;

use crate::support::{Vector, assert_values, vector};

/// As `on_each_device!`, for tests that run on demand.
macro_rules! on_demand {
    ($($test:ident),+ $(,)?) => {
        mod cpu {$(
            #[test]
            #[ignore = "takes up to 13 GB"]
            fn $test() -> $crate::support::Outcome {
                // Blocks that an earlier test left in the cache would add up.
                $crate::support::alone(|| super::$test(tapeless::Cpu))
            }
        )+}

        mod cuda {$(
            #[test]
            #[ignore = "needs a real GPU's memory"]
            fn $test() -> $crate::support::Outcome {
                $crate::support::gpu().map_or(Ok(()), super::$test)
            }
        )+}
    };
}

mod basics;
mod indexing;
mod layers;
mod shapes;
mod windows;

/// The last row starts at element 2^31.
const ROWS: usize = 65_537;
const COLUMNS: usize = 32_768;
const SHAPE: (Dyn, Dyn) = (Dyn(ROWS), Dyn(COLUMNS));

type Matrix<D> = Tensor<(Dyn, Dyn), f16, D>;

/// `len` values, of which the last is 1 and the rest are 0.
fn last_of(len: usize) -> Vec<f64> {
    (1..=len).map(|count| f64::from(count == len)).collect()
}

fn line<D: Device>(len: usize, device: D) -> Vector<f16, D> {
    vector(&last_of(len), device).cast()
}

/// Zeros of this shape, but for a 1 in the last place.
fn corner<S: Shape, D: Device>(shape: S, device: D) -> Tensor<S, f16, D> {
    let zeros = shape.to_sizes().count() - 1;
    let one = vector(&[f16::ONE], device);
    one.pad::<0, Dyn>(zeros, 0, 0.0).reshape(shape)
}

/// Ones that take no memory.
fn ones<D: Device>(device: D) -> Result<Matrix<D>> {
    Ok(Tensor::ones((), device)?.broadcast_to(SHAPE))
}

/// Fails unless a contiguous tensor ends in these values, and is zero before them.
#[track_caller]
fn assert_ends_in<S: Shape, D: Device>(x: &Tensor<S, f16, D>, end: &[f64]) {
    let (start, x) = (x.element_count() - end.len(), x.reshape_as::<(Dyn,)>());
    assert_values(&x.narrow::<0, _>(start, Dyn(end.len())), end);
    assert_values(&x.narrow::<0, _>(0, Dyn(start)).norm(), &[0.0]);
}
