//! A tiny model on CUDA, against the CPU.

use resnet::Result;
use resnet::model::{Batch, Classes, ResNet};
use tapeless::prelude::*;

use crate::summaries::{assert_summary, images, of_gradients, summary};
use crate::{has_gpu, loss};

/// The loss and the gradients of a step of training, and then the logits in evaluation.
fn step<D: Device>(mut model: ResNet<D>, device: D) -> Result<Vec<(String, Vec<f64>)>> {
    let x = images([3, 36, 20], device)?;
    let labels = Tensor::from_indices(&[2, 0, 1], (Batch(3),), Classes(3), device)?;
    let (value, gradients) = loss::value_and_grad(&model, &x, &labels)?;
    let mut results = of_gradients(&model, &gradients)?;
    Sgd::new(0.01).step(&mut model, &gradients)?;
    model.eval();
    results.push(("loss".into(), vec![value.item()?.into()]));
    results.push(("logits".into(), summary(&model.forward(&x))?));
    Ok(results)
}

#[test]
fn a_step_of_a_tiny_model_is_the_cpus() -> Result<()> {
    if has_gpu() {
        let (model, gpu) = (
            ResNet::new(2, Classes(3), &mut Rng::new(0), Cpu)?,
            Cuda::open(0)?,
        );
        let on_cuda = step(model.to_device(gpu)?, gpu)?;
        for ((name, found), (_, expected)) in on_cuda.iter().zip(step(model, Cpu)?) {
            assert_summary(name, found, &expected, 1e-4);
        }
    }
    Ok(())
}
