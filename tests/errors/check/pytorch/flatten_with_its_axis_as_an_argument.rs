use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Images = Tensor<shape![Dyn, 1, 28, 28], f32, Cpu>;

#[differentiable]
fn flat(x: &Images) -> Scalar {
    x.flatten(1).sum()
}

fn main() {}
