//! Where tensors live.

mod cpu;
mod cuda;

use std::fmt::{self, Debug};

pub use cpu::Cpu;
pub use cuda::Cuda;
use tapeless_kernels::Kernel;
use tapeless_kernels::cpu::unoptimised;

use crate::Result;
use crate::cuda::Context;
use crate::error::Blame;
use crate::expansion::{FromModule, GradientFree, HostValue};
use crate::memory::{self, MemoryUsage, Storage};

/// A place where tensors live and ops run: [`Cpu`] or [`Cuda`].
///
/// A device is a small value that constructors take. Its type is part of a tensor's type, so
/// tensors on different devices cannot be mixed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a device",
    note = "the devices are `Cpu` and `Cuda`, and are passed by value"
)]
pub trait Device:
    SealedDevice + Copy + Debug + Eq + Send + Sync + 'static + HostValue + GradientFree<FromModule>
{
    /// How much tensor memory the whole process holds on this device.
    fn memory(self) -> MemoryUsage {
        self.raw().pool().usage()
    }

    /// Lowers [`MemoryUsage::peak_bytes`] to what is live now.
    fn reset_peak_memory(self) {
        self.raw().pool().reset_peak();
    }

    /// Gives the memory that was kept for reuse back to the system.
    fn release_cached_memory(self) {
        self.raw().pool().release_cached();
    }

    /// Runs `step`, and on a GPU sends its kernels as a CUDA graph, once they repeat.
    ///
    /// That saves the driver's time for each launch, which is most of a small model's step. The
    /// closure runs on every call and may do anything, so the results are those of calling it
    /// directly, bit for bit. New data, learning rates and dropout masks update the graph, and other
    /// sizes or branches get graphs of their own. On the CPU this only calls `step`.
    ///
    /// ```
    /// use tapeless::prelude::*;
    ///
    /// let mut x = Tensor::new([1.0_f32, 2.0], Cpu)?;
    /// for turn in 0..10 {
    ///     x = Cpu.replay(|| Ok((x.softmax::<0>() + turn).tanh()))?;
    /// }
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `step`, or else a fault that came to light while its kernels were sent.
    #[track_caller]
    fn replay<R>(self, step: impl FnOnce() -> Result<R>) -> Result<R> {
        let open = match self.raw() {
            RawDevice::Cpu => None,
            RawDevice::Cuda(context) => context.begin_step(Blame::caller("Device::replay"))?,
        };
        let result = step()?;
        open.map_or(Ok(()), |open| open.end())?;
        Ok(result)
    }
}

/// Converts to and from the untyped device. Being unnameable, it also seals [`Device`].
pub trait SealedDevice {
    fn raw(self) -> RawDevice;

    /// The device of a tensor that has this type.
    fn from_raw(raw: RawDevice) -> Self;
}

/// A device with its type erased. Ops reach hardware only through this and [`Storage`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RawDevice {
    Cpu,
    Cuda(&'static Context),
}

impl Debug for RawDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("Cpu"),
            Self::Cuda(context) => write!(f, "Cuda({})", context.ordinal),
        }
    }
}

impl RawDevice {
    fn pool(self) -> &'static dyn memory::Accounts {
        match self {
            Self::Cpu => &memory::HOST,
            Self::Cuda(context) => context.memory,
        }
    }

    /// Memory with unspecified contents, if the device has that much.
    #[inline]
    pub(crate) fn allocate(self, bytes: usize) -> Option<Storage> {
        match self {
            Self::Cpu => Storage::on_host(bytes),
            Self::Cuda(context) => Storage::on_gpu(context, bytes),
        }
    }

    pub(crate) fn memory(self) -> MemoryUsage {
        self.pool().usage()
    }

    /// Runs a kernel, or queues it behind those launched before.
    pub(crate) fn launch(self, blame: Blame, kernel: impl Kernel) -> Result<()> {
        match self {
            Self::Cpu => unoptimised::watch(|| kernel.run_on_cpu()),
            Self::Cuda(context) => context.launch(blame, kernel)?,
        }
        Ok(())
    }

    /// Waits for every kernel that has been launched.
    pub(crate) fn synchronize(self, blame: Blame) -> Result<()> {
        match self {
            Self::Cpu => Ok(()),
            Self::Cuda(context) => context.synchronize(blame),
        }
    }
}
