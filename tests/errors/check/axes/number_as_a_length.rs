use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Matrix = Tensor<shape![8, 3], f32, Cpu>;

#[differentiable]
fn columns(x: &Matrix) -> Scalar {
    x.narrow::<1, _>(0, 2).sum()
}

fn main() {}
