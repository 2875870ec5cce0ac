//! Kernels that users write in CUDA C.

mod grid;
mod operands;
mod parameters;

use std::hash::Hasher;

use arrayvec::ArrayVec;
pub use grid::Grid;
use operands::{Argument, MOST_OUTPUTS};
pub use operands::{KernelArgument, KernelOutputs};
use parameters::{Parameter, check_parameters};
use tapeless_kernels::copy::Fill;
use tapeless_kernels::cuda::Source;
use tapeless_kernels::{DType, Sizes};

use super::{Context, Failure};
use crate::autodiff::Value;
use crate::debug::profile;
use crate::device::RawDevice;
use crate::error::Blame;
use crate::executor::Executor;
use crate::raw::Unwritten;
use crate::{Cuda, ErrorKind, Result};

/// Arguments and outputs together. A fixed limit keeps them off the heap.
const MOST_PARAMETERS: usize = 64;

/// A kernel of your own, in CUDA C. It is compiled at its first launch, and cached on disk.
///
/// ```no_run
/// use tapeless::prelude::*;
/// use tapeless::cuda::{CudaKernel, Grid};
///
/// const SCALE: CudaKernel = CudaKernel::new("scale", r#"
///     extern "C" __global__ void scale(const float* x, float factor, size_t count, float* y) {
///         size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
///         if (i < count) y[i] = factor * x[i];
///     }
/// "#);
///
/// let gpu = Cuda::open(0)?;
/// let x = Tensor::new([1.0_f32, 2.0, 3.0], gpu)?;
/// let count = x.element_count();
/// // SAFETY: the kernel reads `count` floats of `x`, and writes all `count` of `y`.
/// let y: Tensor<_, f32, _> =
///     unsafe { SCALE.launch(gpu, Grid::covering(count), &[&x, &2.0_f32, &count], x.shape()) }?;
/// assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]);
/// # Ok::<(), tapeless::Error>(())
/// ```
///
/// If a kernel faults, the driver says so only to some later call. The error from that call is
/// still a [`KernelFault`](ErrorKind::KernelFault) with the kernel's name, pass and line.
#[derive(Clone, Copy, Debug)]
pub struct CudaKernel {
    code: Code,
    zeroes_outputs: bool,
}

#[derive(Clone, Copy, Debug)]
struct Code {
    name: &'static str,
    text: &'static str,
}

impl Source for Code {
    fn name(&self) -> &'static str {
        self.name
    }

    // A static text never changes, so its place stands for it.
    fn identify(&self, hasher: &mut dyn Hasher) {
        hasher.write_usize(self.text.as_ptr().addr());
        hasher.write_usize(self.text.len());
    }

    fn text(&self) -> String {
        self.text.into()
    }
}

impl CudaKernel {
    /// The function `extern "C" __global__ void name` that `source` defines.
    ///
    /// The source is C++17 with no `#include`. Multiplies and adds are fused only where it calls
    /// `fmaf`. For one that is made at run time, use [`String::leak`] once.
    pub const fn new(name: &'static str, source: &'static str) -> Self {
        Self {
            code: Code { name, text: source },
            zeroes_outputs: false,
        }
    }

    /// The same kernel, whose outputs start as zeros. For one that adds to them, or skips some.
    #[must_use]
    pub const fn zeroed_outputs(self) -> Self {
        Self {
            zeroes_outputs: true,
            ..self
        }
    }

    /// Queues the kernel, and returns its outputs: a new tensor, or a tuple of them.
    ///
    /// The kernel's parameters are `arguments` and then the outputs, whose shapes are `shapes`. A
    /// tensor arrives as a pointer to its elements in row-major order, aligned to 256 bytes. With a
    /// driver for CUDA 12.4 or later, the number and sizes of the parameters are checked.
    ///
    /// No gradient flows through the launch, so an argument that needs one is an error. To give it
    /// one, launch it in a function that is `#[differentiable(wrt(..), backward = ..)]`.
    ///
    /// # Safety
    /// - Each parameter has the type of what is passed for it.
    /// - The kernel stays inside its tensors, and has no data race.
    /// - It writes no argument, and every element of every output, unless those
    ///   [start as zeros](Self::zeroed_outputs). A `bool` is one byte, 0 or 1.
    #[track_caller]
    pub unsafe fn launch<Outputs: KernelOutputs<Cuda<SLOT>>, const SLOT: usize>(
        &self,
        gpu: Cuda<SLOT>,
        grid: Grid,
        arguments: &[&dyn KernelArgument<Cuda<SLOT>>],
        shapes: Outputs::Shapes,
    ) -> Result<Outputs> {
        let blame = Blame::caller(self.code.name).in_current_pass();
        let arguments = &mut arguments.iter().map(|argument| argument.argument());
        let outputs = profile::timed(&Executor::new(RawDevice::Cuda(gpu.0), blame), || {
            // SAFETY: the caller's promise is the same.
            unsafe { self.launch_raw(gpu.0, blame, grid, arguments, &Outputs::describe(shapes)) }
        })?;
        let tensors = outputs.into_iter().map(Unwritten::written);
        Ok(Outputs::collect(&mut tensors.map(Value::constant)))
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    unsafe fn launch_raw(
        &self,
        context: &'static Context,
        blame: Blame,
        grid: Grid,
        arguments: &mut dyn ExactSizeIterator<Item = Argument<'_>>,
        wanted: &[(Sizes, DType)],
    ) -> Result<ArrayVec<Unwritten, MOST_OUTPUTS>> {
        let on = Executor::new(RawDevice::Cuda(context), blame);
        if arguments.len() + wanted.len() > MOST_PARAMETERS {
            let message =
                format!("a kernel can have at most {MOST_PARAMETERS} arguments and outputs");
            return Err(on.error(ErrorKind::InvalidArgument, message));
        }
        let mut parameters = ArrayVec::<_, MOST_PARAMETERS>::new();
        for argument in arguments {
            parameters.push(Parameter::of(argument, &on)?);
        }
        let mut outputs = ArrayVec::new();
        for &(sizes, dtype) in wanted {
            let mut output = on.allocate(sizes, dtype)?;
            if self.zeroes_outputs {
                let (value, destination) = (0.0, output.output());
                on.launch(Fill { value, destination })?;
            }
            parameters.push(Parameter::pointer(output.storage.gpu_address(), None));
            outputs.push(output);
        }

        let mut queue = context.queue(blame)?;
        let outcome = queue.making_room(|queue| {
            let function = queue.functions.get(&self.code, usize::MAX)?;
            check_parameters(&parameters, function.limits)?;
            let Some((blocks, threads)) = grid.checked(function.limits)? else {
                return Ok(());
            };
            let values = parameters.iter_mut().map(Parameter::value);
            let mut values: ArrayVec<_, MOST_PARAMETERS> = values.collect();
            let (stream, shared_bytes) = (queue.stream, grid.shared_bytes);
            queue.faults.marking(blame, queue.memory, || {
                // SAFETY: the tensors are on this GPU and still held. The caller promises the rest.
                unsafe { function.launch(stream, blocks, threads, shared_bytes, &mut values) }
            })
        });
        queue.finish_launch(outcome, blame)?;
        Ok(outputs)
    }
}

fn invalid(message: String) -> Failure {
    Failure::new(ErrorKind::InvalidArgument, message)
}
