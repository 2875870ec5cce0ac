//! Low-rank adapters (LoRA), which train a small change to a frozen layer.

use tapeless::Result;
use tapeless::prelude::*;

use crate::model::Gpt2;

dim!(
    /// The narrow axis between the two factors of an adapter.
    pub Rank
);

/// Adds `up × down` to the weight of a layer from `In` to `Out`.
#[derive(Module)]
pub struct Lora<In: Dim, Out: Dim, E: Float, D: Device> {
    /// It starts as a linear layer's weight does.
    pub down: Param<shape![Rank, In], E, D>,
    /// It starts at zero, so that a new adapter changes nothing.
    pub up: Param<shape![Out, Rank], E, D>,
}

#[differentiable]
impl<In: Dim, Out: Dim, E: Float, D: Device> Lora<In, Out, E, D> {
    /// What to add to the layer's output.
    pub fn forward<B: Dim, T: Dim>(
        &self,
        x: &Tensor<shape![B, T, In], E, D>,
    ) -> Tensor<shape![B, T, Out], E, D> {
        x.linear(&self.down, None).linear(&self.up, None)
    }
}

impl<E: Float, D: Device> Gpt2<E, D> {
    /// Freezes the model, and gives each block an adapter for its queries, keys and values.
    pub fn add_adapters(&mut self, rank: Rank, rng: &mut Rng) -> Result<()> {
        self.freeze();
        for block in &mut self.h {
            let weight = &block.attn.c_attn.weight;
            let ((outputs, inputs), device) = (weight.shape(), weight.device());
            block.attn.lora = Some(Lora {
                down: LinearOf::with_dims(inputs, rank, rng, device)?.weight,
                up: Param::new(Tensor::zeros((outputs, rank), device)?),
            });
        }
        Ok(())
    }

    /// Folds each adapter into its layer, which leaves a plain GPT-2 that computes the same.
    pub fn merge_adapters(&mut self) -> Result<()> {
        for block in &mut self.h {
            if let Some(lora) = block.attn.lora.take() {
                let weight = &mut block.attn.c_attn.weight;
                weight.set(lora.up.matmul(&lora.down) + &*weight)?;
            }
        }
        Ok(())
    }
}
