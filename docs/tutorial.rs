use tapeless::prelude::*;

#[derive(Module)]
struct Classifier {
    hidden: Linear<2, 128, f32, Cpu>,
    out: Linear<128, 3, f32, Cpu>,
}

#[differentiable]
impl Classifier {
    fn forward(&self, x: &Tensor<shape![Dyn, 2], f32, Cpu>) -> Tensor<shape![Dyn, 3], f32, Cpu> {
        self.out.forward(self.hidden.forward(x).relu())
    }
}

type Points = Tensor<shape![Dyn, 2], f32, Cpu>;
type Arms = Tensor<shape![Dyn], Index<Const<3>>, Cpu>;

/// Random points on the three arms of a spiral, and the arm of each.
fn spiral(count: usize, rng: &mut Rng) -> tapeless::Result<(Points, Arms)> {
    let arms: Arms = Tensor::randint((Dyn(count),), Const, rng, Cpu)?;
    let radius = Tensor::<_, f32, _>::uniform((Dyn(count),), 0.1..1.0, rng, Cpu)?;
    let angle = &radius * 4.0 + arms.cast::<f32>() * (std::f64::consts::TAU / 3.0);
    let points = [&radius * angle.cos(), &radius * angle.sin()].stack::<1, Const<2>>();
    Ok((points, arms))
}

#[differentiable(wrt(model))]
fn loss(model: &Classifier, points: &Points, arms: &Arms) -> Tensor<shape![], f32, Cpu> {
    model.forward(points).cross_entropy(arms)
}

fn untrained(rng: &mut Rng) -> tapeless::Result<Classifier> {
    Ok(Classifier {
        hidden: Linear::new(rng, Cpu)?,
        out: Linear::new(rng, Cpu)?,
    })
}

fn train(rng: &mut Rng) -> tapeless::Result<Classifier> {
    let mut model = untrained(rng)?;
    let mut optimizer = AdamW::new(1e-2);
    for step in 0..=300 {
        let (points, arms) = spiral(64, rng)?;
        let (value, gradients) = loss::value_and_grad(&model, &points, &arms)?;
        optimizer.step(&mut model, &gradients)?;
        if step % 100 == 0 {
            println!("step {step}: loss {:.2}", value.item()?);
        }
    }
    Ok(model)
}

fn main() -> tapeless::Result<()> {
    let mut rng = Rng::new(0);
    let path = std::env::temp_dir().join("spiral.safetensors");
    tapeless::weights::save(&train(&mut rng)?, &path)?;

    let mut model = untrained(&mut rng)?;
    tapeless::weights::load(&mut model, &path)?;

    let (points, arms) = spiral(1000, &mut rng)?;
    let is_right = model.forward(&points).argmax::<1>().eq(&arms);
    let accuracy = is_right.cast::<f32>().mean().item()?;
    println!("accuracy: {accuracy:.2}");
    assert!(accuracy > 0.95);
    Ok(())
}
