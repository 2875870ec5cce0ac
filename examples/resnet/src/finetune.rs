//! Trains a new head. The rest of the model stays as it is, so it sees each image only once.

use indicatif::ProgressBar;
use tapeless::data::Batches;
use tapeless::prelude::*;

use crate::Result;
use crate::folder::Example;
use crate::model::{Batch, Classes, Features, Head, Labels};
use crate::pretrained::Pretrained;

const IMAGES_AT_ONCE: usize = 16;

#[differentiable(wrt(head))]
fn loss<D: Device>(
    head: &Head<D>,
    x: &Features<D>,
    labels: &Labels<D>,
) -> Tensor<shape![], f32, D> {
    head.forward(x).cross_entropy(labels)
}

/// Images as the head sees them.
#[derive(Debug)]
pub struct Encoded<D: Device> {
    /// A row for each image.
    pub features: Features<D>,
    /// The class of each.
    pub labels: Labels<D>,
}

impl<D: Device> Encoded<D> {
    /// Runs the model up to its head, while another thread decodes the next images.
    pub fn new(
        pretrained: &Pretrained<D>,
        examples: &[Example],
        classes: Classes,
        progress: &ProgressBar,
    ) -> Result<Self> {
        let Pretrained { model, config } = pretrained;
        let (device, preprocessing) = (model.fc.weight.device(), config.preprocessing);
        let (paths, labels): (Vec<_>, Vec<_>) = examples.iter().cloned().unzip();
        let batches = Batches::new(paths.len(), IMAGES_AT_ONCE)?.prefetch(move |chosen, _| {
            let paths: Vec<_> = chosen.iter().map(|&at| &paths[at]).collect();
            preprocessing.load(&paths, device)
        });
        let mut features = Vec::new();
        for images in batches {
            let images = images?;
            features.extend(model.features(&images).to_vec()?);
            progress.inc(images.sizes()[0] as u64);
        }
        let (batch, width) = (Batch(labels.len()), model.fc.weight.dim::<1>());
        Ok(Self {
            features: Tensor::from_slice(&features, (batch, width), device)?,
            labels: Tensor::from_indices(&labels, (batch,), classes, device)?,
        })
    }

    /// A head trained by AdamW from zero, and the loss of each step.
    pub fn fit(
        &self,
        classes: Classes,
        batches: Batches,
        learning_rate: f64,
    ) -> Result<(Head<D>, Vec<f32>)> {
        let (device, all) = (self.features.device(), self.features.dim::<0>());
        let weight = Tensor::zeros((classes, self.features.dim::<1>()), device)?;
        let mut head = Head {
            weight: Param::new(weight),
            bias: Some(Param::new(Tensor::zeros((classes,), device)?)),
        };
        let mut optimizer = AdamW::new(learning_rate);
        let mut losses = Vec::new();
        for chosen in batches {
            let chosen = Tensor::from_indices(&chosen, (Batch(chosen.len()),), all, device)?;
            let x = self.features.index_select::<0, _>(&chosen);
            let labels = self.labels.index_select::<0, _>(&chosen);
            let (value, gradients) = loss::value_and_grad(&head, &x, &labels)?;
            optimizer.step(&mut head, &gradients)?;
            losses.push(value.item()?);
        }
        Ok((head, losses))
    }

    /// The mean loss of `head`, and the share of images that it gets right.
    pub fn score(&self, head: &Head<D>) -> Result<(f32, f32)> {
        let logits = head.forward(&self.features);
        let is_right = logits.argmax::<1>().eq(&self.labels);
        let loss = logits.cross_entropy(&self.labels).item()?;
        Ok((loss, is_right.cast::<f32>().mean().item()?))
    }
}
