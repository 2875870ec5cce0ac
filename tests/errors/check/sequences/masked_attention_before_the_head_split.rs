use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Tokens = Tensor<shape![Dyn, 16, 64], f32, Cpu>;

#[differentiable]
fn attend(x: &Tokens) -> Scalar {
    x.masked_attention(x, x, x.gt(0.0), true).sum()
}

fn main() {}
