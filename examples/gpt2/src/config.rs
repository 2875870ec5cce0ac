//! The sizes of a model, from its `config.json`.

use serde_json::{Value, json};

use crate::model::{Context, Heads, Inner, Vocab, Width};

/// What [`Gpt2::new`](crate::model::Gpt2::new) builds.
#[derive(Clone, Debug)]
pub struct Config {
    /// How many tokens there are.
    pub vocab: Vocab,
    /// The most tokens that it can see at once.
    pub context: Context,
    /// The size of each token's state.
    pub width: Width,
    /// The size of each MLP's hidden layer.
    pub inner: Inner,
    /// How many attention heads share the width.
    pub heads: Heads,
    /// How many blocks there are.
    pub layers: usize,
    /// What layer norm adds to each variance.
    pub norm_epsilon: f64,
    /// For the embeddings and each block's two outputs. It is 0 whatever the file says.
    pub dropout: f64,
    /// The token that stands between documents.
    pub end_of_text: u32,
}

impl Config {
    /// Reads Hugging Face's form, and refuses the variants of GPT-2 that this model is not.
    pub fn parse(text: &str) -> Result<Self, String> {
        let file: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("it is not JSON: {error}"))?;
        for (key, supported) in [
            ("model_type", json!("gpt2")),
            ("activation_function", json!("gelu_new")),
            ("scale_attn_weights", json!(true)),
            ("scale_attn_by_inverse_layer_idx", json!(false)),
            ("tie_word_embeddings", json!(true)),
        ] {
            if let Some(found) = file.get(key).filter(|&found| *found != supported) {
                return Err(format!(
                    "`{key}` is {found}, but only {supported} is supported"
                ));
            }
        }
        let whole = |key: &str| file[key].as_u64().and_then(|it| u32::try_from(it).ok());
        let size = |key: &str| match whole(key) {
            Some(size @ 1..) => Ok(size as usize),
            _ => Err(format!("`{key}` must be a size, but is {}", file[key])),
        };
        let (width, heads) = (size("n_embd")?, size("n_head")?);
        if !width.is_multiple_of(heads) {
            return Err(format!("{heads} heads cannot share a width of {width}"));
        }
        let norm_epsilon = file
            .get("layer_norm_epsilon")
            .map_or(Some(1e-5), Value::as_f64);
        let vocab = size("vocab_size")?;
        Ok(Self {
            vocab: Vocab(vocab),
            context: Context(size("n_positions")?),
            width: Width(width),
            inner: Inner(match file["n_inner"] {
                Value::Null => 4 * width,
                _ => size("n_inner")?,
            }),
            heads: Heads(heads),
            layers: size("n_layer")?,
            norm_epsilon: norm_epsilon
                .filter(|&epsilon| epsilon >= 0.0)
                .ok_or("`layer_norm_epsilon` must be a number, and not negative")?,
            dropout: 0.0,
            end_of_text: whole("eos_token_id").unwrap_or(vocab as u32 - 1),
        })
    }

    /// How many numbers the model's matrices hold.
    pub fn matrix_elements(&self) -> u128 {
        let sizes = [
            self.vocab.0,
            self.context.0,
            self.width.0,
            self.inner.0,
            self.layers,
        ];
        let [vocab, context, width, inner, layers] = sizes.map(|size| size as u128);
        width * (vocab + context + layers * (4 * width + 2 * inner))
    }
}
