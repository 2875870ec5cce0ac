//! A small Llama, with RMS norm, rotary embeddings, grouped-query attention and SwiGLU, learns to
//! repeat a prompt, and decodes with a KV cache: `cargo run --release --example llama`.

mod common;

use clap::Parser;
use tapeless::Result;
use tapeless::prelude::*;

use crate::common::DeviceName;

const VOCABULARY: usize = 10;
const WIDTH: usize = 32;
const HEADS: usize = 4;
/// How many heads the keys and the values have.
const GROUPS: usize = 2;
const SHARED: usize = WIDTH / HEADS * GROUPS;
const PROMPT: Time = Time(4);

dim!(Batch, Time);

type Tokens<D> = Tensor<shape![Batch, Time], Index<Const<VOCABULARY>>, D>;
type Vectors<const N: usize, D> = Tensor<shape![Batch, Time, { N }], f32, D>;
type Cache<D> = KvCache<Batch, Const<GROUPS>, Per<Const<SHARED>, Const<GROUPS>>, f32, D>;

#[derive(Module)]
struct Block<D: Device> {
    attention_norm: RmsNorm<WIDTH, f32, D>,
    query: Linear<WIDTH, WIDTH, f32, D>,
    key: Linear<WIDTH, SHARED, f32, D>,
    value: Linear<WIDTH, SHARED, f32, D>,
    out: Linear<WIDTH, WIDTH, f32, D>,
    mlp_norm: RmsNorm<WIDTH, f32, D>,
    gate: Linear<WIDTH, 48, f32, D>,
    up: Linear<WIDTH, 48, f32, D>,
    down: Linear<48, WIDTH, f32, D>,
}

#[differentiable]
impl<D: Device> Block<D> {
    fn new(rng: &mut Rng, device: D) -> Result<Self> {
        Ok(Self {
            attention_norm: RmsNorm::new(device)?,
            query: Linear::new(rng, device)?.without_bias(),
            key: Linear::new(rng, device)?.without_bias(),
            value: Linear::new(rng, device)?.without_bias(),
            out: Linear::new(rng, device)?.without_bias(),
            mlp_norm: RmsNorm::new(device)?,
            gate: Linear::new(rng, device)?.without_bias(),
            up: Linear::new(rng, device)?.without_bias(),
            down: Linear::new(rng, device)?.without_bias(),
        })
    }

    fn forward(&self, x: &Vectors<WIDTH, D>, cache: &mut Cache<D>) -> Vectors<WIDTH, D> {
        let (h, start) = (self.attention_norm.forward(x), cache.len());
        let q = self.query.forward(h).split_heads(Const::<HEADS>);
        let k = self.key.forward(h).split_heads(Const::<GROUPS>);
        let v = self.value.forward(h).split_heads(Const::<GROUPS>);
        let (q, k) = (q.rotary(start, 100.0), k.rotary(start, 100.0));
        // The cache holds each group once.
        let (k, v) = extend_cache(k, v, cache);
        let attended = q.causal_attention(k.repeat_heads(q), v.repeat_heads(q));
        let x = x + self.out.forward(attended.merge_heads());

        let h = self.mlp_norm.forward(x);
        let gated = self.gate.forward(h).silu() * self.up.forward(h);
        x + self.down.forward(gated)
    }
}

#[derive(Module)]
struct Llama<D: Device> {
    embedding: Embedding<VOCABULARY, WIDTH, f32, D>,
    blocks: [Block<D>; 2],
    norm: RmsNorm<WIDTH, f32, D>,
    head: Linear<WIDTH, VOCABULARY, f32, D>,
}

#[differentiable]
impl<D: Device> Llama<D> {
    /// The logits of the token after each. With empty caches, this is the pass that training takes.
    fn forward(&self, tokens: &Tokens<D>, caches: &mut [Cache<D>; 2]) -> Vectors<VOCABULARY, D> {
        let mut h = self.embedding.forward(tokens);
        for (block, cache) in self.blocks.iter().zip(caches) {
            h = block.forward(h, cache);
        }
        self.head.forward(self.norm.forward(h))
    }

    /// The logits of each token of `answer`, from one pass over the prompt and the answer.
    fn score(&self, prompt: &Tokens<D>, answer: &Tokens<D>) -> Vectors<VOCABULARY, D> {
        let whole = prompt.concat::<1, Time, _>(answer);
        let logits = self.forward(whole, &mut [Cache::new(), Cache::new()]);
        logits.narrow::<1, _>(PROMPT.size() - 1, answer.dim::<1>())
    }
}

#[differentiable(wrt(model))]
fn loss<D: Device>(model: &Llama<D>, prompt: &Tokens<D>) -> Tensor<shape![], f32, D> {
    model.score(prompt, prompt).cross_entropy(prompt)
}

/// The logits of each step of greedy decoding. After the prompt, a step reads one token.
fn decode<D: Device>(model: &Llama<D>, prompt: &Tokens<D>) -> Vectors<VOCABULARY, D> {
    let (mut caches, mut unread, mut steps) = (Default::default(), prompt.clone(), Vec::new());
    for _ in 0..PROMPT.size() {
        let logits = model.forward(&unread, &mut caches);
        let last = logits.narrow::<1, _>(logits.sizes()[1] - 1, Time(1));
        unread = last.argmax::<-1>();
        steps.push(last);
    }
    steps.concat_all::<1, Time>()
}

fn train<D: Device>(steps: u64, device: D) -> Result<()> {
    let rng = &mut Rng::new(0);
    let mut model = Llama {
        embedding: Embedding::new(rng, device)?,
        blocks: [Block::new(rng, device)?, Block::new(rng, device)?],
        norm: RmsNorm::new(device)?,
        head: Linear::new(rng, device)?.without_bias(),
    };
    let mut optimizer = AdamW::new(1e-2).schedule(Schedule::cosine(steps));
    let mut prompts = || Tokens::randint((Batch(16), PROMPT), Const, rng, device);
    for step in 1..=steps {
        let (value, gradients) = loss::value_and_grad(&model, &prompts()?)?;
        optimizer.step(&mut model, &gradients)?;
        if step == 1 || step % 20 == 0 || step == steps {
            println!("step {step:3}: loss {value}");
        }
    }

    let prompt = prompts()?;
    let logits = decode(&model, &prompt);
    let answer = logits.argmax::<-1>();
    let first = |tokens: &Tokens<D>| tokens.narrow::<0, _>(0, One).squeeze::<0>();
    println!("{} is answered by {}", first(&prompt), first(&answer));
    let gap = (model.score(&prompt, &answer) - logits)
        .abs()
        .max()
        .item()?;
    println!("largest difference from one whole pass: {gap:.6}");
    let is_right = answer.eq(&prompt);
    println!("test accuracy: {}", is_right.cast::<f32>().mean());
    Ok(())
}

/// Trains a small Llama to repeat four digits.
#[derive(Parser)]
struct Options {
    /// Where to train.
    #[arg(long, value_enum, default_value_t = DeviceName::Cpu)]
    device: DeviceName,
    /// How many batches to train on.
    #[arg(long, default_value_t = 100)]
    steps: u64,
}

fn main() -> Result<()> {
    let options = Options::parse();
    match options.device {
        DeviceName::Cpu => train(options.steps, Cpu),
        DeviceName::Cuda => train(options.steps, Cuda::open(0)?),
    }
}
