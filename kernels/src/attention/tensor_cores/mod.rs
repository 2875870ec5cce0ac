//! Attention in half types on a GPU's tensor cores, after Dao, "FlashAttention-2" (2023).
//!
//! Weights and their gradients are rounded to the half type, and every sum is in `f32`. The backward
//! pass is one launch for the queries and one for the keys and values. Each computes the scores
//! again, so that nothing is added atomically.
//!
//! Results have the layout that [`by_position`](super::by_position) gives.

mod plan;

use super::Operands;
use crate::cuda::{Failed, Gpu};
use crate::{DType, Input, Kernel, Output};

/// Whether these kernels take the operands, on CUDA. They have no CPU form.
pub fn suit(operands: &Operands<'_>) -> bool {
    let it = operands.extents();
    let fits = |width: usize| width.is_multiple_of(8) && width <= 128;
    let heads = operands.queries.layout.sizes[1];
    matches!(operands.queries.dtype, DType::F16 | DType::BF16)
        && fits(it.width)
        && fits(it.value_width)
        && operands.scale > 0.0
        // Sums of two positions, and the bytes of one position's heads, must fit an `i32`.
        && it.queries.max(it.keys).max(it.heads).max(heads * 128) <= 1 << 29
}

/// As [`Attention`](super::Attention), for operands that [`suit`].
#[derive(Debug)]
pub struct HalfAttention<'a> {
    /// What to attend to.
    pub operands: Operands<'a>,
    /// `[batch, heads, queries, 2]`, in `f32`, for [`HalfAttentionBackward`] alone.
    pub statistics: Output<'a>,
    /// `[batch, heads, queries, value_width]`, in the operands' dtype.
    pub output: Output<'a>,
}

impl Kernel for HalfAttention<'_> {
    fn run_on_cpu(self) {
        panic!("only a GPU has tensor cores");
    }

    fn run_on_cuda(self, gpu: &mut dyn Gpu) -> Result<(), Failed> {
        plan::forward(self, gpu)
    }
}

/// The pullback of [`HalfAttention`].
#[derive(Debug)]
pub struct HalfAttentionBackward<'a> {
    /// As in the forward pass.
    pub operands: Operands<'a>,
    /// What the forward pass wrote.
    pub statistics: Input<'a>,
    /// The same, in any layout.
    pub output: Input<'a>,
    /// The gradient of the output, in any layout.
    pub upstream: Input<'a>,
    /// The gradients of the queries, the keys and the values, where they are wanted.
    pub gradients: [Option<Output<'a>>; 3],
}

impl Kernel for HalfAttentionBackward<'_> {
    fn run_on_cpu(self) {
        panic!("only a GPU has tensor cores");
    }

    fn run_on_cuda(self, gpu: &mut dyn Gpu) -> Result<(), Failed> {
        plan::backward(self, gpu)
    }
}
