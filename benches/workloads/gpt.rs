//! `gpt`: four blocks in the style of GPT-2, with the output tied to the embedding.

use tapeless::Result;
use tapeless::prelude::*;

use super::{Batch, Scalar, Scale, Workload, adamw, random_indices};

const LAYERS: usize = 4;
const LENGTH: usize = 128;

type Positions = shape![Batch, { LENGTH }];
type Token = Index<Const<256>>;
type Hidden<D> = Tensor<shape![Batch, { LENGTH }, 128], f32, D>;

#[derive(Module)]
pub struct Gpt<D: Device> {
    tokens: Embedding<256, 128, f32, D>,
    positions: Param<shape![{ LENGTH }, 128], f32, D>,
    blocks: Vec<Block<D>>,
    norm: LayerNorm<128, f32, D>,
}

#[derive(Module)]
struct Block<D: Device> {
    attention_norm: LayerNorm<128, f32, D>,
    qkv: Linear<128, 384, f32, D>,
    projection: Linear<128, 128, f32, D>,
    mlp_norm: LayerNorm<128, f32, D>,
    up: Linear<128, 512, f32, D>,
    down: Linear<512, 128, f32, D>,
}

#[derive(Module)]
pub struct Text<D: Device> {
    x: Buffer<Positions, Token, D>,
    labels: Buffer<Positions, Token, D>,
}

impl<D: Device> Block<D> {
    fn new(rng: &mut Rng, device: D) -> Result<Self> {
        Ok(Self {
            attention_norm: LayerNorm::new(device)?,
            qkv: Linear::new(rng, device)?,
            projection: Linear::new(rng, device)?,
            mlp_norm: LayerNorm::new(device)?,
            up: Linear::new(rng, device)?,
            down: Linear::new(rng, device)?,
        })
    }

    #[differentiable]
    fn forward(&self, x: &Hidden<D>) -> Hidden<D> {
        let qkv = self.qkv.forward(self.attention_norm.forward(x));
        let parts = qkv.split::<2, _>(Const::<128>);
        let queries = parts[0].split_heads(Const::<4>);
        let keys = parts[1].split_heads(Const::<4>);
        let values = parts[2].split_heads(Const::<4>);
        let attended = queries.causal_attention(keys, values).merge_heads();
        let x = x + self.projection.forward(attended);
        x + self
            .down
            .forward(self.up.forward(self.mlp_norm.forward(x)).gelu_tanh())
    }
}

#[differentiable(wrt(model))]
fn loss<D: Device>(
    model: &Gpt<D>,
    x: &Tensor<Positions, Token, D>,
    labels: &Tensor<Positions, Token, D>,
) -> Scalar<f32, D> {
    let mut h = model.tokens.forward(x) + &model.positions;
    for block in &model.blocks {
        h = block.forward(h);
    }
    let logits = model.norm.forward(h).linear(&model.tokens.weight, None);
    logits.cross_entropy(labels)
}

pub fn workload<D: Device>(scale: Scale, device: D) -> Result<Workload<Gpt<D>, Text<D>, f32, D>> {
    let (rng, batch) = (&mut Rng::new(0), scale.of(8));
    let small = Init::Normal { std: 0.02 };
    let mut model = Gpt {
        tokens: Embedding::new(rng, device)?,
        positions: Param::new(small.tensor((Const, Const), rng, device)?),
        blocks: (0..LAYERS)
            .map(|_| Block::new(rng, device))
            .collect::<Result<_>>()?,
        norm: LayerNorm::new(device)?,
    };
    small.apply(&mut model.tokens, rng)?;
    let mut tokens = || random_indices((Batch(batch), Const), batch * LENGTH, Const, rng, device);
    Ok(Workload {
        model,
        data: Text {
            x: tokens()?,
            labels: tokens()?,
        },
        value_and_grad: |model, data| {
            loss::value_and_grad(model, &data.x.get(), &data.labels.get())
        },
        optimizer: adamw(),
    })
}
