//! How an op allocates, launches and fails.

use tapeless_kernels::copy::{Convert, Fill};
use tapeless_kernels::{DType, Kernel, Sizes};

use crate::debug::profile;
use crate::device::RawDevice;
use crate::error::Blame;
use crate::raw::{RawTensor, Unwritten};
use crate::{Error, ErrorKind, Result};

/// A device, and the op and line that answer for what is done on it.
#[derive(Clone, Copy)]
pub(crate) struct Executor {
    pub(crate) device: RawDevice,
    pub(crate) blame: Blame,
}

impl Executor {
    pub(crate) fn new(device: RawDevice, blame: Blame) -> Self {
        Self { device, blame }
    }

    pub(crate) fn error(&self, kind: ErrorKind, message: impl Into<String>) -> Error {
        self.blame.error(kind, message)
    }

    /// Fails unless `operand` is on this device. Types cannot tell two GPUs in one slot apart.
    pub(crate) fn admit(&self, operand: &RawTensor) -> Result<()> {
        let (expected, found) = (self.device, operand.device());
        if expected == found {
            return Ok(());
        }
        let message = format!("one operand is on {expected:?} and another on {found:?}");
        Err(self.error(ErrorKind::DeviceMismatch, message))
    }

    /// Fails unless every index below `bound` fits the 32 bits that it is stored in.
    pub(crate) fn admit_bound(&self, bound: usize) -> Result<()> {
        if u32::try_from(bound.saturating_sub(1)).is_ok() {
            return Ok(());
        }
        let message = format!("an index can reach 2^32 positions, but this axis has {bound}");
        Err(self.error(ErrorKind::SizeOverflow, message))
    }

    /// Fails unless `indices` were checked against an axis of this size.
    pub(crate) fn admit_indices(&self, indices: &RawTensor, size: usize) -> Result<()> {
        let bound = indices.bound().expect("indices have a bound");
        if bound == size {
            return Ok(());
        }
        let message =
            format!("indices into an axis of size {bound} were used on one of size {size}");
        Err(self.error(ErrorKind::SizeMismatch, message))
    }

    pub(crate) fn launch(&self, kernel: impl Kernel) -> Result<()> {
        profile::timed(self, || self.device.launch(self.blame, kernel))
    }

    /// The number of elements in a tensor of these sizes.
    pub(crate) fn count(&self, sizes: Sizes) -> Result<usize> {
        sizes.checked_count().ok_or_else(|| self.too_large(sizes))
    }

    fn too_large(&self, sizes: Sizes) -> Error {
        let message = format!("a tensor of sizes {sizes:?} is too large to address");
        self.error(ErrorKind::SizeOverflow, message)
    }

    #[cold]
    fn out_of_memory(&self, bytes: usize, sizes: Sizes) -> Error {
        // A GPU that has faulted refuses memory too.
        if let Err(fault) = self.device.synchronize(self.blame) {
            return fault;
        }
        let (device, live) = (self.device, self.device.memory().live_bytes);
        let message = format!(
            "cannot allocate {bytes} bytes on {device:?} for a tensor of sizes {sizes:?}, \
             while other tensors hold {live} bytes; drop some, or use a smaller batch or dtype"
        );
        self.error(ErrorKind::OutOfMemory, message)
    }

    #[inline(always)]
    pub(crate) fn allocate(&self, sizes: Sizes, dtype: DType) -> Result<Unwritten> {
        let bytes = self.count(sizes)?.checked_mul(dtype.size());
        let bytes = bytes.ok_or_else(|| self.too_large(sizes))?;
        let storage = self.device.allocate(bytes);
        let storage = storage.ok_or_else(|| self.out_of_memory(bytes, sizes))?;
        profile::allocated(self.blame, bytes);
        Ok(Unwritten {
            storage,
            sizes,
            dtype,
        })
    }

    pub(crate) fn filled(&self, sizes: Sizes, dtype: DType, value: f64) -> Result<RawTensor> {
        let mut result = self.allocate(sizes, dtype)?;
        let destination = result.output();
        self.launch(Fill { value, destination })?;
        Ok(result.written())
    }

    /// A contiguous copy in `dtype`, for the caller to finish.
    pub(crate) fn copied(&self, tensor: &RawTensor, dtype: DType) -> Result<Unwritten> {
        let mut copy = self.allocate(*tensor.sizes(), dtype)?;
        self.launch(Convert {
            source: tensor.input(),
            destination: copy.output(),
        })?;
        Ok(copy)
    }

    /// A contiguous copy in `dtype`, which shares no memory.
    pub(crate) fn converted(&self, tensor: &RawTensor, dtype: DType) -> Result<RawTensor> {
        let bound = tensor.bound().filter(|_| dtype == tensor.dtype());
        Ok(self.copied(tensor, dtype)?.written_below(bound))
    }

    /// The tensor itself if it has this dtype, or else a copy that has.
    pub(crate) fn in_dtype(&self, tensor: RawTensor, dtype: DType) -> Result<RawTensor> {
        if tensor.dtype() == dtype {
            return Ok(tensor);
        }
        self.converted(&tensor, dtype)
    }

    /// The tensor itself if it fills its storage, or else a copy that does.
    pub(crate) fn compact(&self, tensor: &RawTensor) -> Result<RawTensor> {
        if tensor.fills_storage() {
            return Ok(tensor.clone());
        }
        self.converted(tensor, tensor.dtype())
    }

    /// The tensor itself if it is contiguous, or else a copy that is.
    pub(crate) fn contiguous(&self, tensor: &RawTensor) -> Result<RawTensor> {
        if tensor.layout().is_contiguous() {
            return Ok(tensor.clone());
        }
        self.converted(tensor, tensor.dtype())
    }
}
