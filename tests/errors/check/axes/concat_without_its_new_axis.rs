use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Matrix = Tensor<shape![8, 3], f32, Cpu>;

#[differentiable]
fn joined(a: &Matrix, b: &Matrix) -> Scalar {
    a.concat::<1>(b).sum()
}

fn main() {}
