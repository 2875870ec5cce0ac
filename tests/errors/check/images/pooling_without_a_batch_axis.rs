use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;

#[differentiable]
fn pooled(x: &Tensor<shape![1, 28, 28], f32, Cpu>) -> Scalar {
    x.max_pool2d(Tiles::<2>).sum()
}

fn main() {}
