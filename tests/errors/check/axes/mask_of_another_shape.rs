use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;
type Matrix = Tensor<shape![8, 3], f32, Cpu>;

#[differentiable]
fn kept(x: &Matrix, m: &Tensor<shape![8], bool, Cpu>) -> Scalar {
    x.masked_select(m).sum()
}

fn main() {}
