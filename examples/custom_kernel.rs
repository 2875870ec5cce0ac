//! Trains through an activation whose two passes are CUDA kernels of our own:
//! `cargo run --release --example custom_kernel`. Without a GPU, put `tests/simulated-gpu` first.
//!
//! In PyTorch, a bug in such a kernel surfaces later, in whichever op next checks for errors. The
//! comment marked MISTAKE shows what tapeless says, on the first run and with no switch set.

use std::process::ExitCode;

use clap::Parser;
use tapeless::Result;
use tapeless::cuda::{CudaKernel, Grid};
use tapeless::prelude::*;

dim!(Batch);

type Column = Tensor<shape![Batch, 1], f32, Cuda>;
type Hidden = Tensor<shape![Batch, 16], f32, Cuda>;

const SNAKE: CudaKernel = CudaKernel::new(
    "snake",
    r#"extern "C" __global__ void snake(const float* x, size_t count, float* y) {
        size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
        if (i < count) y[i] = x[i] + sinf(x[i]) * sinf(x[i]);
    }"#,
);

const SNAKE_BACKWARD: CudaKernel = CudaKernel::new(
    "snake_backward",
    r#"extern "C" __global__ void snake_backward(
        const float* x, const float* upstream, size_t stride, size_t count, float* gradient
    ) {
        size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
        if (i < count) gradient[i] = upstream[i * stride] * (1 + sinf(2 * x[i]));
    }"#,
);

/// `x + sin²(x)`. The backward pass steps through its upstream gradient by `stride`.
#[differentiable(wrt(x), backward = snake_backward)]
fn snake(x: &Hidden, stride: usize) -> Result<(Hidden, (Hidden, usize))> {
    Ok((launch_snake(x)?, (x.clone(), stride)))
}

fn launch_snake(x: &Hidden) -> Result<Hidden> {
    let count = x.element_count();
    // SAFETY: the kernel reads `count` floats of `x`, and writes all `count` of its output.
    unsafe { SNAKE.launch(x.device(), Grid::covering(count), &[x, &count], x.shape()) }
}

// MISTAKE: run with `--wrong-stride`, and this kernel reads far outside `upstream`. The launch
// returns, and the rest of the backward pass and the optimizer are queued behind it. The first
// error still names the kernel, the pass and the launch below:
//
//     error: `snake_backward` failed in the backward pass at examples/custom_kernel.rs:62:24: this
//     kernel faulted: an illegal memory access was encountered (CUDA_ERROR_ILLEGAL_ADDRESS); this
//     came to light in ...
fn snake_backward((x, stride): (Hidden, usize), upstream: &Hidden) -> Result<Hidden> {
    let count = x.element_count();
    let grid = Grid::covering(count);
    // SAFETY: tensors arrive contiguous, so with a stride of 1 the kernel reads `count` floats of
    // each, and writes all `count` of its output. Any other stride breaks this on purpose.
    unsafe {
        SNAKE_BACKWARD.launch(
            x.device(),
            grid,
            &[&x, upstream, &stride, &count],
            x.shape(),
        )
    }
}

#[derive(Module)]
struct Model {
    hidden: Linear<1, 16, f32, Cuda>,
    out: Linear<16, 1, f32, Cuda>,
}

#[differentiable(wrt(model))]
fn loss(
    model: &Model,
    x: &Column,
    y: &Column,
    stride: usize,
) -> Result<Tensor<shape![], f32, Cuda>> {
    let hidden = snake(model.hidden.forward(x), stride)?;
    Ok(model.out.forward(hidden).mse(y))
}

fn train(options: &Options) -> Result<()> {
    let (gpu, mut rng) = (Cuda::open(0)?, Rng::new(0));
    let mut model = Model {
        hidden: Linear::new(&mut rng, gpu)?,
        out: Linear::new(&mut rng, gpu)?,
    };
    let mut optimizer = AdamW::new(0.03);
    let x = Column::uniform((Batch(64), Const), -3.0..3.0, &mut rng, gpu)?;
    let y = (&x * 2.0).cos();
    // Hardware faults only on memory that is not mapped, so the wrong stride is a huge one.
    let stride = if options.wrong_stride { 1 << 36 } else { 1 };
    for step in 1..=options.steps {
        let (value, gradients) = loss::value_and_grad(&model, &x, &y, stride)?;
        optimizer.step(&mut model, &gradients)?;
        if step == 1 || step % 50 == 0 || step == options.steps {
            println!("step {step}: loss {:.4}", value.item()?);
        }
    }
    Ok(())
}

/// Fits a cosine with an activation that is written in CUDA C.
#[derive(Parser)]
struct Options {
    /// How many steps to take.
    #[arg(long, default_value_t = 150)]
    steps: u64,
    /// Make the backward kernel read out of bounds.
    #[arg(long)]
    wrong_stride: bool,
}

fn main() -> ExitCode {
    if let Err(error) = train(&Options::parse()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
