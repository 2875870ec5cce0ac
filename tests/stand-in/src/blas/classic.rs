//! The classic cuBLAS handle, and its two general products.

use super::product::{Matrix, Product};
use super::types::{Compute, format, is_transposed};
use super::{Result, Status, call, check_device, submit, uninitialised};
use crate::api::Out;
use crate::driver::Handle;
use crate::finding::require;
use crate::refusal::LibraryStatus;
use crate::rounding::Format;
use crate::settings::SETTINGS;

const COMPUTE_32F: i32 = 68;
const TF32_TENSOR_OP_MATH: u32 = 3;
const DISALLOW_REDUCED_PRECISION_REDUCTION: u32 = 16;

#[derive(Clone, Copy, Default)]
pub struct Cublas {
    device: usize,
    stream: Handle,
    workspace: (u64, usize),
    math_mode: u32,
}

fn with_handle(name: &str, handle: Handle, body: impl FnOnce(&mut Cublas) -> Result) -> Status {
    call(name, |driver| {
        body(driver.blas.handles.get(handle).map_err(uninitialised)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasCreate_v2(handle: Out<Handle>) -> Status {
    call("cublasCreate", |driver| {
        let device = driver.current().map_err(uninitialised)?;
        // The real one allocates its default workspace.
        driver
            .refuse_uncapturable("creating a cuBLAS handle")
            .map_err(uninitialised)?;
        Ok(handle.set(driver.blas.handles.add(Cublas {
            device,
            ..Cublas::default()
        }))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasDestroy_v2(handle: Handle) -> Status {
    call("cublasDestroy", |driver| {
        driver.blas.handles.remove(handle).map_err(uninitialised)
    })
}

/// The handle may be null.
#[unsafe(no_mangle)]
extern "C" fn cublasGetVersion_v2(_handle: Handle, version: Out<u32>) -> Status {
    call("cublasGetVersion", |_| {
        Ok(version.set(SETTINGS.cublas_version)?)
    })
}

/// As documented, this also discards the workspace.
#[unsafe(no_mangle)]
extern "C" fn cublasSetStream_v2(handle: Handle, stream: Handle) -> Status {
    with_handle("cublasSetStream", handle, |cublas| {
        (cublas.stream, cublas.workspace) = (stream, (0, 0));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetStream_v2(handle: Handle, stream: Out<Handle>) -> Status {
    with_handle("cublasGetStream", handle, |cublas| {
        Ok(stream.set(cublas.stream)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasSetWorkspace_v2(handle: Handle, address: u64, bytes: usize) -> Status {
    with_handle("cublasSetWorkspace", handle, |cublas| {
        require!(
            address.is_multiple_of(256),
            Status::InvalidValue,
            "{address:#x} is not aligned to 256 bytes"
        );
        cublas.workspace = (address, bytes);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasSetMathMode(handle: Handle, mode: u32) -> Status {
    with_handle("cublasSetMathMode", handle, |cublas| {
        let known = mode & !DISALLOW_REDUCED_PRECISION_REDUCTION <= TF32_TENSOR_OP_MATH;
        require!(known, Status::InvalidValue, "unknown math mode {mode}");
        cublas.math_mode = mode;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetMathMode(handle: Handle, mode: Out<u32>) -> Status {
    with_handle("cublasGetMathMode", handle, |cublas| {
        Ok(mode.set(cublas.math_mode)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cublasGemmEx(
    handle: Handle,
    transpose_a: i32,
    transpose_b: i32,
    m: i32,
    n: i32,
    k: i32,
    alpha: *const u8,
    a: u64,
    a_type: i32,
    lda: i32,
    b: u64,
    b_type: i32,
    ldb: i32,
    beta: *const u8,
    c: u64,
    c_type: i32,
    ldc: i32,
    compute_type: i32,
    algorithm: i32,
) -> Status {
    // SAFETY: the caller's promise is the same.
    unsafe {
        cublasGemmStridedBatchedEx(
            handle,
            transpose_a,
            transpose_b,
            m,
            n,
            k,
            alpha,
            a,
            a_type,
            lda,
            0,
            b,
            b_type,
            ldb,
            0,
            beta,
            c,
            c_type,
            ldc,
            0,
            1,
            compute_type,
            algorithm,
        )
    }
}

/// From sm_80 on, the choice of algorithm has no effect.
#[unsafe(no_mangle)]
unsafe extern "C" fn cublasGemmStridedBatchedEx(
    handle: Handle,
    transpose_a: i32,
    transpose_b: i32,
    m: i32,
    n: i32,
    k: i32,
    alpha: *const u8,
    a: u64,
    a_type: i32,
    lda: i32,
    a_stride: i64,
    b: u64,
    b_type: i32,
    ldb: i32,
    b_stride: i64,
    beta: *const u8,
    c: u64,
    c_type: i32,
    ldc: i32,
    c_stride: i64,
    batches: i32,
    compute_type: i32,
    _algorithm: i32,
) -> Status {
    call("cublasGemmEx or cublasGemmStridedBatchedEx", |driver| {
        let cublas = *driver.blas.handles.get(handle).map_err(uninitialised)?;
        check_device(driver, cublas.device)?;
        require!(
            m.min(n).min(k).min(batches) >= 0,
            Status::InvalidValue,
            "a size is negative"
        );
        let operand = |name,
                       address,
                       data_type: i32,
                       leading: i32,
                       batch_stride,
                       shape: [i32; 2],
                       operation: i32| {
            let ([rows, columns], leading) = (shape.map(|size| size as usize), leading.into());
            let (format, row_major) = (format(data_type.into())?, is_transposed(operation.into())?);
            let matrix = Matrix {
                address,
                format,
                rows,
                columns,
                row_major,
                leading,
                batch_stride,
            };
            matrix.check_leading(name).map(|()| matrix)
        };
        let a = operand("A", a, a_type, lda, a_stride, [m, k], transpose_a)?;
        let b = operand("B", b, b_type, ldb, b_stride, [k, n], transpose_b)?;
        let c = operand("C", c, c_type, ldc, c_stride, [m, n], 0)?;
        let mut compute = Compute::new(compute_type.into(), [a.format, b.format], c.format)?;
        let allows_tf32 =
            cublas.math_mode & !DISALLOW_REDUCED_PRECISION_REDUCTION == TF32_TENSOR_OP_MATH;
        if allows_tf32 && compute_type == COMPUTE_32F && a.format == Format::F32 {
            compute = Compute::FastTf32;
        }
        if m == 0 || n == 0 || batches == 0 {
            return Ok(());
        }
        // SAFETY: the caller promises values of the scale type.
        let (alpha, beta) = unsafe { (compute.scalar(alpha)?, compute.scalar(beta)?) };
        let (batches, workspace) = (batches as usize, cublas.workspace);
        let product = Product {
            compute,
            alpha,
            beta,
            batches,
            a,
            b,
            c,
            d: c,
            bias: None,
            bias_gradient: None,
            workspace,
        };
        submit(driver, cublas.stream, product)
    })
}
