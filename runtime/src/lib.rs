//! An internal part of `tapeless`: tensors, devices, memory, errors, and the ops with their pullbacks.
//!
//! Do not depend on this crate. Its items are stable only as `tapeless` re-exports them, and the
//! examples here are written for that crate.
//!
//! Types are a thin skin: a [`Tensor`] wraps a raw tensor that knows its own sizes, dtype and
//! device, and every op is written once for raw tensors.

#![deny(unsafe_code)]

// Rustdoc lists impls in the order of their modules, and constructors belong before ops.
mod tensor;

mod agreement;
mod autodiff;
#[allow(unsafe_code)]
mod cuda;
mod debug;
mod device;
mod dtype;
mod error;
mod executor;
mod expansion;
mod init;
mod labels;
#[allow(unsafe_code)]
mod memory;
mod module;
mod ops;
mod raw;
mod rng;
pub mod shape;
mod stored;
mod summary;

pub use agreement::{SameDevice, SameDtype, SameShape, TensorLike, TensorOf};
pub use autodiff::Graph;
pub use cuda::{CudaKernel, Grid, KernelArgument, KernelOutputs};
pub use debug::{Profile, ProfileRow, detect_anomalies};
pub use device::{Cpu, Cuda, Device};
pub use dtype::{Comparable, Dtype, Element, Float, Index, Integer, Number};
pub use error::{Error, ErrorKind, Pass, Result};
pub use half::{bf16, f16};
pub use init::{Fan, Init};
pub use labels::{Labels, PartialLabels};
pub use memory::MemoryUsage;
pub use module::{Buffer, Gradients, Mode, Module, Param, ToDevice, ToDtype};
pub use ops::concat::TensorList;
pub use ops::indexing::GraphBatch;
pub use ops::update::{Accumulator, GradientNorm, ParamGroup};
pub use rng::Rng;
pub use summary::Summary;
pub use tensor::{AsTensor, NestedArray, Operand, Tensor};

/// Calls a macro with the type parameters and positions of each tuple of one to six.
macro_rules! for_tuples {
    ($macro:ident) => {
        $macro! {
            (A 0)
            (A 0, B 1)
            (A 0, B 1, C 2)
            (A 0, B 1, C 2, D 3)
            (A 0, B 1, C 2, D 3, E 4)
            (A 0, B 1, C 2, D 3, E 4, F 5)
        }
    };
}
use for_tuples;

/// What generated code and the `tapeless` crate call. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use tapeless_kernels::optimizer::Rule as UpdateRule;
    pub use tapeless_kernels::with_elementwise_rules;

    pub use crate::autodiff::{
        Accessor, Adjoints, Builtin, Call, Context, Derived, Enrolment, Frame, Inputs, Keep,
        Outcome, Plain, ScalarLoss, Sequel, Site, Turns, Wrt, sharing_parameters, unguarded,
    };
    pub use crate::cuda::{Nccl, NcclId};
    pub use crate::debug::gradcheck;
    pub use crate::error::error;
    pub use crate::expansion::*;
    pub use crate::module::{Bucket, HostTerms, Reduction};
    pub use crate::module::{Conversion, ConvertFrom, InDtype, OnDevice, Retarget};
    pub use crate::module::{Mode, ParamMut, ParamRef, Path, Visit};
    pub use crate::ops::dropout::check_dropout;
    pub use crate::ops::normalize::check_groups;
    pub use crate::ops::update::{Averager, OptimizerState, UpdateSettings};
    pub use crate::ops::update::{NamedParameter, SavedHistory, named_parameters};
    pub use crate::shape::{Message, SealedAxis};
    pub use crate::stored::*;
    pub use crate::{host_values, ordinary_trait};
}
