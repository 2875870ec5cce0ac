use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Matrix = Tensor<shape![8, 3], f32, Cpu>;

#[differentiable]
fn columns(x: &Matrix) -> Scalar {
    x.relu().narrow(1, 0, 2).sum()
}

fn main() {}
