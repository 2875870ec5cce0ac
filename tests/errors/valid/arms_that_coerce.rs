use tapeless::prelude::*;

type Vector = Tensor<shape![2], f32, Cpu>;

#[differentiable(wrt(x))]
fn loss(x: &Vector, scales: &Vec<f64>, mode: usize) -> Tensor<shape![], f32, Cpu> {
    let chosen = if mode == 0 { scales.split_at(1).1 } else { scales };
    let scaled = match mode {
        0 | 1 => x * chosen[0],
        2 => return x.sum(),
        3 => std::process::abort(),
        _ => x,
    };
    scaled.sum()
}

fn main() -> tapeless::Result<()> {
    let x = Tensor::new([1.0, 2.0], Cpu)?;
    for (mode, slope) in [(0, 5.0), (1, 3.0), (2, 1.0), (4, 1.0)] {
        let (_, gradient) = loss::value_and_grad(&x, &vec![3.0, 5.0], mode)?;
        assert_eq!(gradient.to_vec()?, [slope; 2]);
    }
    Ok(())
}
