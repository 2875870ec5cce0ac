use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Tokens = Tensor<shape![Dyn, 16, 64], f32, Cpu>;

#[differentiable]
fn heads(x: &Tokens) -> Scalar {
    x.split_heads(8).sum()
}

fn main() {}
