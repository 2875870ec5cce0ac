use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Matrix = Tensor<shape![8, 3], f32, Cpu>;

#[differentiable]
fn centred(x: &Matrix) -> Scalar {
    let h = x.relu();
    (h - h.mean(0)).sum()
}

fn main() {}
