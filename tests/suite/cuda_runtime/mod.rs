//! The CUDA runtime itself: opening a GPU, memory, the kernel cache, users' kernels and faults.

mod cache;
mod child;
mod cudnn;
mod epilogues;
mod faults;
mod memory;
#[cfg(target_os = "linux")]
mod opening;
mod recipe;
mod replay;
mod training;
mod user_kernels;

use std::ffi::{CStr, c_char};

use tapeless::cuda::{CudaKernel, Grid};
use tapeless::prelude::*;
use tapeless::{Error, ErrorKind, Result};

type Vector<D = Cuda> = Tensor<shape![Dyn], f32, D>;

fn vector<D: Device>(values: &[f32], device: D) -> Result<Vector<D>> {
    Tensor::from_slice(values, (Dyn(values.len()),), device)
}

const SCALE: CudaKernel = CudaKernel::new(
    "scale",
    r#"extern "C" __global__ void scale(const float* x, float factor, size_t count, float* y) {
        size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
        if (i < count) y[i] = factor * x[i];
    }"#,
);

#[track_caller]
fn scale(x: &Vector, factor: f32) -> Result<Vector> {
    let count = x.element_count();
    // SAFETY: the kernel reads `count` floats of `x`, and writes all `count` of its output.
    unsafe {
        SCALE.launch(
            x.device(),
            Grid::covering(count),
            &[x, &factor, &count],
            x.shape(),
        )
    }
}

/// Fails unless `outcome` is an error of this kind, with all these words in it.
#[track_caller]
fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, words: &[&str]) -> Error {
    let Err(error) = outcome else {
        panic!("expected {kind:?}, but it succeeded");
    };
    assert_eq!(error.kind(), kind, "{error}");
    for words in words {
        assert!(
            error.to_string().contains(words),
            "no `{words}` in: {error}"
        );
    }
    error
}

/// # Safety
/// The driver is open already, and `F` is the type of its function `name`.
unsafe fn driver_function<F: Copy>(name: &str) -> F {
    let file = if cfg!(windows) {
        "nvcuda.dll"
    } else {
        "libcuda.so.1"
    };
    // SAFETY: the caller promises the type, and that the library outlasts this handle to it.
    unsafe { *libloading::Library::new(file).unwrap().get(name).unwrap() }
}

/// One of the stand-in's counts for this process.
pub fn driver_count(name: &CStr) -> i64 {
    // SAFETY: the stand-in exports this function with this signature.
    let count: extern "C" fn(*const c_char) -> i64 =
        unsafe { driver_function("tapeless_stand_in_count") };
    count(name.as_ptr())
}
