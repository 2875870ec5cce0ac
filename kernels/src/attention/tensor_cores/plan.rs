//! The sizes of each launch's tiles, and its parameters.

use std::f64::consts::LOG2_E;

use super::{HalfAttention, HalfAttentionBackward, suit};
use crate::attention::{Operands, by_position};
use crate::copy::cuda::copied;
use crate::cuda::launch::Parameters;
use crate::cuda::memory::{Buffer, PACK_BYTES, View, array, is_aligned};
use crate::cuda::variant::{IndexType, Template, Variant};
use crate::cuda::{Failed, Gpu};
use crate::{DType, Input, Layout, Output, Sizes};

const INSTRUCTIONS: &str = include_str!("instructions.cu");
const STRIPS: &str = include_str!("strips.cu");
const BLOCK: &str = include_str!("block.cu");

const FORWARD: Template = Template {
    name: "half_attention",
    files: &[
        INSTRUCTIONS,
        STRIPS,
        BLOCK,
        include_str!("half_attention.cu"),
    ],
};
const BACKWARD: Template = Template {
    name: "half_attention_backward",
    files: &[
        INSTRUCTIONS,
        STRIPS,
        BLOCK,
        include_str!("half_attention_backward.cu"),
    ],
};

/// As in strips.cu: a block's threads, and its rows if each warp has one strip.
const THREADS: usize = 128;
const STRIP_ROWS: usize = 64;
const HALF_BYTES: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Forward,
    Queries,
    Keys,
}

/// The macros that the `.cu` files explain.
struct Tiling {
    strips: usize,
    step: usize,
    bite: usize,
    holds_both: bool,
}

impl Tiling {
    /// Two strips halve the reads of shared memory for each product, so a warp has two wherever its
    /// registers allow. The rest is then the most that fits, in two blocks for each multiprocessor.
    fn of(pass: Pass, width: usize, masked: bool) -> Self {
        let (strips, step, bite, holds_both) = match (pass, width) {
            (Pass::Keys, 128) => (1, 32, 16, true),
            (_, 128) => (1, 32, 32, true),
            (Pass::Keys, 64) => (2, 32, 16, false),
            (Pass::Queries, 64) if masked => (2, 64, 16, true),
            _ => (2, 64, 32, true),
        };
        Self {
            strips,
            step,
            bite,
            holds_both,
        }
    }
}

/// The words of a `Rows`.
#[derive(Clone, Copy, Default)]
struct Rows([u64; 5]);

impl Rows {
    /// `None` unless every row is whole aligned pieces.
    fn at(address: u64, layout: &Layout) -> Option<Self> {
        let Layout { sizes, strides } = layout;
        // The stride of an axis of size 1 means nothing.
        let bytes =
            |axis: usize| (usize::from(sizes[axis] > 1) * strides[axis] * HALF_BYTES) as u64;
        let [batch, head, row] = [0, 1, 2].map(bytes);
        let pieces = (sizes[3] * HALF_BYTES / PACK_BYTES) as u64;
        (strides[3] == 1 && is_aligned(address | batch | head | row) && row <= u32::MAX.into())
            .then_some(Self([address, batch, head, row, pieces]))
    }

    /// Those of `input`, or else of a copy.
    fn to_read(gpu: &mut dyn Gpu, input: Input<'_>) -> Result<Self, Failed> {
        if let Some(rows) = Self::at(input.address(), input.layout) {
            return Ok(rows);
        }
        let copy = copied(gpu, &View::of(input))?;
        Ok(Self::at(copy.address(), copy.layout()).expect("a copy is aligned"))
    }

    fn to_write(output: &Output<'_>, sizes: Sizes, dtype: DType) -> Self {
        let address = Buffer::of(output).address_of(sizes.count(), dtype);
        Self::at(address, &by_position(sizes)).expect("a result is aligned")
    }
}

/// Runs a kernel whose parameters are a `Problem`, each of `matrices`, and then `words`.
///
/// # Safety
/// As for [`Gpu::launch`].
unsafe fn launch(
    gpu: &mut dyn Gpu,
    pass: Pass,
    operands: &Operands<'_>,
    matrices: &[Rows],
    words: &[u64],
) -> Result<(), Failed> {
    assert!(suit(operands));
    let (it, mask, of_keys) = (operands.extents(), operands.mask, pass == Pass::Keys);
    let width = it.width.max(it.value_width).next_power_of_two().max(32);
    let tiling = Tiling::of(pass, width, mask.is_some());
    let template = match pass {
        Pass::Forward => &FORWARD,
        _ => &BACKWARD,
    };
    let variant = Variant::new(template, IndexType::U64)
        .with("Element", operands.queries.dtype)
        .with("WIDTH", width)
        .with("OF_KEYS", of_keys)
        .with("MASKED", mask.is_some())
        .with("STRIPS", tiling.strips)
        .with("STEP", tiling.step)
        .with("BITE", tiling.bite)
        .with("HOLDS_BOTH", tiling.holds_both);

    let mut mask_strides = mask.map_or(Sizes::new(&[0; 4]), |mask| mask.layout.strides);
    let [mut rows, mut columns] = [it.queries, it.keys];
    if of_keys {
        (rows, columns) = (columns, rows);
        mask_strides.swap(2, 3);
    }
    let tiles = rows.div_ceil(tiling.strips * STRIP_ROWS);
    // Without a causal mask, even the first query reaches past the last key.
    let lead = it.keys as i64 - i64::from(operands.causal) * it.queries as i64;
    let mut parameters = Parameters::new(IndexType::U64);
    parameters
        .divisor(tiles)
        .divisor(operands.queries.layout.sizes[1])
        .number(rows)
        .number(columns)
        .word(lead as u64)
        .real(operands.scale * LOG2_E, DType::F32)
        .word(mask.map_or(0, |mask| mask.address()))
        .strides(&mask_strides, 4);
    for &word in matrices.iter().flat_map(|rows| &rows.0).chain(words) {
        parameters.word(word);
    }
    // SAFETY: `extents` has checked the mask's sizes, and the caller vouches for the rest.
    unsafe { parameters.launch(gpu, &variant, it.heads * tiles, THREADS) }
}

fn output_sizes(operands: &Operands<'_>) -> Sizes {
    let sizes = operands.queries.layout.sizes;
    sizes.replaced(3, operands.extents().value_width)
}

pub(super) fn forward(it: HalfAttention<'_>, gpu: &mut dyn Gpu) -> Result<(), Failed> {
    let (operands, sizes) = (&it.operands, output_sizes(&it.operands));
    let matrices = [
        Rows::to_read(gpu, operands.queries)?,
        Rows::to_read(gpu, operands.keys)?,
        Rows::to_read(gpu, operands.values)?,
        Rows::to_write(&it.output, sizes, operands.queries.dtype),
    ];
    let count = sizes.removed(3).count();
    let statistics = Buffer::of(&it.statistics).address_of(2 * count, DType::F32);
    // SAFETY: these are the parameters of half_attention.cu, with their lengths checked.
    unsafe { launch(gpu, Pass::Forward, operands, &matrices, &[statistics]) }
}

pub(super) fn backward(it: HalfAttentionBackward<'_>, gpu: &mut dyn Gpu) -> Result<(), Failed> {
    let (operands, sizes) = (&it.operands, output_sizes(&it.operands));
    let (count, dtype) = (sizes.removed(3).count(), operands.queries.dtype);
    for input in [it.output, it.upstream] {
        assert_eq!((input.layout.sizes, input.dtype), (sizes, dtype));
    }
    let inputs = [operands.queries, operands.keys, operands.values];
    let [of_queries, of_keys, of_values] = [0, 1, 2].map(|at| {
        let rows = |gradient| Rows::to_write(gradient, inputs[at].layout.sizes, dtype);
        it.gradients[at].as_ref().map(rows).unwrap_or_default()
    });
    let mut read = |input| Rows::to_read(gpu, input);
    let (queries, keys, values) = (read(inputs[0])?, read(inputs[1])?, read(inputs[2])?);
    let (output, upstream, none) = (read(it.output)?, read(it.upstream)?, Rows::default());
    let words = [
        array(it.statistics, 2 * count, DType::F32),
        Buffer::scratch(gpu, DType::F32, 4 * count)?.address_of(4 * count, DType::F32),
        (operands.scale as f32).to_bits().into(),
    ];
    let matrices = [queries, upstream, keys, values, of_queries, none, output];
    // SAFETY: these are the parameters of half_attention_backward.cu, with their lengths checked.
    unsafe { launch(gpu, Pass::Queries, operands, &matrices, &words) }?;
    if it.gradients[1..].iter().all(Option::is_none) {
        return Ok(());
    }
    let matrices = [keys, values, queries, upstream, of_keys, of_values, none];
    // SAFETY: likewise, and the first launch has written every summary.
    unsafe { launch(gpu, Pass::Keys, operands, &matrices, &words) }
}
