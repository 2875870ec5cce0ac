//! Builds an MLP from a config file, trains it, and then shares it between eight threads:
//! `cargo run --release --example from_config -- examples/from_config.json`.

use std::error::Error;
use std::{env, fs, thread};

use tapeless::prelude::*;

// Sizes that are known only at run time. `Hidden` and `Batch` still never mix.
dim!(Batch, Hidden);

type Points = Tensor<shape![Batch, 2], f32, Cpu>;
type Labels = Tensor<shape![Batch], Index<Const<2>>, Cpu>;

// An enum with no fields is a plain setting, which a module may hold.
#[derive(Module, Copy)]
enum Activation {
    Relu,
    Gelu,
}

struct Config {
    width: Hidden,
    depth: usize,
    activation: Activation,
    dropout: f64,
    steps: usize,
}

impl Config {
    fn read(path: &str) -> Result<Self, Box<dyn Error>> {
        let text = fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
        let json: serde_json::Value =
            serde_json::from_str(&text).map_err(|error| format!("{path}: {error}"))?;
        let needs = |key, what| format!("{path}: `{key}` must be {what}");
        let count = |key| match json[key].as_u64() {
            Some(count) => Ok(count as usize),
            None => Err(needs(key, "a whole number")),
        };
        Ok(Self {
            width: Hidden(count("width")?),
            depth: count("depth")?,
            activation: match json["activation"].as_str() {
                Some("relu") => Activation::Relu,
                Some("gelu") => Activation::Gelu,
                _ => return Err(needs("activation", "relu or gelu").into()),
            },
            dropout: (json["dropout"].as_f64()).ok_or(needs("dropout", "a number"))?,
            steps: count("steps")?,
        })
    }
}

// `Linear<2, 24, ..>` is short for `LinearOf<Const<2>, Const<24>, ..>`, and so for every layer.
#[derive(Module)]
struct Mlp {
    input: LinearOf<Const<2>, Hidden, f32, Cpu>,
    hidden: Vec<LinearOf<Hidden, Hidden, f32, Cpu>>,
    output: LinearOf<Hidden, Const<2>, f32, Cpu>,
    activation: Activation,
    dropout: Dropout,
}

#[differentiable]
impl Mlp {
    fn new(config: &Config, rng: &mut Rng) -> tapeless::Result<Self> {
        let width = config.width;
        Ok(Self {
            input: LinearOf::with_dims(Const, width, rng, Cpu)?,
            hidden: (0..config.depth)
                .map(|_| LinearOf::with_dims(width, width, rng, Cpu))
                .collect::<Result<_, _>>()?,
            output: LinearOf::with_dims(width, Const, rng, Cpu)?,
            activation: config.activation,
            dropout: Dropout::new(config.dropout, rng)?,
        })
    }

    fn forward(&self, x: &Points) -> Tensor<shape![Batch, 2], f32, Cpu> {
        let mut h = self.input.forward(x);
        for layer in &self.hidden {
            let change = match self.activation {
                Activation::Relu => layer.forward(h).relu(),
                Activation::Gelu => layer.forward(h).gelu(),
            };
            h += self.dropout.forward(change);
        }
        self.output.forward(h)
    }
}

#[differentiable(wrt(model))]
fn loss(model: &Mlp, x: &Points, labels: &Labels) -> Tensor<shape![], f32, Cpu> {
    model.forward(x).cross_entropy(labels)
}

/// Random points, and whether each is outside a circle that holds half of them.
fn batch(rng: &mut Rng) -> tapeless::Result<(Points, Labels)> {
    let x = Points::normal((Batch(64), Const), rng, Cpu)?;
    let is_outside = x.square().sum_axis::<1>().gt(4f64.ln());
    Ok((x, is_outside.to_indices(Const)?))
}

fn accuracy(model: &Mlp, (x, labels): &(Points, Labels)) -> tapeless::Result<f32> {
    let is_right = model.forward(x).argmax::<1>().eq(labels);
    is_right.cast::<f32>().mean().item()
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1);
    let config = Config::read(&path.ok_or("name a config, such as examples/from_config.json")?)?;
    let mut rng = Rng::new(0);
    let mut model = Mlp::new(&config, &mut rng)?;
    println!("{}", Summary::of(&model));

    let mut optimizer = AdamW::new(1e-2).schedule(Schedule::cosine(config.steps as u64));
    for _ in 0..config.steps {
        let (x, labels) = batch(&mut rng)?;
        let (_, gradients) = loss::value_and_grad(&model, &x, &labels)?;
        optimizer.step(&mut model, &gradients)?;
    }

    // In evaluation nothing is written, so threads need only a reference, or an `Arc`.
    model.eval();
    let batches: Vec<_> = (0..8).map(|_| batch(&mut rng)).collect::<Result<_, _>>()?;
    let scores: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (batches.iter())
            .map(|batch| scope.spawn(|| accuracy(&model, batch)))
            .collect();
        let scores = threads.into_iter().map(|thread| thread.join().unwrap());
        scores.collect::<Result<_, _>>()
    })?;
    println!("test accuracy: {:.4}", scores.iter().sum::<f32>() / 8.0);
    Ok(())
}
