//! A model's files, as Hugging Face lays them out.

use std::fs;
use std::path::{Path, PathBuf};

use tapeless::prelude::*;
use tapeless::weights::{self, Mapping};

use crate::Result;
use crate::config::Config;
use crate::hub::Source;
use crate::model::Gpt2;
use crate::text::{self, Tokenizer};

const REPOSITORY: &str = "openai-community/gpt2";
const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";

/// A configuration and a tokenizer, and the weights that go with them.
pub struct Pretrained {
    /// What the weights fit.
    pub config: Config,
    /// Turns text into the model's tokens, and back.
    pub tokenizer: Tokenizer,
    config_text: String,
    tokenizer_text: String,
    weights: PathBuf,
}

impl Pretrained {
    /// The model in `folder`, or else GPT-2 from the hub.
    pub fn open(folder: Option<&Path>) -> Result<Self> {
        let source = Source::new(folder, REPOSITORY);
        let unusable = |path: &Path, cause| format!("cannot use {}: {cause}", path.display());
        let path = source.file(CONFIG)?;
        let config_text = text::read(&path)?;
        let config = Config::parse(&config_text).map_err(|cause| unusable(&path, cause))?;
        let path = source.file(TOKENIZER)?;
        let tokenizer_text = text::read(&path)?;
        let tokenizer = Tokenizer::parse(&tokenizer_text);
        Ok(Self {
            config,
            tokenizer: tokenizer.map_err(|cause| unusable(&path, cause.to_string()))?,
            config_text,
            tokenizer_text,
            weights: source.weights()?,
        })
    }

    /// The model, in evaluation mode. `rng` seeds its dropout.
    pub fn load<E: Float, D: Device>(&self, rng: &mut Rng, device: D) -> Result<Gpt2<E, D>> {
        let mapping = self.mapping()?;
        let mut model = Gpt2::new(&self.config, rng, device)?;
        mapping.load(&mut model, &self.weights)?;
        model.eval();
        device.release_cached_memory();
        Ok(model)
    }

    /// Makes `folder` a model that [`open`](Self::open) and `transformers` can both read.
    pub fn save<E: Float, D: Device>(&self, model: &Gpt2<E, D>, folder: &Path) -> Result<()> {
        for (name, text) in [
            (CONFIG, &self.config_text),
            (TOKENIZER, &self.tokenizer_text),
        ] {
            let path = folder.join(name);
            fs::write(&path, text)
                .map_err(|it| format!("cannot write {}: {it}", path.display()))?;
        }
        Ok(layout().save(model, folder.join("model.safetensors"))?)
    }

    fn mapping(&self) -> Result<Mapping> {
        let tensors = weights::sizes(&self.weights)?;
        // A wrong configuration must not take all the memory before loading can refuse it.
        let counts = tensors
            .iter()
            .map(|(_, sizes)| sizes.iter().product::<usize>() as u128);
        let (needed, stored) = (self.config.matrix_elements(), counts.sum::<u128>());
        if needed > 2 * stored {
            let path = self.weights.display();
            return Err(
                format!("{CONFIG} asks for {needed} weights, but {path} has {stored}").into(),
            );
        }
        // `save_pretrained` writes this prefix, which the original checkpoint lacks.
        Ok(
            match tensors
                .iter()
                .any(|(name, _)| name.starts_with("transformer."))
            {
                true => layout().rename("*", "transformer.*"),
                false => layout(),
            },
        )
    }
}

/// GPT-2's linear layers are stored as `[In, Out]`. Some files also have each block's causal mask,
/// and a second copy of the embedding.
pub fn layout() -> Mapping {
    Mapping::new()
        .transpose("h.*.c_*.weight")
        .ignore("*.attn.bias")
        .ignore("*.attn.masked_bias")
        .ignore("lm_head.weight")
}
