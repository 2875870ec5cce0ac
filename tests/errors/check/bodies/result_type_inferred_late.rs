use tapeless::prelude::*;

type Scalar = Tensor<shape![], f32, Cpu>;

#[derive(Default)]
struct Shift(f64);

struct Settings {
    shift: Shift,
}

fn standard<T: Default>() -> T {
    T::default()
}

#[differentiable]
fn shifted(x: &Scalar) -> Scalar {
    let settings = Settings { shift: standard() };
    x + settings.shift.0
}

fn main() {}
