use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Images = Tensor<shape![Dyn, 1, 28, 28], f32, Cpu>;
type Weight = Tensor<shape![8, 1, 3, 3], f32, Cpu>;

#[differentiable]
fn edges(x: &Images, weight: &Weight) -> Scalar {
    x.conv2d(weight, None, Same::<3>, 1).sum()
}

fn main() {}
