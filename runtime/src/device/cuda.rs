//! NVIDIA GPUs.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::{Device, RawDevice, SealedDevice};
use crate::Result;
use crate::cuda::Context;
use crate::error::Blame;

/// An NVIDIA GPU of compute capability 8.0 or later.
///
/// Building needs no CUDA toolkit. Running needs a driver for CUDA 12 or 13, NVRTC and cuBLAS. The
/// two libraries are looked for on the loader's path and in a toolkit, or else only in the folders
/// that `TAPELESS_CUDA_LIBRARIES` lists.
///
/// Ops are queued, and return before they have run. Reading a value waits for them. All threads
/// share one queue per GPU, and a GPU stays open until the process ends.
///
/// A program that uses several GPUs at once gives each a `SLOT`, so that mixing them does not
/// compile. Which GPU fills a slot is chosen at run time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cuda<const SLOT: usize = 0>(pub(crate) &'static Context);

// On slot 0 alone, so that `Cuda::open(n)` needs no annotation.
impl Cuda {
    /// Opens the GPU with this ordinal, in slot 0.
    ///
    /// # Errors
    /// [`DeviceUnavailable`](crate::ErrorKind::DeviceUnavailable), with the reason, if there is no such
    /// GPU, it is too old, or the driver or a library is missing. A program can then go on with [`Cpu`](crate::Cpu).
    #[track_caller]
    pub fn open(ordinal: usize) -> Result<Self> {
        Self::open_slot(ordinal)
    }
}

impl<const SLOT: usize> Cuda<SLOT> {
    /// Opens the GPU with this ordinal in any slot, as in `Cuda::<1>::open_slot(3)`.
    #[track_caller]
    pub fn open_slot(ordinal: usize) -> Result<Self> {
        Context::open(ordinal, Blame::caller("Cuda::open")).map(Self)
    }

    /// Waits until everything queued on this GPU has run, and reports any fault in it.
    #[track_caller]
    pub fn synchronize(self) -> Result<()> {
        self.0.synchronize(Blame::caller("Cuda::synchronize"))
    }

    /// How many CUDA graphs [`Device::replay`] has launched on this GPU. A short step adds one, unless
    /// something cuts it.
    pub fn graph_launches(self) -> u64 {
        self.0.graph_launches()
    }

    /// Sets whether every op on this GPU, from any thread, waits until it has run.
    ///
    /// That is slow, but a fault then comes from the very call that caused it. This first waits for
    /// what is already queued.
    #[track_caller]
    pub fn set_synchronous(self, synchronous: bool) -> Result<()> {
        let blame = Blame::caller("Cuda::set_synchronous");
        self.0.set_synchronous(blame, synchronous)
    }
}

impl<const SLOT: usize> fmt::Debug for Cuda<SLOT> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw().fmt(f)
    }
}

impl<const SLOT: usize> Hash for Cuda<SLOT> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.ordinal.hash(hasher);
    }
}

impl<const SLOT: usize> SealedDevice for Cuda<SLOT> {
    fn raw(self) -> RawDevice {
        RawDevice::Cuda(self.0)
    }

    fn from_raw(raw: RawDevice) -> Self {
        match raw {
            RawDevice::Cuda(context) => Self(context),
            RawDevice::Cpu => unreachable!("a `Cuda` tensor is on a GPU"),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<const SLOT: usize> Device for Cuda<SLOT> {}

crate::host_values!([const SLOT: usize] Cuda<SLOT>);
