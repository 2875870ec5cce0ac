//! Convolution, pooling and upsampling, on contiguous and on strided operands.

use tapeless::prelude::*;

use super::{Recording, tolerance};
use crate::support::{Outcome, assert_close, on_each_device};
use crate::trials::Layout;
use crate::windows::ops::*;

const RECORDING: Recording = Recording(include_str!("windows.txt"));

on_each_device!(in_f32, in_f64, in_f16, in_bf16);

/// How near to PyTorch's `f64` an output must be.
#[derive(Clone, Copy)]
enum Limit {
    Relative(f64),
    /// Twice PyTorch's own largest error in the half type of this name.
    AsPyTorchIn(&'static str),
}

/// The upstream gradient and the operands of a case.
fn recorded<D>((name, op): &Case<D>) -> Vec<Array> {
    let array = |position| {
        let sizes = RECORDING.indices(&format!("{name}.sizes{position}"));
        Array(sizes, RECORDING.numbers(&format!("{name}.input{position}")))
    };
    let count = op.definition.groups().map_or(2, |_| 4);
    (0..count).map(array).collect()
}

fn assert_recorded(name: &str, outputs: &[Vec<f64>], limit: Limit, how: &str) {
    for (position, found) in outputs.iter().enumerate() {
        let expected = RECORDING.numbers(&format!("{name}.output{position}"));
        let what = format!("output {position} of {name}, {how}");
        match limit {
            Limit::Relative(tolerance) => assert_close(found, &expected, tolerance, &what),
            Limit::AsPyTorchIn(dtype) => {
                let theirs = RECORDING.numbers(&format!("{name}.errors.{dtype}"))[position];
                let errors: Vec<_> = found.iter().zip(&expected).map(|(a, b)| a - b).collect();
                assert_close(&errors, &vec![0.0; expected.len()], 2.0 * theirs, &what);
            }
        }
    }
}

fn check<D: Device>(cases: &[Case<D>], limit: Limit, device: D) -> Outcome {
    for case @ (name, op) in cases {
        for layout in [Layout::Contiguous, Layout::Reversed] {
            let outputs = op.run(&recorded(case), layout, device)?;
            assert_recorded(name, &outputs, limit, &format!("{layout:?}"));
        }
    }
    Ok(())
}

/// PyTorch finds a bilinear weight by subtracting coordinates of up to 8, which costs it 3 bits.
fn limit_of_f64() -> Limit {
    Limit::Relative(8.0 * tolerance::<f64>())
}

#[test]
fn the_plain_loops_of_other_tests() {
    for case @ (name, op) in &each_case::<Cpu>() {
        let outputs = op.definition.outputs(&recorded(case));
        assert_recorded(name, &outputs, limit_of_f64(), "in plain loops");
    }
}

fn in_f32<D: Device>(device: D) -> Outcome {
    check(&each_case(), Limit::Relative(tolerance::<f32>()), device)
}

fn in_f64<D: Device>(device: D) -> Outcome {
    check(&each_kernel::<f64, D>(), limit_of_f64(), device)
}

fn in_f16<D: Device>(device: D) -> Outcome {
    check(&each_op::<f16, D>(), Limit::AsPyTorchIn("f16"), device)
}

fn in_bf16<D: Device>(device: D) -> Outcome {
    check(&each_op::<bf16, D>(), Limit::AsPyTorchIn("bf16"), device)
}
