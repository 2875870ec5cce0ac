//! The network. Its fields have the names that Hugging Face's checkpoints use.

#![allow(missing_docs)]

use tapeless::Result;
use tapeless::prelude::*;

use crate::config::Config;
use crate::lora::Lora;

dim!(pub Batch, pub Time, pub Vocab, pub Context, pub Width, pub Heads, pub Qkv, pub Inner);

pub type Tokens<D> = Tensor<shape![Batch, Time], Index<Vocab>, D>;
pub type Hidden<E, D> = Tensor<shape![Batch, Time, Width], E, D>;
pub type Logits<E, D> = Tensor<shape![Batch, Time, Vocab], E, D>;
pub type Cache<E, D> = KvCache<Batch, Heads, Per<Width, Heads>, E, D>;

#[derive(Module)]
pub struct Gpt2<E: Float, D: Device> {
    /// Embeds tokens, and is also the output layer.
    pub wte: EmbeddingOf<Vocab, Width, E, D>,
    pub wpe: EmbeddingOf<Context, Width, E, D>,
    pub drop: Dropout,
    pub h: Vec<Block<E, D>>,
    pub ln_f: LayerNormOf<Width, E, D>,
}

#[derive(Module)]
pub struct Block<E: Float, D: Device> {
    pub ln_1: LayerNormOf<Width, E, D>,
    pub attn: Attention<E, D>,
    pub ln_2: LayerNormOf<Width, E, D>,
    pub mlp: Mlp<E, D>,
    pub drop: Dropout,
}

#[derive(Module)]
pub struct Attention<E: Float, D: Device> {
    /// Makes the queries, keys and values, side by side.
    pub c_attn: LinearOf<Width, Qkv, E, D>,
    pub lora: Option<Lora<Width, Qkv, E, D>>,
    pub c_proj: LinearOf<Width, Width, E, D>,
    pub heads: Heads,
}

#[derive(Module)]
pub struct Mlp<E: Float, D: Device> {
    pub c_fc: LinearOf<Width, Inner, E, D>,
    pub c_proj: LinearOf<Inner, Width, E, D>,
}

/// The mean cross-entropy of each of `targets`, given `inputs` up to its position.
#[differentiable(wrt(model))]
pub fn loss<E: Float, D: Device>(
    model: &Gpt2<E, D>,
    inputs: &Tokens<D>,
    targets: &Tokens<D>,
) -> Tensor<shape![], f32, D> {
    model.forward(inputs).cast::<f32>().cross_entropy(targets)
}

#[differentiable]
impl<E: Float, D: Device> Gpt2<E, D> {
    /// Scores the token that follows each of `tokens`.
    pub fn forward(&self, tokens: &Tokens<D>) -> Logits<E, D> {
        let mut caches = vec![Cache::<E, D>::new(); self.h.len()];
        self.logits(self.hidden(tokens, &mut caches))
    }

    /// The last layer's state at each of `tokens`, which follow those in each block's cache.
    pub fn hidden(&self, tokens: &Tokens<D>, caches: &mut [Cache<E, D>]) -> Hidden<E, D> {
        let positions = self
            .wpe
            .weight
            .narrow::<0, Time>(caches[0].len(), tokens.dim::<1>());
        let mut x = self.drop.forward(self.wte.forward(tokens) + positions);
        for (block, cache) in self.h.iter().zip(caches) {
            x = block.forward(x, cache);
        }
        self.ln_f.forward(x)
    }

    pub fn logits(&self, hidden: &Hidden<E, D>) -> Logits<E, D> {
        hidden.linear(&self.wte.weight, None)
    }
}

#[differentiable]
impl<E: Float, D: Device> Block<E, D> {
    fn forward(&self, x: &Hidden<E, D>, cache: &mut Cache<E, D>) -> Hidden<E, D> {
        let x = x + self
            .drop
            .forward(self.attn.forward(self.ln_1.forward(x), cache));
        x + self.drop.forward(self.mlp.forward(self.ln_2.forward(x)))
    }
}

#[differentiable]
impl<E: Float, D: Device> Attention<E, D> {
    fn forward(&self, x: &Hidden<E, D>, cache: &mut Cache<E, D>) -> Hidden<E, D> {
        let mut qkv = self.c_attn.forward(x);
        if let Some(lora) = &self.lora {
            qkv += lora.forward(x);
        }
        let parts = qkv.split::<2, Width>(x.dim::<2>());
        let queries = parts[0].split_heads(self.heads);
        let keys = parts[1].split_heads(self.heads);
        let values = parts[2].split_heads(self.heads);
        self.c_proj
            .forward(cached_attention(queries, keys, values, cache).merge_heads())
    }
}

#[differentiable]
impl<E: Float, D: Device> Mlp<E, D> {
    fn forward(&self, x: &Hidden<E, D>) -> Hidden<E, D> {
        self.c_proj.forward(self.c_fc.forward(x).gelu_tanh())
    }
}

impl<E: Float, D: Device> Gpt2<E, D> {
    /// A model with the layers' own random weights.
    pub fn new(config: &Config, rng: &mut Rng, device: D) -> Result<Self> {
        let blocks = (0..config.layers).map(|_| Block::new(config, rng, device));
        Ok(Self {
            h: blocks.collect::<Result<_>>()?,
            wte: EmbeddingOf::with_dims(config.vocab, config.width, rng, device)?,
            wpe: EmbeddingOf::with_dims(config.context, config.width, rng, device)?,
            drop: Dropout::new(config.dropout, rng)?,
            ln_f: layer_norm(config, device)?,
        })
    }

    /// The most tokens that it can see at once.
    pub fn context(&self) -> usize {
        self.wpe.weight.sizes()[0]
    }

    /// Rows of equal length as the model's input, each id checked against its vocabulary.
    pub fn tokens(&self, rows: &[&[u32]]) -> Result<Tokens<D>> {
        let shape = (
            Batch(rows.len()),
            Time(rows.first().map_or(0, |row| row.len())),
        );
        let table = &self.wte.weight;
        Tensor::from_indices(&rows.concat(), shape, table.dim::<0>(), table.device())
    }
}

impl<E: Float, D: Device> Block<E, D> {
    fn new(config: &Config, rng: &mut Rng, device: D) -> Result<Self> {
        let (width, inner) = (config.width, config.inner);
        Ok(Self {
            ln_1: layer_norm(config, device)?,
            attn: Attention {
                c_attn: LinearOf::with_dims(width, Qkv(3 * width.size()), rng, device)?,
                lora: None,
                c_proj: LinearOf::with_dims(width, width, rng, device)?,
                heads: config.heads,
            },
            ln_2: layer_norm(config, device)?,
            mlp: Mlp {
                c_fc: LinearOf::with_dims(width, inner, rng, device)?,
                c_proj: LinearOf::with_dims(inner, width, rng, device)?,
            },
            drop: Dropout::new(config.dropout, rng)?,
        })
    }
}

fn layer_norm<E: Float, D: Device>(config: &Config, device: D) -> Result<LayerNormOf<Width, E, D>> {
    let mut norm = LayerNormOf::with_dims(config.width, device)?;
    norm.eps = config.norm_epsilon;
    Ok(norm)
}
