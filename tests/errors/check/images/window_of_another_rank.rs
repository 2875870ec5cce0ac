use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Images = Tensor<shape![Dyn, 1, 28, 28], f32, Cpu>;

#[differentiable]
fn pooled(x: &Images) -> Scalar {
    x.avg_pool2d((Tiles::<2>, Tiles::<2>, Tiles::<2>)).sum()
}

fn main() {}
