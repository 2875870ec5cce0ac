//! cuBLASLt's descriptors. Like the real ones they take any value of the right size, and are
//! judged when they are used.

use super::{Result, Status, call};
use crate::api::Out;
use crate::driver::Handle;
use crate::finding::require;
use crate::refusal::LibraryStatus;

/// # Safety
/// `value` must be null or point to `bytes` bytes.
unsafe fn read_attribute(value: *const u8, bytes: usize, expected: usize) -> Result<i64> {
    require!(!value.is_null(), Status::InvalidValue, "a null value");
    require!(
        bytes == expected,
        Status::InvalidValue,
        "the attribute has {expected} bytes, not {bytes}"
    );
    // SAFETY: the caller promises `bytes` bytes, which is 4 or 8.
    Ok(unsafe {
        match bytes {
            4 => value.cast::<i32>().read_unaligned().into(),
            _ => value.cast::<i64>().read_unaligned(),
        }
    })
}

/// Each field is an attribute: its number, its size in bytes and its default.
macro_rules! descriptor {
    ($name:ident in $table:ident, $set:ident, $destroy:ident,
     { $($field:ident: $number:literal, $bytes:literal, $default:literal;)* }) => {
        #[derive(Clone, Copy)]
        pub struct $name {
            $(pub $field: i64,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $set(
            handle: Handle,
            attribute: u32,
            value: *const u8,
            bytes: usize,
        ) -> Status {
            call(stringify!($set), |driver| {
                let descriptor = driver.blas.$table.get(handle)?;
                let (field, expected) = match attribute {
                    $($number => (&mut descriptor.$field, $bytes),)*
                    _ => {
                        let message = format!("unknown attribute {attribute}");
                        return Err(Status::NotSupported.because(message));
                    }
                };
                // SAFETY: the caller's promise is the same.
                *field = unsafe { read_attribute(value, bytes, expected) }?;
                Ok(())
            })
        }

        #[unsafe(no_mangle)]
        extern "C" fn $destroy(handle: Handle) -> Status {
            call(stringify!($destroy), |driver| match handle {
                0 => Ok(()),
                _ => Ok(driver.blas.$table.remove(handle)?),
            })
        }
    };
}

descriptor!(Layout in layouts, cublasLtMatrixLayoutSetAttribute, cublasLtMatrixLayoutDestroy, {
    data_type: 0, 4, 0;
    order: 1, 4, 0;
    rows: 2, 8, 0;
    columns: 3, 8, 0;
    leading: 4, 8, 0;
    batches: 5, 4, 1;
    batch_stride: 6, 8, 0;
});

descriptor!(Operation in operations, cublasLtMatmulDescSetAttribute, cublasLtMatmulDescDestroy, {
    compute_type: 0, 4, 0;
    scale_type: 1, 4, 0;
    pointer_mode: 2, 4, 0;
    transpose_a: 3, 4, 0;
    transpose_b: 4, 4, 0;
    transpose_c: 5, 4, 0;
    epilogue: 7, 4, 1;
    bias: 8, 8, 0;
    bias_batch_stride: 10, 8, 0;
    bias_type: 26, 4, -1;
});

descriptor!(Preference in preferences,
            cublasLtMatmulPreferenceSetAttribute, cublasLtMatmulPreferenceDestroy, {
    max_workspace: 1, 8, 0;
    reduction_schemes: 3, 4, 7;
    align_a: 5, 4, 256;
    align_b: 6, 4, 256;
    align_c: 7, 4, 256;
    align_d: 8, 4, 256;
});

#[unsafe(no_mangle)]
extern "C" fn cublasLtMatrixLayoutCreate(
    out: Out<Handle>,
    data_type: i32,
    rows: i64,
    columns: i64,
    leading: i64,
) -> Status {
    let layout = Layout {
        data_type: data_type.into(),
        rows,
        columns,
        leading,
        ..Layout::default()
    };
    call("cublasLtMatrixLayoutCreate", |driver| {
        Ok(out.set(driver.blas.layouts.add(layout))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtMatmulDescCreate(
    out: Out<Handle>,
    compute_type: i32,
    scale_type: i32,
) -> Status {
    let (compute_type, scale_type) = (compute_type.into(), scale_type.into());
    let operation = Operation {
        compute_type,
        scale_type,
        ..Operation::default()
    };
    call("cublasLtMatmulDescCreate", |driver| {
        Ok(out.set(driver.blas.operations.add(operation))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtMatmulPreferenceCreate(out: Out<Handle>) -> Status {
    call("cublasLtMatmulPreferenceCreate", |driver| {
        Ok(out.set(driver.blas.preferences.add(Preference::default()))?)
    })
}
