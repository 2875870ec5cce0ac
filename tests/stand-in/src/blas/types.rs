//! The element, scale and compute types, and the combinations that NVIDIA documents.

use super::{Result, Status};
use crate::finding::require;
use crate::refusal::LibraryStatus;
use crate::rounding::{Format, Rounding};

/// From a `cudaDataType`.
pub fn format(data_type: i64) -> Result<Format> {
    Ok(match data_type {
        0 => Format::F32,
        1 => Format::F64,
        2 => Format::F16,
        14 => Format::Bf16,
        other => return Err(Status::NotSupported.because(format!("unknown data type {other}"))),
    })
}

/// From a `cublasOperation_t`. The conjugate transpose of a real matrix is its transpose.
pub fn is_transposed(operation: i64) -> Result<bool> {
    require!(
        (0..=2).contains(&operation),
        Status::InvalidValue,
        "unknown operation {operation}"
    );
    Ok(operation != 0)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compute {
    /// Sums in this format, which is also that of alpha and beta.
    In(Format),
    /// Sums in `f32`, after rounding the inputs to this format.
    Fast(Format),
    FastTf32,
}

impl Compute {
    /// From a `cublasComputeType_t`, for A and B of type `input` and C of type `output`.
    pub(super) fn new(compute_type: i64, input: [Format; 2], output: Format) -> Result<Self> {
        use Format::{Bf16, F16, F32, F64};
        let compute = match compute_type {
            64 | 65 => Self::In(F16),
            68 | 69 => Self::In(F32),
            70 | 71 => Self::In(F64),
            74 => Self::Fast(F16),
            75 => Self::Fast(Bf16),
            77 => Self::FastTf32,
            other => {
                return Err(Status::NotSupported.because(format!("unknown compute type {other}")));
            }
        };
        let documented = matches!(
            (compute, input, output),
            (Self::In(F16), [F16, F16], F16)
                | (Self::In(F32), [F16, F16], F16 | F32)
                | (Self::In(F32), [Bf16, Bf16], Bf16 | F32)
                | (
                    Self::In(F32) | Self::Fast(_) | Self::FastTf32,
                    [F32, F32],
                    F32
                )
                | (Self::In(F64), [F64, F64], F64)
        );
        require!(
            documented,
            Status::NotSupported,
            "no kernel computes {compute:?} from types {input:?} to {output:?}"
        );
        Ok(compute)
    }

    pub fn scale(self) -> Format {
        match self {
            Self::In(format) => format,
            Self::Fast(_) | Self::FastTf32 => Format::F32,
        }
    }

    /// An input as the tensor cores see it, so that asking for speed shows in the result.
    pub fn round_input(self, x: f64) -> f64 {
        match self {
            Self::Fast(format) => format.nearest(x),
            Self::FastTf32 if x.is_finite() => {
                Format::F32.decode((Format::F32.encode(x, Rounding::Nearest) + 0x1000) & !0x1fff)
            }
            _ => x,
        }
    }

    /// Reads alpha or beta from the host.
    ///
    /// # Safety
    /// `pointer` must be null or point to a value of the scale type.
    pub(super) unsafe fn scalar(self, pointer: *const u8) -> Result<f64> {
        require!(
            !pointer.is_null(),
            Status::InvalidValue,
            "alpha or beta is null"
        );
        // SAFETY: the caller promises a value of this size.
        let bytes = unsafe { std::slice::from_raw_parts(pointer, self.scale().bytes() as usize) };
        Ok(self.scale().read(bytes))
    }
}
