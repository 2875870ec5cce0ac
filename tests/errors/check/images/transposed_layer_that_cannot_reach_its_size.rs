use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Images = Tensor<shape![Dyn, 1, 28, 28], f32, Cpu>;

#[differentiable]
fn enlarged(up: &ConvTranspose2d<1, 8, Strided<3, 2>, f32, Cpu>, x: &Images) -> Scalar {
    up.forward(x, (Const::<64>, Const::<64>)).sum()
}

fn main() {}
