//! Continues a text, one token at a time.

use tapeless::Result;
use tapeless::prelude::*;

use crate::model::{Cache, Gpt2, Time, Vocab};

/// How the next token is chosen.
pub enum Choice {
    /// Always the likeliest.
    Greedy,
    /// At random.
    Sample {
        /// What the logits are divided by.
        temperature: f64,
        /// How many of the likeliest tokens can be drawn.
        top_k: usize,
        /// What draws them.
        rng: Rng,
    },
}

/// The tokens that follow a prompt, until the model's context is full.
pub struct Continuation<'a, E: Float, D: Device> {
    model: &'a Gpt2<E, D>,
    choice: Choice,
    caches: Vec<Cache<E, D>>,
    /// What the caches have not seen.
    unread: Vec<u32>,
}

impl<'a, E: Float, D: Device> Continuation<'a, E, D> {
    /// `prompt` has at least one token.
    pub fn new(model: &'a Gpt2<E, D>, prompt: &[u32], choice: Choice) -> Self {
        Self {
            model,
            choice,
            caches: vec![Cache::new(); model.h.len()],
            unread: prompt.to_vec(),
        }
    }

    fn advance(&mut self) -> Result<u32> {
        let tokens = self.model.tokens(&[&self.unread])?;
        let hidden = self.model.hidden(&tokens, &mut self.caches);
        let last = hidden.narrow::<1, _>(self.unread.len() - 1, Time(1));
        let logits = self.model.logits(&last).cast::<f32>();
        let token = self.choice.choose(&logits.reshape((logits.dim::<2>(),)))? as u32;
        self.unread = vec![token];
        Ok(token)
    }
}

impl<E: Float, D: Device> Iterator for Continuation<'_, E, D> {
    type Item = Result<u32>;

    fn next(&mut self) -> Option<Result<u32>> {
        let fits = self.caches[0].len() + self.unread.len() <= self.model.context();
        fits.then(|| self.advance())
    }
}

impl Choice {
    fn choose<D: Device>(&mut self, logits: &Tensor<shape![Vocab], f32, D>) -> Result<usize> {
        match self {
            Self::Greedy => logits.argmax::<0>().item(),
            Self::Sample {
                temperature,
                top_k,
                rng,
            } => {
                let (best, tokens) = logits.topk::<0, _>(Dyn(logits.element_count().min(*top_k)));
                let drawn = (best / *temperature).categorical::<0>(rng).item()?;
                Ok(tokens.to_vec()?[drawn])
            }
        }
    }
}
