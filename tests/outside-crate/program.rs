//! A user's program: learns whether a point's two coordinates have the same sign.

use tapeless::prelude::*;

type Points = Tensor<shape![256, 2], f32, Cpu>;
type Labels = Tensor<shape![256], Index<Const<2>>, Cpu>;

#[derive(Module)]
struct Classifier {
    first: Linear<2, 128, f32, Cpu>,
    second: Linear<128, 128, f32, Cpu>,
    out: Linear<128, 2, f32, Cpu>,
}

#[differentiable(wrt(model))]
fn loss(model: &Classifier, x: &Points, labels: &Labels) -> Tensor<shape![], f32, Cpu> {
    let hidden = model.first.forward(x).relu();
    let hidden = model.second.forward(hidden);
    let gated = hidden * hidden.sigmoid();
    model.out.forward(gated).cross_entropy(labels)
}

fn batch(rng: &mut Rng) -> tapeless::Result<(Points, Labels)> {
    let x = Points::normal((Const, Const), rng, Cpu)?;
    let same_sign = |point: &[f32]| u32::from(point[0] * point[1] > 0.0);
    let labels: Vec<_> = x.to_vec()?.chunks(2).map(same_sign).collect();
    Ok((x, Tensor::from_indices(&labels, (Const,), Const, Cpu)?))
}

fn main() -> tapeless::Result<()> {
    let rng = &mut Rng::new(0);
    let mut model = Classifier {
        first: Linear::new(rng, Cpu)?,
        second: Linear::new(rng, Cpu)?,
        out: Linear::new(rng, Cpu)?,
    };
    let mut optimizer = AdamW::new(1e-2);
    let (unseen, answers) = batch(rng)?;

    let before = loss(&model, &unseen, &answers).item()?;
    for _ in 0..100 {
        let (x, labels) = batch(rng)?;
        let (_, gradients) = loss::value_and_grad(&model, &x, &labels)?;
        optimizer.step(&mut model, &gradients)?;
    }
    let after = loss(&model, &unseen, &answers).item()?;

    println!("loss on unseen points: {before} before training, {after} after");
    assert!(after < before / 5.0, "the model did not learn");
    Ok(())
}
