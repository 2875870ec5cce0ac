//! A generative adversarial network, with an optimizer for each of its two models, learns to draw
//! points along a parabola: `cargo run --release --example gan`.

use tapeless::Result;
use tapeless::prelude::*;

const BATCH: Batch = Batch(64);
const STEPS: u64 = 1000;

dim!(Batch);

type Rows<const N: usize> = Tensor<shape![Batch, { N }], f32, Cpu>;
type Scalar = Tensor<shape![], f32, Cpu>;

#[derive(Module)]
struct Mlp<const IN: usize, const OUT: usize> {
    first: Linear<IN, 32, f32, Cpu>,
    second: Linear<32, 32, f32, Cpu>,
    out: Linear<32, OUT, f32, Cpu>,
}

/// From noise to points.
type Generator = Mlp<4, 2>;
/// From points to the logit that each is real.
type Critic = Mlp<2, 1>;

#[differentiable]
impl<const IN: usize, const OUT: usize> Mlp<IN, OUT> {
    fn new(rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            first: Linear::new(rng, Cpu)?,
            second: Linear::new(rng, Cpu)?,
            out: Linear::new(rng, Cpu)?,
        })
    }

    fn forward(&self, x: &Rows<IN>) -> Rows<OUT> {
        let h = self.first.forward(x).leaky_relu(0.2);
        self.out.forward(self.second.forward(h).leaky_relu(0.2))
    }
}

#[differentiable(wrt(critic))]
fn critic_loss(critic: &Critic, real: &Rows<2>, fake: &Rows<2>) -> Scalar {
    let (of_real, of_fake) = (critic.forward(real), critic.forward(fake));
    of_real.bce_with_logits(of_real.ones_like()) + of_fake.bce_with_logits(of_fake.zeros_like())
}

// The gradient flows through the critic, but `wrt` leaves it out. So nothing is computed for its
// weights, and there is nothing to freeze or to zero.
#[differentiable(wrt(generator))]
fn generator_loss(generator: &Generator, critic: &Critic, noise: &Rows<4>) -> Scalar {
    let scores = critic.forward(generator.forward(noise));
    scores.bce_with_logits(scores.ones_like())
}

/// `x` is normal, and `y` is `x² - 1` with a little noise.
fn real_points(rng: &mut Rng) -> Result<Rows<2>> {
    let x = Rows::<1>::normal((BATCH, Const), rng, Cpu)?;
    let y = x.square() - 1.0 + 0.1 * x.normal_like(rng);
    Ok(x.concat::<1, _, _>(y))
}

fn main() -> Result<()> {
    let rng = &mut Rng::new(0);
    let (mut generator, mut critic) = (Generator::new(rng)?, Critic::new(rng)?);
    let adam = |rate| {
        Adam::new(rate)
            .betas(0.5, 0.99)
            .schedule(Schedule::linear(STEPS))
    };
    let (mut for_generator, mut for_critic) = (adam(2e-3), adam(4e-3));

    for step in 0..=STEPS {
        let noise = Rows::normal((BATCH, Const), rng, Cpu)?;
        // A plain call keeps nothing for a backward pass, so there is nothing to detach.
        let (real, fake) = (real_points(rng)?, generator.forward(&noise));
        let (of_critic, gradients) = critic_loss::value_and_grad(&critic, &real, &fake)?;
        for_critic.step(&mut critic, &gradients)?;

        // Gradients are typed by their model, so giving these to the critic would not compile.
        let (of_generator, gradients) =
            generator_loss::value_and_grad(&generator, &critic, &noise)?;
        for_generator.step(&mut generator, &gradients)?;
        if step % 200 == 0 {
            println!("step {step:4}: critic {of_critic:.3}, generator {of_generator:.3}");
        }
    }

    // A generator that had collapsed onto one point could be near the curve, but with no spread.
    let points = generator.forward(&Rows::normal((Batch(2000), Const), rng, Cpu)?);
    let [x, y] = [0, 1].map(|column| points.narrow::<1, _>(column, One));
    let miss = (y - (x.square() - 1.0)).abs().mean();
    println!("deviation of x: {:.2}, for 1.00 in the data", x.std(1));
    println!("distance in y from the curve: {miss:.2}, for 0.08 in the data");
    Ok(())
}
