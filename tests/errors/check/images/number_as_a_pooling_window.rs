use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Images = Tensor<shape![Dyn, 1, 28, 28], f32, Cpu>;

#[differentiable]
fn pooled(x: &Images) -> Scalar {
    x.max_pool2d(2).sum()
}

fn main() {}
