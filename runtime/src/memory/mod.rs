//! Tensor memory.

mod gpu;
mod host;
mod pinned;
mod pool;

pub(crate) use gpu::{GpuLease, GpuMemory};
use host::HostBlock;
pub(crate) use pinned::Pinned;
pub(crate) use pool::Accounts;
pub use pool::MemoryUsage;
use pool::{Lease, Pool};
use tapeless_kernels::{DType, Input, Layout, Output};

use crate::Result;
use crate::cuda::Context;
use crate::device::RawDevice;
use crate::error::Blame;

pub(crate) static HOST: Pool<HostBlock> = Pool::new();

/// The memory of one tensor and its views. Dropping it returns the memory to its pool.
pub(crate) enum Storage {
    Host(Lease<HostBlock>),
    Gpu(&'static Context, GpuLease),
}

impl Storage {
    #[inline]
    pub(crate) fn on_host(bytes: usize) -> Option<Self> {
        HOST.lease(bytes, HostBlock::allocate).map(Self::Host)
    }

    pub(crate) fn on_gpu(context: &'static Context, bytes: usize) -> Option<Self> {
        Some(Self::Gpu(context, context.lease(bytes)?))
    }

    pub(crate) fn device(&self) -> RawDevice {
        match self {
            Self::Host(_) => RawDevice::Cpu,
            Self::Gpu(context, _) => RawDevice::Cuda(context),
        }
    }

    /// The size in bytes.
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Host(lease) => lease.len(),
            Self::Gpu(_, lease) => lease.bytes().length,
        }
    }

    /// Where the contents start, for a kernel of the user's.
    pub(crate) fn gpu_address(&self) -> u64 {
        match self {
            Self::Host(_) => unreachable!("a CUDA kernel admits only tensors on its GPU"),
            Self::Gpu(_, lease) => lease.bytes().address,
        }
    }

    pub(crate) fn input<'a>(&'a self, dtype: DType, layout: &'a Layout) -> Input<'a> {
        match self {
            Self::Host(lease) => Input::on_host(lease.bytes(), dtype, layout),
            // SAFETY: the lease is borrowed, and an op admits only operands on its own device.
            Self::Gpu(_, lease) => unsafe { Input::on_device(lease.bytes(), dtype, layout) },
        }
    }

    pub(crate) fn output(&mut self, dtype: DType) -> Output<'_> {
        match self {
            Self::Host(lease) => Output::on_host(lease.bytes_mut(), dtype),
            // SAFETY: as for an input, and the borrow is exclusive.
            Self::Gpu(_, lease) => unsafe { Output::on_device(lease.bytes(), dtype) },
        }
    }

    /// Gives new storage, which no kernel has used, the contents that `fill` writes to host memory.
    pub(crate) fn upload(
        &mut self,
        blame: Blame,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Host(lease) => fill(lease.bytes_mut()),
            Self::Gpu(context, lease) => context.upload(blame, lease, fill),
        }
    }

    /// Shows `read` the contents in host memory, once all earlier work has finished.
    pub(crate) fn download<R>(&self, blame: Blame, read: impl FnOnce(&[u8]) -> R) -> Result<R> {
        match self {
            Self::Host(lease) => Ok(read(lease.bytes())),
            Self::Gpu(context, lease) => context.download(blame, lease, read),
        }
    }
}
