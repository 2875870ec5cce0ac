use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Matrix = Tensor<shape![8, 3], f32, Cpu>;

#[differentiable]
fn swapped(x: &Matrix) -> Scalar {
    x.transpose::<0, 2>().sum()
}

fn main() {}
