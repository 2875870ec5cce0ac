use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;

#[differentiable]
fn features(conv: &Conv2d<1, 8, Window<5>, f32, Cpu>, x: &Tensor<shape![Dyn, 1, 4, 4], f32, Cpu>) -> Scalar {
    conv.forward(x).sum()
}

fn main() {}
