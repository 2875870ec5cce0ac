//! Results against PyTorch's, which `scripts/record_pytorch.py` wrote into the text files here.

mod accuracy;
mod along_axes;
mod elementwise;
mod indexing;
mod prelu;
mod recurrent;
mod shapes;
mod training;
mod windows;

use tapeless::prelude::*;

use crate::support::Precision;

/// One of the text files.
pub struct Recording(pub &'static str);

impl Recording {
    #[track_caller]
    pub fn numbers(&self, name: &str) -> Vec<f64> {
        let named = |line: &'static str| line.strip_prefix(name)?.strip_prefix(' ');
        let Some(line) = self.0.lines().find_map(named) else {
            panic!("`{name}` was not recorded");
        };
        let parse = |number: &str| number.parse().expect("a recording holds numbers");
        line.split(' ').map(parse).collect()
    }

    fn elements<E: Precision>(&self, name: &str) -> Vec<E> {
        self.numbers(name).into_iter().map(E::nearest).collect()
    }

    fn indices(&self, name: &str) -> Vec<usize> {
        let numbers = self.numbers(name);
        numbers.into_iter().map(|index| index as usize).collect()
    }

    #[track_caller]
    fn tensor<S: Shape, E: Precision, D: Device>(
        &self,
        name: &str,
        shape: S,
        device: D,
    ) -> tapeless::Result<Tensor<S, E, D>> {
        Tensor::from_slice(&self.elements(name), shape, device)
    }
}

/// The relative error allowed in one op: a few roundings of `f32` or `f64`. A half type computes
/// in `f32` and rounds once.
fn tolerance<E: Precision>() -> f64 {
    match size_of::<E>() {
        2 => E::EPSILON,
        _ => 4.0 * E::EPSILON,
    }
}
