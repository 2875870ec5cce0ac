use tapeless::prelude::*;

type Matrix = Tensor<shape![8, 3], f32, Cpu>;

#[derive(Module)]
struct Projection {
    weight: Param<shape![3, 3], f32, Cpu>,
}

#[differentiable]
impl Projection {
    fn forward(&self, x: &Matrix) -> Matrix {
        x.matmul(self.weight.transpose(1, 0))
    }
}

fn main() {}
