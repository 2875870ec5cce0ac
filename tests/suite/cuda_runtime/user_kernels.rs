//! Launching kernels that users write.

use tapeless::ErrorKind::{GradientDropped, InvalidArgument, InvalidKernel};
use tapeless::Result;
use tapeless::cuda::{CudaKernel, Grid, KernelArgument};
use tapeless::prelude::*;

use super::{SCALE, Vector, assert_fails, scale, vector};
use crate::support::{Outcome, gpu};

#[test]
fn a_kernel_covers_many_blocks() -> Outcome {
    let Some(gpu) = gpu() else { return Ok(()) };
    let values: Vec<_> = (0..1000_u16).map(f32::from).collect();
    let halves: Vec<_> = values.iter().map(|value| value / 2.0).collect();
    assert_eq!(scale(&vector(&values, gpu)?, 0.5)?.to_vec()?, halves);
    Ok(())
}

#[test]
fn two_kernels_may_share_a_name() -> Outcome {
    let Some(gpu) = gpu() else { return Ok(()) };
    for value in [1, 2] {
        let source = format!(r#"extern "C" __global__ void constant(int* y) {{ *y = {value}; }}"#);
        let kernel = CudaKernel::new("constant", source.leak());
        // SAFETY: one thread writes the one element.
        let y: Tensor<(), i32, _> =
            unsafe { kernel.launch(gpu, Grid::new([1; 3], [1; 3]), &[], ()) }?;
        assert_eq!(y.item()?, value);
    }
    Ok(())
}

#[test]
fn every_scalar_arrives_and_outputs_come_as_a_tuple() -> Outcome {
    const ECHO: CudaKernel = CudaKernel::new(
        "echo",
        r#"extern "C" __global__ void echo(
            bool a, unsigned char b, int c, unsigned d, long long e, unsigned long long f, float g,
            double h, unsigned short i, unsigned short j,
            double* numbers, unsigned short* half, unsigned short* brain
        ) {
            double all[] = {double(a), double(b), double(c), double(d), double(e), double(f), g, h};
            for (int k = 0; k < 8; k++) numbers[k] = all[k];
            *half = i;
            *brain = j;
        }"#,
    );
    let Some(gpu) = gpu() else { return Ok(()) };
    let (half, brain) = (f16::from_f32(1.5), bf16::from_f32(-2.5));
    let scalars: [&dyn KernelArgument<Cuda>; 10] = [
        &true,
        &200_u8,
        &-3_i32,
        &4_u32,
        &-5_i64,
        &(1_u64 << 40),
        &0.5_f32,
        &0.1_f64,
        &half,
        &brain,
    ];
    let (grid, shapes) = (Grid::new([1; 3], [1; 3]), ((Const::<8>,), (), ()));
    // SAFETY: one thread writes every element.
    let outputs: (Tensor<_, f64, _>, Tensor<_, f16, _>, Tensor<_, bf16, _>) =
        unsafe { ECHO.launch(gpu, grid, &scalars, shapes) }?;
    assert_eq!(
        outputs.0.to_vec()?,
        [1.0, 200.0, -3.0, 4.0, -5.0, 2_f64.powi(40), 0.5, 0.1]
    );
    assert_eq!((outputs.1.item()?, outputs.2.item()?), (half, brain));
    Ok(())
}

#[test]
fn a_grid_has_three_axes_and_large_shared_memory() -> Outcome {
    // Each block passes its threads' numbers through the far end of 64 KiB, and reverses them.
    const REVERSE: CudaKernel = CudaKernel::new(
        "reverse",
        r#"extern "C" __global__ void reverse(int* y) {
            extern __shared__ int shared[];
            int thread = (threadIdx.z * 3 + threadIdx.y) * 4 + threadIdx.x;
            int first = ((blockIdx.z * 3 + blockIdx.y) * 2 + blockIdx.x) * 24;
            shared[16383 - thread] = first + thread;
            __syncthreads();
            y[first + thread] = shared[16360 + thread];
        }"#,
    );
    let Some(gpu) = gpu() else { return Ok(()) };
    let grid = Grid::new([2, 3, 5], [4, 3, 2]).shared_bytes(64 << 10);
    // SAFETY: each of the 720 threads writes its own element.
    let y: Tensor<_, i32, _> = unsafe { REVERSE.launch(gpu, grid, &[], (Const::<720>,)) }?;
    let expected: Vec<_> = (0..720).map(|n| n / 24 * 24 + 23 - n % 24).collect();
    assert_eq!(y.to_vec()?, expected);
    Ok(())
}

#[test]
fn a_view_arrives_in_row_major_order() -> Outcome {
    let Some(gpu) = gpu() else { return Ok(()) };
    let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], gpu)?.t();
    // SAFETY: the kernel reads and writes six floats.
    let y: Tensor<_, f32, _> =
        unsafe { SCALE.launch(gpu, Grid::covering(6), &[&x, &1.0_f32, &6_usize], x.shape()) }?;
    assert_eq!(y.to_vec()?, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    Ok(())
}

#[test]
fn zeroed_outputs_can_be_added_to() -> Outcome {
    const TALLY: CudaKernel = CudaKernel::new(
        "tally",
        r#"extern "C" __global__ void tally(const unsigned* labels, int* counts) {
            atomicAdd(&counts[labels[threadIdx.x]], 1);
        }"#,
    )
    .zeroed_outputs();
    let Some(gpu) = gpu() else { return Ok(()) };
    let labels = Tensor::from_indices(&[2, 0, 2], (Const::<3>,), Const::<4>, gpu)?;
    let grid = Grid::new([1; 3], [3, 1, 1]);
    // SAFETY: there is a thread for each label, and a count for each value below their bound.
    let counts: Tensor<_, i32, _> =
        unsafe { TALLY.launch(gpu, grid, &[&labels], (labels.bound(),)) }?;
    assert_eq!(counts.to_vec()?, [1, 0, 2, 0]);
    Ok(())
}

/// A launch that must be refused, so that nothing runs.
#[track_caller]
fn attempt(
    kernel: CudaKernel,
    gpu: Cuda,
    grid: Grid,
    arguments: &[&dyn KernelArgument<Cuda>],
) -> Result<Vector> {
    // SAFETY: each caller breaks a rule that is checked on the host.
    unsafe { kernel.launch(gpu, grid, arguments, (Dyn(1),)) }
}

#[test]
fn arguments_are_checked_against_the_parameters() -> Outcome {
    let Some(gpu) = gpu() else { return Ok(()) };
    let (x, grid) = (vector(&[1.0], gpu)?, Grid::covering(1));
    let refuses = |arguments: &[&dyn KernelArgument<Cuda>], words: &[&str]| {
        let error = assert_fails(attempt(SCALE, gpu, grid, arguments), InvalidArgument, words);
        assert_eq!((error.op(), error.location().file()), ("scale", file!()));
    };
    refuses(&[&x, &1.0_f32], &["takes 4 parameters", "given 3"]);
    refuses(
        &[&x, &1.0_f32, &1_usize, &x],
        &["takes 4 parameters", "given 5"],
    );
    refuses(
        &[&x, &1.0, &1_usize],
        &["parameter 1 ", "has 4 bytes", "`f64`, which has 8"],
    );
    refuses(&[&x, &x, &1_usize], &["parameter 1 ", "a tensor's pointer"]);
    refuses(&[&x as &dyn KernelArgument<Cuda>; 64], &["at most 64"]);
    assert_eq!(scale(&x, 2.0)?.to_vec()?, [2.0]);
    Ok(())
}

#[test]
fn a_grid_past_the_limits_is_refused() -> Outcome {
    let Some(gpu) = gpu() else { return Ok(()) };
    let x = vector(&[1.0], gpu)?;
    for (grid, words) in [
        (Grid::new([1, 65_536, 1], [1; 3]), "put the long axis on x"),
        (
            Grid::new([(1 << 32) + 1, 1, 1], [1; 3]),
            "past CUDA's limit",
        ),
        (Grid::new([1; 3], [64, 32, 1]), "1 to 1024 threads"),
        (Grid::new([1; 3], [1, 1, 65]), "not [1, 1, 65]"),
        (Grid::new([1; 3], [0, 1, 1]), "not [0, 1, 1]"),
        (Grid::new([1; 3], [usize::MAX; 3]), "threads"),
        (
            Grid::covering(1).shared_bytes(1 << 32),
            "dynamic shared memory",
        ),
    ] {
        let outcome = attempt(SCALE, gpu, grid, &[&x, &1.0_f32, &1_usize]);
        assert_fails(outcome, InvalidArgument, &[words]);
    }
    Ok(())
}

#[test]
fn a_bad_source_gives_the_compilers_words() {
    let Some(gpu) = gpu() else { return };
    for (source, words) in [
        (
            "extern \"C\" __global__ void bad(float* y) {\n *y = typo; }",
            &["bad.cu(2)", "typo"][..],
        ),
        (
            "__global__ void bad(float* y) {}",
            &["no `extern \"C\" __global__ void bad`"],
        ),
        ("", &["defines no"]),
        ("\0", &["NUL"]),
    ] {
        let outcome = attempt(CudaKernel::new("bad", source), gpu, Grid::covering(1), &[]);
        assert_fails(outcome, InvalidKernel, words);
    }
}

struct Hidden(Vector);

impl Hidden {
    fn assert_refused(&self) {
        assert_fails(scale(&self.0, 2.0), GradientDropped, &["`scale`"]);
    }
}

#[differentiable(wrt(x))]
fn through_a_kernel(x: &Vector) -> Tensor<shape![], f32, Cuda> {
    let hidden = Hidden(x * 2.0);
    hidden.assert_refused();
    x.sum()
}

#[test]
fn a_kernel_does_not_drop_a_gradient_silently() -> Outcome {
    let Some(gpu) = gpu() else { return Ok(()) };
    let (_, gradient) = through_a_kernel::value_and_grad(&vector(&[3.0], gpu)?)?;
    assert_eq!(gradient.to_vec()?, [1.0]);
    Ok(())
}

#[differentiable(wrt(x), backward = triple_backward)]
fn triple(x: &Vector) -> Result<(Vector, f32)> {
    Ok((scale(x, 3.0)?, 3.0))
}

fn triple_backward(factor: f32, upstream: &Vector) -> Result<Vector> {
    scale(upstream, factor)
}

#[test]
fn kernels_can_be_both_passes_of_a_custom_gradient() -> Outcome {
    let Some(gpu) = gpu() else { return Ok(()) };
    let (x, upstream) = (vector(&[1.0, 2.0], gpu)?, vector(&[10.0, 100.0], gpu)?);
    let (value, gradient) = triple::vjp(&x, &upstream)?;
    assert_eq!(
        [value.to_vec()?, gradient.to_vec()?],
        [[3.0, 6.0], [30.0, 300.0]]
    );
    Ok(())
}
