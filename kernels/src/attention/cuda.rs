//! Attention on CUDA for what does not suit the tensor cores, through shared memory.
//!
//! A block owns some rows and columns of a result, so nothing is added atomically. The backward
//! pass is one launch for the queries, and one for the keys and values.

use super::{Attention, AttentionBackward, Operands};
use crate::cuda::launch::Parameters;
use crate::cuda::memory::{Buffer, array};
use crate::cuda::variant::{IndexType, Template, Variant};
use crate::cuda::{Failed, Gpu};
use crate::{Input, Output};

const TILES: &str = include_str!("tiles.cu");

const ATTENTION: Template = Template {
    name: "attention",
    files: &[TILES, include_str!("attention.cu")],
};
const ATTENTION_BACKWARD: Template = Template {
    name: "attention_backward",
    files: &[TILES, include_str!("attention_backward.cu")],
};

/// As in tiles.cu: a block's threads, and the rows and columns that it owns.
const THREADS: usize = 128;
const TILE: usize = 32;
const SPAN: usize = 64;

/// Adds a `Matrices`.
fn add_matrices(parameters: &mut Parameters, input: Option<Input<'_>>) {
    let strides = input.map(|input| input.layout.strides).unwrap_or_default();
    parameters
        .word(input.map_or(0, |input| input.address()))
        .strides(&strides, 4);
}

/// Runs a kernel whose parameters are a `Problem` and then what `rest` adds, on results of `rows`
/// by `columns` for each head.
///
/// # Safety
/// As for [`Gpu::launch`].
unsafe fn launch_on_tiles(
    gpu: &mut dyn Gpu,
    variant: Variant,
    operands: Operands<'_>,
    [rows, columns]: [usize; 2],
    rest: impl FnOnce(&mut Parameters),
) -> Result<(), Failed> {
    let (it, dtype) = (operands.extents(), operands.queries.dtype);
    let (tiles, spans) = (rows.div_ceil(TILE), columns.div_ceil(SPAN));
    let mut parameters = Parameters::new(IndexType::U64);
    parameters
        .divisor(spans)
        .divisor(tiles)
        .divisor(operands.queries.layout.sizes[1])
        .strides(&[it.queries, it.keys, it.width, it.value_width], 4)
        .word(operands.causal.into())
        .real(operands.scale, dtype);
    for input in [operands.queries, operands.keys, operands.values] {
        add_matrices(&mut parameters, Some(input));
    }
    add_matrices(&mut parameters, operands.mask);
    rest(&mut parameters);
    let blocks = it.heads * tiles * spans;
    // SAFETY: `extents` has checked the operands' sizes, and the caller vouches for the rest.
    unsafe { parameters.launch(gpu, &variant.with_floats(dtype), blocks, THREADS) }
}

pub(super) fn forward(launch: Attention<'_>, gpu: &mut dyn Gpu) -> Result<(), Failed> {
    let (operands, it) = (launch.operands, launch.operands.extents());
    let (rows, dtype) = (it.heads * it.queries, operands.queries.dtype);
    assert!(!launch.is_by_position);
    let variant = Variant::new(&ATTENTION, IndexType::U64);
    // SAFETY: these are the parameters of attention.cu, with their lengths checked.
    unsafe {
        launch_on_tiles(
            gpu,
            variant,
            operands,
            [it.queries, it.value_width],
            |parameters| {
                parameters
                    .word(Buffer::of(&launch.statistics).address_of(2 * rows, dtype.compute()))
                    .word(
                        Buffer::of(&launch.output)
                            .address_of(rows * it.value_width, dtype.compute()),
                    );
            },
        )
    }
}

pub(super) fn backward(launch: AttentionBackward<'_>, gpu: &mut dyn Gpu) -> Result<(), Failed> {
    let (operands, it, upstream) = (launch.operands, launch.operands.extents(), launch.upstream);
    let (rows, dtype) = (it.heads * it.queries, operands.queries.dtype);
    let sizes = operands.queries.layout.sizes.replaced(3, it.value_width);
    assert_eq!((upstream.layout.sizes, upstream.dtype), (sizes, dtype));
    assert!(!launch.is_by_position);
    let baselines = launch.baselines.expect("a GPU is given them");
    let address = |gradient: &Option<Output<'_>>, of: Input<'_>| {
        let address = |output| Buffer::of(output).address_of(of.layout.sizes.count(), dtype);
        gradient.as_ref().map_or(0, address)
    };
    let [queries, keys, values] = &launch.gradients;
    let passes = [
        (
            false,
            [it.queries, it.width],
            [address(queries, operands.queries), 0],
        ),
        (
            true,
            [it.keys, it.width.max(it.value_width)],
            [
                address(keys, operands.keys),
                address(values, operands.values),
            ],
        ),
    ];
    for (of_keys, results, gradients) in passes.into_iter().filter(|pass| pass.2 != [0; 2]) {
        let variant = Variant::new(&ATTENTION_BACKWARD, IndexType::U64).with("OF_KEYS", of_keys);
        // SAFETY: these are the parameters of attention_backward.cu, with their lengths checked.
        unsafe {
            launch_on_tiles(gpu, variant, operands, results, |parameters| {
                add_matrices(parameters, Some(upstream));
                parameters
                    .word(array(launch.statistics, 2 * rows, dtype.compute()))
                    .word(array(baselines, rows, dtype.compute()))
                    .word(gradients[0])
                    .word(gradients[1]);
            })
        }?;
    }
    Ok(())
}
