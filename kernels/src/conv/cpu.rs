//! Convolution on the CPU. Threads share out the images, and each works in tiles that fit its cache.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::unfolding::Unfolding;
use super::{Convolve, Direction, Geometry, WeightGradient, depthwise, direct};
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::scratch::{Scratch, tiles};
use crate::cpu::sink::{Rows, Sink, share_out};
use crate::cpu::source::{Source, whole};
use crate::cpu::threads;
use crate::matmul::MatMul;
use crate::{Input, Kernel, Layout, Output, Sizes};

/// The elements of an unfolded tile, unless that would leave it fewer than [`FEWEST_COLUMNS`].
const TILE_ELEMENTS: usize = 1 << 17;
/// Each tile reads the whole weight, which only a wide enough one repays.
const FEWEST_COLUMNS: usize = 256;

pub(super) fn convolve(launch: Convolve<'_>) {
    if let Some(plan) = depthwise::Plan::new(&launch.geometry) {
        return with_compute!(launch.output.dtype, T => depthwise::convolve::<T>(launch, &plan, Isa::best()));
    }
    with_compute!(launch.output.dtype, T => match direct::Plan::new(&launch.geometry, launch.direction) {
        Some(plan) => direct::convolve::<T>(launch, &plan, Isa::best()),
        None => convolve_in::<T>(launch),
    });
}

pub(super) fn weight_gradient(launch: WeightGradient<'_>) {
    if let Some(plan) = depthwise::Plan::new(&launch.geometry) {
        return with_compute!(launch.output.dtype, T => depthwise::weight_gradient::<T>(launch, &plan, Isa::best()));
    }
    with_compute!(launch.output.dtype, T => match direct::Plan::new(&launch.geometry, Direction::Forward) {
        Some(plan) => direct::weight_gradient::<T>(launch, &plan, Isa::best()),
        None => weight_gradient_in::<T>(launch),
    });
}

/// How the work is cut up.
struct Plan {
    /// The images that are read at a time.
    images: usize,
    /// The columns of a tile.
    columns: usize,
    nanoseconds: usize,
}

impl Plan {
    fn new(geometry: &Geometry) -> Self {
        let (weight, batch) = (geometry.weight_matrices().sizes, geometry.images[0]);
        let [images, results] = geometry.unfoldings();
        let columns = (TILE_ELEMENTS / weight[1].max(weight[2]).max(1)).max(FEWEST_COLUMNS);
        let largest = images.image().max(results.image()).max(1);
        let per_image = images.columns().max(1);
        let together = (columns / per_image).min(8 * TILE_ELEMENTS / largest);
        let together = together.clamp(1, batch.max(1));
        let per_column = weight.count() / 32 + images.rows() + results.rows();
        Self {
            images: together,
            columns: columns.min(together * per_image),
            nanoseconds: (batch * per_image).saturating_mul(per_column),
        }
    }
}

pub(super) fn convolve_in<T: Compute>(mut launch: Convolve<'_>) {
    let (isa, geometry, input) = (Isa::best(), launch.geometry, launch.input);
    let (from, matrices, to) = geometry.towards(launch.direction);
    let (batch, sink) = (geometry.images[0], Sink::new(&mut launch.output));
    assert_eq!(input.layout.sizes.count(), batch * from.image());
    assert_eq!(sink.len(), batch * to.image());
    if sink.len() == 0 {
        return;
    }
    let (mut weight_copy, mut bias_copy) = (None, None);
    let weight = whole::<T>(isa, launch.weight, &mut weight_copy);
    let bias = launch
        .bias
        .map(|bias| whole::<T>(isa, bias, &mut bias_copy));
    let source = (from.image() > 0).then(|| Source::new(input));
    let (plan, matrix) = (Plan::new(&geometry), one_matrix(&matrices));
    let [rows, depth] = [matrix.sizes[0], matrix.sizes[1]];

    let task = |images: Range<usize>, Rows(sink, _): &mut Rows<Sink<'_>>| {
        let [mut read, mut written] =
            [from, to].map(|side| Scratch::new(plan.images * side.image()));
        let [mut unfolded, mut product] =
            [depth, rows].map(|rows| Scratch::new(rows * plan.columns));
        for chunk in tiles(0..images.len(), plan.images) {
            let positions = scaled(&chunk, to.image());
            sink.produce(isa, positions, &mut written, |output: &mut [T]| {
                let channels = (0..to.channels).cycle();
                for (plane, channel) in output.chunks_exact_mut(to.plane()).zip(channels) {
                    plane.fill(bias.map_or(T::ZERO, |bias| bias[channel]));
                }
                let Some(source) = &source else { return };
                let own = images.start + chunk.start..images.start + chunk.end;
                let input = source.read(isa, scaled(&own, from.image()), &mut read);
                for tile in tiles(0..chunk.len() * from.columns(), plan.columns) {
                    for (group, weight) in weight.chunks_exact(rows * depth).enumerate() {
                        let unfolded =
                            unfold(isa, &from, input, &tile, group, depth, &mut unfolded);
                        let product = &mut product[..rows * tile.len()];
                        let right = row_major(depth, tile.len());
                        multiply((weight, matrix), (unfolded, right), product);
                        fold(isa, &to, product, &tile, group, output);
                    }
                }
            });
        }
    };
    share_out(&mut Rows(sink, to.image()), batch, plan.nanoseconds, task);
}

pub(super) fn weight_gradient_in<T: Compute>(mut launch: WeightGradient<'_>) {
    let (isa, geometry) = (Isa::best(), launch.geometry);
    let (sides, weight) = (geometry.unfoldings(), geometry.weight_matrices().sizes);
    let (batch, mut sink) = (geometry.images[0], Sink::new(&mut launch.output));
    let operands = [launch.images, launch.results];
    let counts = operands.map(|operand| operand.layout.sizes.count());
    assert_eq!(counts, sides.map(|side| batch * side.image()));
    assert_eq!(sink.len(), weight.count());
    if counts.contains(&0) {
        return sink.fill(isa, 0.0);
    }
    let (plan, sources) = (Plan::new(&geometry), operands.map(Source::new));
    let [rows, depth] = [weight[1], weight[2]];
    let per_part = batch.div_ceil(threads::parts_for(plan.nanoseconds));
    let mut sums = Scratch::<T>::new(batch.div_ceil(per_part) * weight.count());

    threads::for_each(
        sums.chunks_exact_mut(weight.count()).enumerate(),
        |(part, sum)| {
            sum.fill(T::ZERO);
            let mut read = sides.map(|side| Scratch::new(plan.images * side.image()));
            let [mut right, mut left] = [depth, rows].map(|rows| Scratch::new(rows * plan.columns));
            let mut product = Scratch::new(rows * depth);
            for chunk in tiles(
                part * per_part..batch.min((part + 1) * per_part),
                plan.images,
            ) {
                let [for_images, for_results] = &mut read;
                let images = sources[0].read(isa, scaled(&chunk, sides[0].image()), for_images);
                let results = sources[1].read(isa, scaled(&chunk, sides[1].image()), for_results);
                for tile in tiles(0..chunk.len() * sides[0].columns(), plan.columns) {
                    for (group, sum) in sum.chunks_exact_mut(rows * depth).enumerate() {
                        let left = unfold(isa, &sides[1], results, &tile, group, rows, &mut left);
                        let right = unfold(isa, &sides[0], images, &tile, group, depth, &mut right);
                        multiply(
                            (left, row_major(rows, tile.len())),
                            (right, row_major(depth, tile.len()).transposed(0, 1)),
                            &mut product,
                        );
                        add(sum, &product);
                    }
                }
            }
        },
    );
    let (total, others) = sums.split_at_mut(weight.count());
    for other in others.chunks_exact(weight.count()) {
        add(total, other);
    }
    sink.write(isa, 0, total);
}

pub(super) fn scaled(range: &Range<usize>, factor: usize) -> Range<usize> {
    range.start * factor..range.end * factor
}

fn row_major(rows: usize, columns: usize) -> Layout {
    Layout::contiguous(Sizes::new(&[rows, columns]))
}

fn one_matrix(matrices: &Layout) -> Layout {
    Layout {
        sizes: matrices.sizes.removed(0),
        strides: matrices.strides.removed(0),
    }
}

fn multiply<T: Compute>(left: (&[T], Layout), right: (&[T], Layout), product: &mut [T]) {
    let launch = MatMul {
        left: Input::on_host(cast_slice(left.0), T::DTYPE, &left.1),
        right: Input::on_host(cast_slice(right.0), T::DTYPE, &right.1),
        bias: None,
        output: Output::on_host(cast_slice_mut(product), T::DTYPE),
    };
    launch.run_on_cpu();
}

#[inline(always)]
pub(super) fn add<T: Compute>(sums: &mut [T], terms: &[T]) {
    for (sum, &term) in sums.iter_mut().zip(terms) {
        *sum = *sum + term;
    }
}

/// Calls `visit` with the elements of a group's `rows` in `tile`, and where they start in the images.
#[inline(always)]
fn for_each_piece(
    side: &Unfolding,
    tile: &Range<usize>,
    group: usize,
    rows: usize,
    mut visit: impl FnMut(Range<usize>, usize),
) {
    let (taps, plane) = (side.taps(), side.plane());
    let channels = rows / taps;
    side.for_each_run(
        tile,
        #[inline(always)]
        |run| {
            let first = (run.image * side.channels + group * channels) * plane + run.offset;
            for channel in 0..channels {
                let row = (channel * taps + run.tap) * tile.len();
                visit(
                    row + run.columns.start..row + run.columns.end,
                    first + channel * plane,
                );
            }
        },
    );
}

/// A group's `rows` of the matrix, in the columns `tile`.
fn unfold<'a, T: Compute>(
    isa: Isa,
    side: &Unfolding,
    images: &[T],
    tile: &Range<usize>,
    group: usize,
    rows: usize,
    spare: &'a mut [T],
) -> &'a [T] {
    let (matrix, stride) = (&mut spare[..rows * tile.len()], side.sweeps[2].stride);
    if side.sweeps.iter().any(|sweep| sweep.padding != [0, 0]) {
        matrix.fill(T::ZERO);
    }
    isa.run(
        #[inline(always)]
        |_| {
            for_each_piece(
                side,
                tile,
                group,
                rows,
                #[inline(always)]
                |piece, start| {
                    let piece = &mut matrix[piece];
                    if stride == 1 {
                        return piece.copy_from_slice(&images[start..start + piece.len()]);
                    }
                    for (to, &from) in piece.iter_mut().zip(images[start..].iter().step_by(stride))
                    {
                        *to = from;
                    }
                },
            );
        },
    );
    matrix
}

/// Adds each element of `matrix` to the one that [`unfold`] would have read it from.
fn fold<T: Compute>(
    isa: Isa,
    side: &Unfolding,
    matrix: &[T],
    tile: &Range<usize>,
    group: usize,
    images: &mut [T],
) {
    let stride = side.sweeps[2].stride;
    isa.run(
        #[inline(always)]
        |_| {
            for_each_piece(
                side,
                tile,
                group,
                matrix.len() / tile.len(),
                #[inline(always)]
                |piece, start| {
                    if stride == 1 {
                        return add(&mut images[start..], &matrix[piece]);
                    }
                    for (sum, &term) in images[start..]
                        .iter_mut()
                        .step_by(stride)
                        .zip(&matrix[piece])
                    {
                        *sum = *sum + term;
                    }
                },
            );
        },
    );
}
