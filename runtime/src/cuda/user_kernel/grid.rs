//! The threads of a launch.

use super::invalid;
use crate::cuda::Failure;
use crate::cuda::functions::Limits;

// The same on every supported GPU.
const MOST_BLOCKS: [usize; 3] = [i32::MAX as usize, 65_535, 65_535];
const MOST_THREADS: [usize; 3] = [1024, 1024, 64];

/// The threads that run a [`CudaKernel`](crate::CudaKernel), and their shared memory.
///
/// A launch past the GPU's limits is an error. One with no blocks runs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    blocks: [usize; 3],
    threads: [usize; 3],
    pub(super) shared_bytes: usize,
}

impl Grid {
    /// `gridDim` and `blockDim`, each as `[x, y, z]`.
    pub const fn new(blocks: [usize; 3], threads: [usize; 3]) -> Self {
        Self {
            blocks,
            threads,
            shared_bytes: 0,
        }
    }

    /// At least `count` threads along x, in blocks of 256.
    pub const fn covering(count: usize) -> Self {
        Self::new([count.div_ceil(256), 1, 1], [256, 1, 1])
    }

    /// Gives each block this much `extern __shared__` memory, which may be more than 48 KiB.
    #[must_use]
    pub const fn shared_bytes(self, shared_bytes: usize) -> Self {
        Self {
            shared_bytes,
            ..self
        }
    }

    /// The blocks and threads, if there is anything to run.
    pub(super) fn checked(self, limits: &Limits) -> Result<Option<(Extent, Extent)>, Failure> {
        let Self {
            blocks,
            threads,
            shared_bytes,
        } = self;
        let within =
            |sizes: [usize; 3], most: [usize; 3]| (0..3).all(|axis| sizes[axis] <= most[axis]);
        if !within(blocks, MOST_BLOCKS) {
            return Err(invalid(format!(
                "a grid of {blocks:?} blocks is past CUDA's limit of {MOST_BLOCKS:?}; put the long \
                 axis on x, or loop inside the kernel"
            )));
        }
        if !within(threads, MOST_THREADS)
            || !(1..=limits.threads).contains(&threads.iter().product())
        {
            return Err(invalid(format!(
                "a block of this kernel can have 1 to {} threads, within {MOST_THREADS:?}, not \
                 {threads:?}",
                limits.threads
            )));
        }
        if shared_bytes > limits.shared_bytes {
            return Err(invalid(format!(
                "a block of this kernel can have {} bytes of dynamic shared memory on this GPU, \
                 not {shared_bytes}",
                limits.shared_bytes
            )));
        }
        let narrow = |sizes: [usize; 3]| sizes.map(|size| size as u32);
        Ok((!blocks.contains(&0)).then(|| (narrow(blocks), narrow(threads))))
    }
}

type Extent = [u32; 3];
