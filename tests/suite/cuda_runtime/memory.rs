//! The pool, transfers, threads and several GPUs.

use tapeless::ErrorKind::{DeviceMismatch, IndexOutOfRange, OutOfMemory};
use tapeless::cuda::{CudaKernel, Grid};
use tapeless::prelude::*;

use super::child::{has_stand_in, on_any_gpu, on_stand_in};
use super::{SCALE, Vector, assert_fails, driver_count, scale, vector};
use crate::support::{Outcome, gpu};

const MIB: usize = 1 << 20;

fn mebibytes(count: usize, gpu: Cuda) -> tapeless::Result<Tensor<shape![Dyn], u8, Cuda>> {
    Tensor::from_slice(&vec![7; count * MIB], (Dyn(count * MIB),), gpu)
}

#[test]
fn freed_memory_is_counted_reused_and_given_back() -> Outcome {
    on_any_gpu(|gpu| {
        drop([mebibytes(1, gpu)?, mebibytes(1, gpu)?]);
        let _held = mebibytes(1, gpu)?;
        let usage = gpu.memory();
        let counts = [usage.live_bytes, usage.peak_bytes, usage.cached_bytes];
        assert_eq!((counts, usage.system_allocations), ([MIB, 2 * MIB, MIB], 2));
        gpu.reset_peak_memory();
        gpu.release_cached_memory();
        assert_eq!(
            [gpu.memory().peak_bytes, gpu.memory().cached_bytes],
            [MIB, 0]
        );
        Ok(())
    })
}

#[test]
fn the_cache_is_freed_before_memory_runs_out() -> Outcome {
    on_stand_in(&[("TAPELESS_STAND_IN_MEMORY", "8388608")], || {
        let gpu = Cuda::open(0)?;
        drop(mebibytes(5, gpu)?);
        let held = mebibytes(6, gpu)?;
        assert_eq!(driver_count(c"live_bytes"), 6 * MIB as i64);

        let words = [
            "3145728 bytes on Cuda(0)",
            "hold 6291456 bytes",
            "smaller batch",
        ];
        assert_fails(mebibytes(3, gpu), OutOfMemory, &words);
        assert!(held.to_vec()?.iter().all(|&byte| byte == 7));
        drop(held);
        assert_eq!(mebibytes(3, gpu)?.element_count(), 3 * MIB);
        Ok(())
    })
}

#[test]
fn the_cache_is_freed_to_make_room_for_a_kernel() -> Outcome {
    const HUNGRY: CudaKernel = CudaKernel::new(
        "hungry",
        r#"__device__ int table[1 << 20];
        extern "C" __global__ void hungry(int position, int* y) { *y = table[position] + 1; }"#,
    );
    on_stand_in(&[("TAPELESS_STAND_IN_MEMORY", "8388608")], || {
        let gpu = Cuda::open(0)?;
        // SAFETY: one thread writes the one element.
        let launch = || unsafe { HUNGRY.launch(gpu, Grid::new([1; 3], [1; 3]), &[&5_i32], ()) };
        let held = mebibytes(6, gpu)?;
        assert_fails(launch(), OutOfMemory, &["`hungry`", "drop some tensors"]);
        drop(held);
        let y: Tensor<(), i32, Cuda> = launch()?;
        assert_eq!(y.item()?, 1);
        Ok(())
    })
}

#[test]
fn a_tensor_larger_than_any_gpu_is_refused() -> Outcome {
    let Some(gpu) = gpu() else { return Ok(()) };
    assert_fails(
        Vector::zeros((Dyn(1 << 44),), gpu),
        OutOfMemory,
        &["cannot allocate"],
    );
    assert_eq!(vector(&[1.0], gpu)?.to_vec()?, [1.0]);
    Ok(())
}

#[test]
fn queued_uploads_keep_their_own_values() -> Outcome {
    on_any_gpu(|gpu| {
        let uploads: Result<Vec<_>, _> = (0..50_u8).map(|n| vector(&[n.into(); 3], gpu)).collect();
        for (n, tensor) in (0..50_u8).zip(uploads?) {
            assert_eq!(tensor.to_vec()?, [f32::from(n); 3]);
        }
        Ok(())
    })
}

#[test]
fn a_block_reused_while_work_on_it_is_queued_changes_no_result() -> Outcome {
    on_any_gpu(|gpu| {
        let first = scale(&vector(&[1.0, 2.0], gpu)?, 2.0)?;
        let second = scale(&vector(&[5.0, 6.0], gpu)?, 2.0)?;
        assert_eq!(gpu.memory().system_allocations, 3);
        assert_eq!(
            [first.to_vec()?, second.to_vec()?],
            [[2.0, 4.0], [10.0, 12.0]]
        );
        Ok(())
    })
}

#[test]
fn a_copy_too_large_to_pin_arrives_whole() -> Outcome {
    on_any_gpu(|gpu| {
        let mut bytes = (0..=250).collect::<Vec<u8>>().repeat(257 * MIB / 251);
        bytes.push(255);
        let tensor = Tensor::from_slice(&bytes, (Dyn(bytes.len()),), gpu)?;
        assert!(tensor.to_device(Cpu)?.to_vec()? == bytes);
        Ok(())
    })
}

#[test]
fn empty_tensors_and_refused_uploads_hold_nothing_up() -> Outcome {
    on_any_gpu(|gpu| {
        assert_eq!(scale(&vector(&[], gpu)?, 2.0)?.to_vec()?, [0.0f32; 0]);
        let labels = Tensor::from_indices(&[0, 4], (Const::<2>,), Const::<4>, gpu);
        assert_fails(labels, IndexOutOfRange, &["is 4"]);
        assert_eq!(gpu.memory().live_bytes, 0);
        Ok(())
    })
}

#[test]
fn any_thread_can_use_and_drop_a_tensor() -> Outcome {
    on_any_gpu(|gpu| {
        let shared = vector(&[1.0, 2.0], gpu)?;
        let work = |factor: u8| {
            for _ in 0..20 {
                let own = scale(&vector(&[factor.into()], gpu)?, 2.0)?;
                let scaled = scale(&shared, factor.into())?.to_vec()?;
                assert_eq!(scaled, [factor.into(), own.to_vec()?[0]]);
            }
            gpu.release_cached_memory();
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads = [1, 2, 3, 4].map(|factor| scope.spawn(move || work(factor)));
            threads
                .into_iter()
                .try_for_each(|thread| -> Outcome { thread.join().unwrap() })
        })?;
        std::thread::spawn(move || drop(shared)).join().unwrap();
        assert_eq!(gpu.memory().live_bytes, 0);
        Ok(())
    })
}

#[test]
fn a_tensor_moves_between_gpus() -> Outcome {
    if !has_stand_in() {
        return Ok(());
    }
    let (first, second) = (Cuda::open(0)?, Cuda::open(1)?);
    assert!(first == Cuda::open(0)? && first != second);
    let x = scale(&vector(&[1.0, 2.0], first)?, 2.0)?;
    let moved = scale(&x.to_device(second)?, 3.0)?;
    assert_eq!(format!("{:?}", moved.device()), "Cuda(1)");
    let back = moved.to_device(Cuda::<1>::open_slot(0)?)?;
    assert_eq!([x.to_vec()?, back.to_vec()?], [[2.0, 4.0], [6.0, 12.0]]);
    Ok(())
}

#[differentiable(wrt(x))]
fn fused(x: &Vector, y: &Vector) -> Tensor<shape![], f32, Cuda> {
    (x * y).sum()
}

#[differentiable(wrt(x))]
fn unfused(x: &Vector, y: &Vector) -> Tensor<shape![], f32, Cuda> {
    x.mse(y)
}

#[test]
fn one_slot_on_two_gpus_cannot_be_mixed() -> Outcome {
    if !has_stand_in() {
        return Ok(());
    }
    let (x, y) = (
        vector(&[1.0], Cuda::open(0)?)?,
        vector(&[1.0], Cuda::open(1)?)?,
    );
    let words = ["on Cuda(0) and another on Cuda(1)"];
    assert_fails(fused::value_and_grad(&x, &y), DeviceMismatch, &words);
    assert_fails(unfused::value_and_grad(&x, &y), DeviceMismatch, &words);
    assert_fails(Param::new(x.clone()).set(y.clone()), DeviceMismatch, &words);
    let grid = Grid::covering(1);
    // SAFETY: the kernel would read and write one float.
    let launched = unsafe { SCALE.launch(x.device(), grid, &[&y, &1.0_f32, &1_usize], x.shape()) };
    assert_fails::<Vector>(launched, DeviceMismatch, &words);
    Ok(())
}
