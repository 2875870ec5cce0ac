//! The model against timm's, CUDA against the CPU, and the command line.

mod against_timm;
mod command_line;
#[path = "../../../hub/mod.rs"]
mod hub;
mod on_cuda;
mod summaries;

use std::io::Write;

use resnet::model::{Images, Labels, ResNet};
use tapeless::prelude::*;

const PICTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/resnet/picture.png");

#[differentiable(wrt(model))]
fn loss<D: Device>(
    model: &ResNet<D>,
    x: &Images<D>,
    labels: &Labels<D>,
) -> Tensor<shape![], f32, D> {
    model.forward(x).cross_entropy(labels)
}

/// Whether there is a GPU, real or simulated. If not, this says so past the capture of output.
fn has_gpu() -> bool {
    let names = ["TAPELESS_SIMULATED_GPU", "TAPELESS_REAL_GPU"];
    let has_gpu = names.iter().any(|name| std::env::var_os(name).is_some());
    if !has_gpu {
        let _ = writeln!(
            std::io::stderr(),
            "SKIPPED on CUDA: use tests/simulated-gpu"
        );
    }
    has_gpu
}
