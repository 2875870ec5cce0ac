use tapeless::prelude::*;

type Images = Tensor<shape![Dyn, 2, 3], f32, Cpu>;

#[differentiable]
fn doubled(x: &Images) -> Tensor<shape![Dyn, 4, 3], f32, Cpu> {
    x.concat::<1, _, _>(x)
}

#[differentiable(wrt(x))]
fn loss(x: &Images, layer: &Linear<12, 1, f32, Cpu>) -> Tensor<shape![], f32, Cpu> {
    layer.forward(doubled(x).flatten::<1, _>()).sum()
}

fn main() -> tapeless::Result<()> {
    let mut layer = Linear::new(&mut Rng::new(0), Cpu)?;
    let weights: Vec<f32> = (0..12u8).map(f32::from).collect();
    layer.weight = Param::new(Tensor::from_slice(&weights, (Const, Const), Cpu)?);
    let (_, gradient) = loss::value_and_grad(&Tensor::ones((Dyn(1), Const, Const), Cpu)?, &layer)?;
    assert_eq!(gradient.to_vec()?, [6.0, 8.0, 10.0, 12.0, 14.0, 16.0]);
    Ok(())
}
