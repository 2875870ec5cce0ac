use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Images = Tensor<shape![Dyn, 1, 28, 28], f32, Cpu>;

#[differentiable]
fn channels_last(x: &Images) -> Scalar {
    x.permute::<1, 2, 0>().sum()
}

fn main() {}
