use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Matrix = Tensor<shape![8, 3], f32, Cpu>;

#[differentiable]
fn largest(x: &Matrix) -> Scalar {
    x.topk::<1, _>(2).0.sum()
}

fn main() {}
