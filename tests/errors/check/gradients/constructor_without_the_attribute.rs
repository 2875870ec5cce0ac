use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;

struct Wave(Scalar);

#[differentiable]
impl Wave {
    fn new(x: &Scalar) -> Self {
        Self(x.sin())
    }

    fn next(&self) -> Scalar {
        Self::new(&self.0).0
    }
}

fn main() {}
