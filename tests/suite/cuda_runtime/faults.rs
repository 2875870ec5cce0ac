//! A fault is blamed on the kernel that caused it, though the driver reports it to a later call.

use std::panic::Location;
use std::sync::mpsc::{Sender, channel};

use tapeless::ErrorKind::{DeviceLost, InvalidArgument, KernelFault};
use tapeless::cuda::{CudaKernel, Grid};
use tapeless::prelude::*;
use tapeless::{Error, Pass, Result};

use super::child::{on_any_gpu, on_stand_in};
use super::{Vector, assert_fails, driver_count, driver_function, scale, vector};
use crate::support::Outcome;

const PEEK: CudaKernel = CudaKernel::new(
    "peek",
    r#"extern "C" __global__ void peek(const float* x, size_t position, float* y) {
        *y = x[position];
    }"#,
);

/// Far enough out that hardware notices too.
const WILD: usize = 1 << 44;

#[track_caller]
fn peek(x: &Vector, position: usize) -> Result<Vector> {
    // SAFETY: this is unsound for a position outside `x`. Tests that pass one have a process to
    // themselves, and use no value that it reads.
    unsafe {
        PEEK.launch(
            x.device(),
            Grid::new([1; 3], [1; 3]),
            &[x, &position],
            (Dyn(1),),
        )
    }
}

/// Queues a fault, and returns the caller's line.
#[track_caller]
pub(super) fn plant(x: &Vector) -> &'static Location<'static> {
    let _ = peek(x, WILD).expect("the launch returns before the kernel runs");
    Location::caller()
}

#[track_caller]
fn assert_blames<T>(outcome: Result<T>, line: &Location, pass: Option<Pass>) -> Error {
    let error = assert_fails(
        outcome,
        KernelFault,
        &["this kernel faulted", "CUDA_ERROR_"],
    );
    assert_eq!(
        (error.op(), error.location(), error.pass()),
        ("peek", line, pass)
    );
    error
}

#[test]
fn the_first_error_names_the_kernel_and_later_ones_the_loss() -> Outcome {
    on_any_gpu(|gpu| {
        let x = vector(&[1.0], gpu)?;
        let line = plant(&x);
        let first = assert_blames(x.to_vec(), line, None).to_string();
        assert!(first.contains("came to light in `to_vec`"), "{first}");

        let cause = format!("`peek` failed at {line}");
        let words = [
            "GPU 0 is lost until the process restarts",
            &cause,
            "CUDA_ERROR_",
        ];
        let later = assert_fails(x.to_vec(), DeviceLost, &words);
        assert_eq!(later.op(), "to_vec");
        assert_fails(vector(&[1.0], gpu), DeviceLost, &words);
        assert_fails(Vector::zeros((Dyn(1 << 20),), gpu), DeviceLost, &words);
        assert_fails(scale(&x, 2.0), DeviceLost, &words);
        assert_fails(gpu.synchronize(), DeviceLost, &words);
        assert_fails(gpu.set_synchronous(true), DeviceLost, &words);
        assert_fails(Cuda::open(0), DeviceLost, &words);
        drop(x);
        gpu.release_cached_memory();
        assert_eq!(vector(&[1.0], Cpu)?.to_vec()?, [1.0]);
        Ok(())
    })
}

#[test]
fn the_culprit_is_found_among_queued_kernels() -> Outcome {
    on_any_gpu(|gpu| {
        let x = vector(&[1.0], gpu)?;
        let _ = scale(&x, 2.0)?;
        let _ = peek(&x, 0)?;
        let line = plant(&x);
        // Hardware may report the fault to any of these.
        let rest = || {
            let _ = peek(&x, 0)?;
            let _ = scale(&x, 2.0)?;
            let _ = peek(&x, WILD)?;
            gpu.synchronize()
        };
        assert_blames(rest(), line, None);
        Ok(())
    })
}

#[test]
fn queueing_a_users_kernel_does_not_wait() -> Outcome {
    on_stand_in(&[], || {
        let x = vector(&[1.0], Cuda::open(0)?)?;
        let line = plant(&x);
        for _ in 0..100 {
            let _ = scale(&x, 2.0)?;
        }
        assert_eq!(driver_count(c"host_waits"), 0);
        assert_blames(x.to_vec(), line, None);
        Ok(())
    })
}

#[test]
fn a_fault_met_while_freeing_is_not_taken_for_a_lack_of_memory() -> Outcome {
    on_any_gpu(|gpu| {
        let line = plant(&vector(&[1.0], gpu)?);
        gpu.release_cached_memory();
        assert_blames(vector(&[1.0; 1000], gpu), line, None);
        Ok(())
    })
}

#[test]
fn a_fault_met_by_cublas_is_not_blamed_on_it() -> Outcome {
    #[differentiable(wrt(x))]
    fn square(x: &Tensor<shape![2, 2], f32, Cuda>) -> Tensor<shape![], f32, Cuda> {
        x.matmul(x).sum()
    }

    on_any_gpu(|gpu| {
        let (matrix, x) = (Tensor::new([[1.0; 2]; 2], gpu)?, vector(&[1.0], gpu)?);
        // This leaves blocks in the cache, so that the product is the first call to the driver.
        square::value_and_grad(&matrix)?.0.item()?;
        let line = plant(&x);
        // As another library in the process might, this meets the fault and tells nobody.
        // SAFETY: the driver exports this function with this signature.
        let wait = unsafe { driver_function::<extern "C" fn() -> u32>("cuCtxSynchronize") };
        assert_ne!(wait(), 0);
        assert_blames(square::value_and_grad(&matrix), line, None);
        Ok(())
    })
}

#[test]
fn another_thread_gets_the_same_answer() -> Outcome {
    on_any_gpu(|gpu| {
        let line = plant(&vector(&[1.0], gpu)?);
        let outcome = std::thread::spawn(move || gpu.synchronize())
            .join()
            .unwrap();
        assert_blames(outcome, line, None);
        Ok(())
    })
}

#[test]
fn a_refused_launch_takes_no_blame() -> Outcome {
    on_any_gpu(|gpu| {
        let x = vector(&[1.0], gpu)?;
        // SAFETY: the missing argument is noticed on the host.
        let refused = unsafe { PEEK.launch(gpu, Grid::covering(1), &[&x], x.shape()) };
        assert_fails::<Vector>(refused, InvalidArgument, &[]);
        let line = plant(&x);
        assert_blames(gpu.synchronize(), line, None);
        Ok(())
    })
}

#[differentiable(wrt(x))]
fn faulty_loss(
    x: &Vector,
    line: &mut Option<&'static Location<'static>>,
) -> Tensor<shape![], f32, Cuda> {
    no_grad!(*line = Some(plant(x)));
    (x * x).sum()
}

#[test]
fn a_fault_in_a_step_names_its_pass() -> Outcome {
    on_any_gpu(|gpu| {
        let mut line = None;
        let step = faulty_loss::value_and_grad(&vector(&[1.0], gpu)?, &mut line);
        let outcome = step.and_then(|(_, gradient)| gradient.to_vec());
        let error = assert_blames(outcome, line.unwrap(), Some(Pass::Forward));
        assert!(
            error
                .to_string()
                .starts_with("`peek` failed in the forward pass at")
        );
        Ok(())
    })
}

#[differentiable(wrt(x), backward = faulty_backward)]
fn double(x: &Vector, lines: Lines) -> Result<(Vector, Lines)> {
    Ok((scale(x, 2.0)?, lines))
}

type Lines = Sender<&'static Location<'static>>;

fn faulty_backward(lines: Lines, upstream: &Vector) -> Result<Vector> {
    lines.send(plant(upstream)).unwrap();
    scale(upstream, 2.0)
}

#[test]
fn a_fault_in_a_custom_gradient_names_the_backward_pass() -> Outcome {
    on_any_gpu(|gpu| {
        let (x, (sender, lines)) = (vector(&[1.0], gpu)?, channel());
        let outcome = double::vjp(&x, sender, &x).and_then(|(_, gradient)| gradient.to_vec());
        assert_blames(outcome, lines.recv().unwrap(), Some(Pass::Backward));
        Ok(())
    })
}

#[test]
fn synchronous_mode_can_be_switched_at_any_time() -> Outcome {
    on_any_gpu(|gpu| {
        let x = vector(&[1.0], gpu)?;
        gpu.set_synchronous(true)?;
        let _ = scale(&x, 2.0)?;
        gpu.set_synchronous(false)?;
        let _ = scale(&x, 2.0)?;
        gpu.set_synchronous(true)?;
        let error = assert_fails(peek(&x, WILD), KernelFault, &["this kernel faulted"]);
        assert_eq!((error.op(), error.location().line()), ("peek", line!() - 1));
        Ok(())
    })
}

#[test]
fn synchronous_mode_waits_once_for_each_op() -> Outcome {
    on_stand_in(&[], || {
        let gpu = Cuda::open(0)?;
        let x = vector(&[1.0], gpu)?;
        for (synchronous, waits) in [(true, 2), (false, 0)] {
            gpu.set_synchronous(synchronous)?;
            let before = driver_count(c"host_waits");
            let _ = scale(&x.exp(), 2.0)?;
            assert_eq!(driver_count(c"host_waits") - before, waits);
        }
        Ok(())
    })
}

#[test]
fn switching_modes_reports_what_was_already_queued() -> Outcome {
    on_any_gpu(|gpu| {
        let line = plant(&vector(&[1.0], gpu)?);
        assert_blames(gpu.set_synchronous(true), line, None);
        Ok(())
    })
}

#[test]
fn the_other_gpu_carries_on() -> Outcome {
    on_stand_in(&[], || {
        let (lost, spared) = (Cuda::open(1)?, Cuda::open(0)?);
        let line = plant(&vector(&[1.0], lost)?);
        assert_blames(lost.synchronize(), line, None);
        assert_eq!(scale(&vector(&[1.0], spared)?, 2.0)?.to_vec()?, [2.0]);
        Ok(())
    })
}

const EXACT: [(&str, &str); 1] = [("TAPELESS_CUDA_EXACT_MEMORY", "1")];

#[test]
fn exact_memory_shows_a_read_just_past_a_tensor() -> Outcome {
    on_stand_in(&EXACT, || {
        let x = vector(&[1.0, 2.0, 3.0], Cuda::open(0)?)?;
        assert_eq!(peek(&x, 2)?.to_vec()?, [3.0]);
        assert_fails(
            peek(&x, 3)?.to_vec(),
            KernelFault,
            &["`peek`", "ILLEGAL_ADDRESS"],
        );
        Ok(())
    })
}

/// An output that its kernel leaves unwritten, in a block that the pool would have reused. The
/// stand-in faults in whatever reads it.
fn unwritten() -> Result<Vector> {
    const IDLE: CudaKernel =
        CudaKernel::new("idle", r#"extern "C" __global__ void idle(float*) {}"#);
    let gpu = vector(&[1.0], Cuda::open(0)?)?.device();
    // SAFETY: this breaks the rule that outputs are written, in a process that uses no value.
    unsafe { IDLE.launch(gpu, Grid::covering(1), &[], (Dyn(1),)) }
}

#[test]
fn a_fault_in_an_op_names_the_last_kernel_only_as_a_suspect() -> Outcome {
    on_stand_in(&EXACT, || {
        let words = [
            "queued earlier faulted",
            "the last to run was `idle`",
            "set_synchronous",
        ];
        let error = assert_fails(unwritten()?.exp().to_vec(), KernelFault, &words);
        assert_eq!(error.op(), "to_vec");
        Ok(())
    })
}

#[test]
fn synchronous_mode_names_the_op_that_faulted() -> Outcome {
    #[differentiable(wrt(x))]
    fn total(x: &Vector) -> Tensor<shape![], f32, Cuda> {
        x.sum()
    }

    on_stand_in(&EXACT, || {
        let x = unwritten()?;
        x.device().set_synchronous(true)?;
        let error = assert_fails(total::value_and_grad(&x), KernelFault, &["this op faulted"]);
        assert_eq!((error.op(), error.pass()), ("sum", Some(Pass::Forward)));
        Ok(())
    })
}
