//! Scaled dot-product attention, a block of scores at a time.
//!
//! Neither pass stores the matrix of scores. The forward pass keeps a running maximum and sum for
//! each query, and the backward pass computes each block again from those.

mod cpu;
mod cuda;
pub mod tensor_cores;

use crate::cpu::isa::Isa;
use crate::cuda::{Failed, Gpu};
use crate::{Input, Kernel, Layout, Output, Sizes};

/// `[batch, heads, rows, width]`, stored as `[batch, rows, heads, width]`, so that merging the
/// heads copies nothing.
pub fn by_position(mut sizes: Sizes) -> Layout {
    sizes.swap(1, 2);
    Layout::contiguous(sizes).transposed(1, 2)
}

/// What both passes read: tensors in any layout, of which none is empty.
#[derive(Clone, Copy, Debug)]
pub struct Operands<'a> {
    /// `[batch, heads, queries, width]`, in any float dtype.
    pub queries: Input<'a>,
    /// `[batch, heads, keys, width]`, in the same.
    pub keys: Input<'a>,
    /// `[batch, heads, keys, value_width]`, in the same.
    pub values: Input<'a>,
    /// `[batch, heads, queries, keys]`, as `Bool`: which keys each query may see.
    pub mask: Option<Input<'a>>,
    /// Whether to hide later keys too. The last query lines up with the last key.
    pub causal: bool,
    /// What each score is multiplied by.
    pub scale: f64,
}

#[derive(Clone, Copy)]
struct Extents {
    /// Those of the whole batch.
    heads: usize,
    queries: usize,
    keys: usize,
    width: usize,
    value_width: usize,
}

impl Operands<'_> {
    fn extents(&self) -> Extents {
        let [batch, heads, queries, width] = *self.queries.layout.sizes else {
            panic!("queries have four axes");
        };
        let (keys, value_width) = (self.values.layout.sizes[2], self.values.layout.sizes[3]);
        let check = |input: Input<'_>, rows, columns, dtype| {
            assert_eq!(*input.layout.sizes, [batch, heads, rows, columns]);
            assert!(input.dtype == dtype && input.layout.sizes.count() > 0);
        };
        check(self.keys, keys, width, self.queries.dtype);
        check(self.values, keys, value_width, self.queries.dtype);
        if let Some(mask) = self.mask {
            check(mask, queries, keys, crate::DType::Bool);
        }
        Extents {
            heads: batch * heads,
            queries,
            keys,
            width,
            value_width,
        }
    }
}

/// `softmax(scale * queries × keysᵀ) × values`. A query that sees no key gives zeros.
#[derive(Debug)]
pub struct Attention<'a> {
    /// What to attend to.
    pub operands: Operands<'a>,
    /// `[batch, heads, queries, 2]`, in the compute dtype: the largest score, and the logarithm of
    /// the sum of `exp(score - largest)`. Both are zero for a query that sees no key.
    pub statistics: Output<'a>,
    /// `[batch, heads, queries, value_width]`, in the compute dtype too: rounding it to a half type
    /// would spoil the differences that the backward pass takes from it.
    pub output: Output<'a>,
    /// Whether `output` is stored as [`by_position`] says. Only on the CPU.
    pub is_by_position: bool,
}

impl Kernel for Attention<'_> {
    fn run_on_cpu(self) {
        cpu::forward(self, Isa::best());
    }

    fn run_on_cuda(self, gpu: &mut dyn Gpu) -> Result<(), Failed> {
        cuda::forward(self, gpu)
    }
}

/// The pullback of [`Attention`].
#[derive(Debug)]
pub struct AttentionBackward<'a> {
    /// As in the forward pass.
    pub operands: Operands<'a>,
    /// What the forward pass wrote.
    pub statistics: Input<'a>,
    /// The same, in any layout.
    pub output: Input<'a>,
    /// The gradient of the output, in any layout.
    pub upstream: Input<'a>,
    /// `[batch, heads, queries]`, contiguous, in the compute dtype: each row of the output times the
    /// same row of its gradient. The CPU computes them if they are absent.
    pub baselines: Option<Input<'a>>,
    /// The gradients of the queries, the keys and the values, where they are wanted.
    pub gradients: [Option<Output<'a>>; 3],
    /// Whether they are stored as [`by_position`] says. Only on the CPU.
    pub is_by_position: bool,
}

impl Kernel for AttentionBackward<'_> {
    fn run_on_cpu(self) {
        cpu::backward(self, Isa::best());
    }

    fn run_on_cuda(self, gpu: &mut dyn Gpu) -> Result<(), Failed> {
        cuda::backward(self, gpu)
    }
}
