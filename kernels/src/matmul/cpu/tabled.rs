//! Products whose left operand is read through two tables of offsets, and so need not be a matrix.
//!
//! That is a convolution with nothing unfolded: one table has where each window starts, and the
//! other how far each tap is from there.

use std::array;
use std::ops::Range;

use super::lanes::{self, Lanes};
use super::product::Product;
use super::tile::MAX_ROWS;
use crate::cpu::compute::Compute;
use crate::cpu::isa::{Isa, Level};
use crate::cpu::prefetch::{Paced, Region};
use crate::cpu::scratch::tiles;

/// The vectors in a row of a panel. Two suit the few channels that a convolution may have.
const VECTORS: usize = 2;
/// The most terms that are summed in registers.
const MAX_DEPTH: usize = 384;
/// Wide vectors sum fewer, so that a panel leaves room for the windows in the first-level cache.
const PANEL_BYTES: usize = 24 << 10;
/// The size of a block of the right operand, which stays in the second-level cache.
const BLOCK_BYTES: usize = 192 << 10;
/// The vectors in a run of one column: enough to hide the latency of a multiply-add.
const RUN_VECTORS: usize = 7;

/// `output[i, j] = start[j] + Σ left[rows[i] + terms[k]] × right[k, j]`.
pub(crate) struct Tabled<'a, T> {
    pub left: &'a [T],
    pub rows: &'a [usize],
    /// Not empty.
    pub terms: &'a [usize],
    /// As [`Routines::pack`] leaves it.
    pub right: &'a [T],
    /// Without this, the product is added to the output.
    pub start: Option<&'a [T]>,
    /// How many columns count. The output may or may not be written past them.
    pub columns: usize,
    /// Each row has whole panels.
    pub output: &'a mut [T],
    /// Memory to ask for meanwhile.
    pub upcoming: [Region; 2],
}

/// A matrix in a slice: the slice, and the distance between its rows.
type Strided<S> = (S, usize);

/// The routines for one element type and set of instructions.
#[derive(Clone, Copy)]
pub(crate) struct Routines<T> {
    /// The columns of a panel.
    pub panel: usize,
    multiply: unsafe fn(Tabled<'_, T>),
    multiply_matrices: unsafe fn(&Product<T>),
    #[expect(clippy::type_complexity)]
    transpose: unsafe fn([usize; 2], Strided<&[T]>, Strided<&mut [T]>),
}

/// A type that has [`Routines`].
pub(crate) trait HasRoutines: Compute {
    fn routines(isa: Isa) -> Routines<Self>;
}

macro_rules! has_routines {
    ($($element:ty: $baseline:ident $avx2:ident $avx512:ident;)*) => {$(
        impl HasRoutines for $element {
            fn routines(isa: Isa) -> Routines<Self> {
                match isa.level() {
                    Level::Baseline => Routines::on::<lanes::$baseline>(),
                    #[cfg(target_arch = "x86_64")]
                    Level::Avx2 => Routines::on::<lanes::$avx2>(),
                    #[cfg(target_arch = "x86_64")]
                    Level::Avx512 => Routines::on::<lanes::$avx512>(),
                }
            }
        }
    )*};
}

has_routines! {
    f32: BaselineF32 Avx2F32 Avx512F32;
    f64: BaselineF64 Avx2F64 Avx512F64;
}

impl<T: Compute> Routines<T> {
    /// Only for lanes whose instructions an [`Isa`] vouches for.
    fn on<V: Lanes<Element = T>>() -> Self {
        Self {
            panel: VECTORS * V::WIDTH,
            multiply: multiply::<V>,
            multiply_matrices: super::multiply::<V>,
            transpose: transpose::<V>,
        }
    }

    pub fn multiply(&self, product: Tabled<'_, T>) {
        // SAFETY: The processor has the instructions, or these routines would not exist.
        unsafe { (self.multiply)(product) }
    }

    /// # Safety
    /// `product` is valid and has no empty axis.
    pub(super) unsafe fn multiply_matrices(&self, product: &Product<T>) {
        // SAFETY: As above, and the caller vouches for the product.
        unsafe { (self.multiply_matrices)(product) }
    }

    /// Copies a matrix of these sizes to its transpose.
    pub fn transpose(&self, sizes: [usize; 2], source: Strided<&[T]>, target: Strided<&mut [T]>) {
        // SAFETY: As above.
        unsafe { (self.transpose)(sizes, source, target) }
    }

    /// Copies the columns of a right operand, which are the rows of `source`, into the terms from
    /// `first` on of `panels`. Those are `[panel, depth, column]`, with zeros past the last column.
    pub fn pack(
        &self,
        [columns, terms]: [usize; 2],
        (source, stride): Strided<&[T]>,
        (panels, depth): Strided<&mut [T]>,
        first: usize,
    ) {
        let panels = panels.chunks_exact_mut(depth * self.panel);
        for (columns, panel) in tiles(0..columns, self.panel).zip(panels) {
            let target = &mut panel[first * self.panel..][..terms * self.panel];
            if columns.len() < self.panel {
                target.fill(T::ZERO);
            }
            let source = (&source[columns.start * stride..], stride);
            self.transpose([columns.len(), terms], source, (target, self.panel));
        }
    }
}

/// # Safety
/// The processor has the instructions of `V`.
unsafe fn multiply<V: Lanes>(product: Tabled<'_, V::Element>) {
    // SAFETY: The caller vouches for the instructions.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || multiply_in_tiles::<V>(product),
        );
    }
}

/// # Safety
/// As for [`multiply`].
#[inline(always)]
unsafe fn multiply_in_tiles<V: Lanes>(mut product: Tabled<'_, V::Element>) {
    let (panel, depth) = (VECTORS * V::WIDTH, product.terms.len());
    let (panels, width) = (
        product.right.len() / (depth * panel),
        product.right.len() / depth,
    );
    let furthest = |offsets: &[usize]| offsets.iter().copied().max().unwrap_or(0);
    assert!(furthest(product.rows).saturating_add(furthest(product.terms)) < product.left.len());
    assert!(width == panels * panel && product.output.len() == product.rows.len() * width);
    assert!(product.start.is_none_or(|start| start.len() == width));

    let term_bytes = panel * size_of::<V::Element>();
    let step = depth.div_ceil(depth.div_ceil(MAX_DEPTH.min(PANEL_BYTES / term_bytes)));
    let together = BLOCK_BYTES / (step * term_bytes);
    let columns = columns_in_tiles::<V>(&product);
    for column in columns..product.columns {
        for terms in tiles(0..depth, step) {
            // SAFETY: The assertions hold, and the rows suit, or there would be no such column.
            unsafe { lone_column::<V>(&mut product, column, terms) };
        }
    }
    let output = product.output.as_mut_ptr();
    let count =
        columns.div_ceil(panel) * depth.div_ceil(step) * product.rows.len().div_ceil(MAX_ROWS);
    let mut upcoming = Paced::new(product.upcoming, count);
    for block in tiles(0..columns.div_ceil(panel), together) {
        for terms in tiles(0..depth, step) {
            let start = product.start.filter(|_| terms.start == 0);
            for rows in tiles(0..product.rows.len(), MAX_ROWS) {
                // A short strip repeats its last row, which is then stored twice.
                let rows: [_; MAX_ROWS] =
                    array::from_fn(|row| (rows.start + row).min(rows.end - 1));
                // SAFETY: The assertions keep every pointer, and what a tile reads and writes from
                // there, within its slice.
                unsafe {
                    let (mut left, mut outputs) =
                        ([product.left.as_ptr(); MAX_ROWS], [output; MAX_ROWS]);
                    for (left, row) in left.iter_mut().zip(rows) {
                        *left = left.add(product.rows[row]);
                    }
                    for number in block.clone() {
                        let right = &product.right[(number * depth + terms.start) * panel..];
                        for (target, row) in outputs.iter_mut().zip(rows) {
                            *target = output.add(row * width + number * panel);
                        }
                        let start = start.map(|start| start[number * panel..].as_ptr());
                        let terms = &product.terms[terms.clone()];
                        upcoming.step();
                        match columns <= number * panel + V::WIDTH {
                            true => tile::<V, 1>(left, terms, right.as_ptr(), start, outputs),
                            false => {
                                tile::<V, VECTORS>(left, terms, right.as_ptr(), start, outputs)
                            }
                        }
                    }
                }
            }
        }
    }
}

/// A few columns past the last whole vector would leave most of its lanes idle. If the rows lie
/// close together and in order, they are left to [`lone_column`].
fn columns_in_tiles<V: Lanes>(product: &Tabled<'_, V::Element>) -> usize {
    let (rows, extra) = (product.rows, product.columns % V::WIDTH);
    let [first, .., last] = *rows else {
        return product.columns;
    };
    let (span, run) = (last.saturating_sub(first) + 1, RUN_VECTORS * V::WIDTH);
    // Its vectors are not aligned, and so cost about twice as much.
    let pays = 2 * extra * span.next_multiple_of(run) < rows.len() * V::WIDTH;
    match extra > 0 && span >= run && pays && rows.is_sorted() {
        true => product.columns - extra,
        false => product.columns,
    }
}

/// Computes some terms of one column with vectors along the left operand: for every offset from
/// the first row to the last, of which it keeps those that are rows.
///
/// # Safety
/// The assertions of [`multiply_in_tiles`] hold, and the rows are in order and span at least a run.
unsafe fn lone_column<V: Lanes>(
    product: &mut Tabled<'_, V::Element>,
    column: usize,
    terms: Range<usize>,
) {
    let (panel, depth, run) = (
        VECTORS * V::WIDTH,
        product.terms.len(),
        RUN_VECTORS * V::WIDTH,
    );
    let (rows, width) = (product.rows, product.right.len() / depth);
    let factors = &product.right[(column / panel * depth + terms.start) * panel + column % panel..];
    let start = product.start.filter(|_| terms.start == 0);
    let (terms, mut row) = (&product.terms[terms], 0);
    // SAFETY: Each run lies between the first row and the last.
    unsafe {
        V::enabled(
            #[inline(always)]
            || {
                while row < rows.len() {
                    let first = rows[row].min(rows[rows.len() - 1] + 1 - run);
                    let mut sums = [V::zero(); RUN_VECTORS];
                    for (&term, factors) in terms.iter().zip(factors.chunks(panel)) {
                        let left = product.left.as_ptr().add(first + term);
                        let factor = V::splat(factors[0]);
                        for (index, sum) in sums.iter_mut().enumerate() {
                            *sum = V::load(left.add(index * V::WIDTH)).mul_add(factor, *sum);
                        }
                    }
                    let mut lanes = [V::zero().to_array(); RUN_VECTORS];
                    for (lanes, sum) in lanes.iter_mut().zip(sums) {
                        *lanes = sum.to_array();
                    }
                    while row < rows.len() && rows[row] < first + run {
                        let (lane, output) =
                            (rows[row] - first, &mut product.output[row * width + column]);
                        let so_far = start.map_or(*output, |start| start[column]);
                        *output = lanes[lane / V::WIDTH][lane % V::WIDTH] + so_far;
                        row += 1;
                    }
                }
            },
        );
    }
}

/// Computes the first `USED` vectors of a panel.
///
/// # Safety
/// Each of `left` has an element at each of `terms`, and `right` has a panel's row for each. So do
/// `start` and each of `outputs`. The processor has the instructions of `V`.
#[inline(always)]
unsafe fn tile<V: Lanes, const USED: usize>(
    left: [*const V::Element; MAX_ROWS],
    terms: &[usize],
    mut right: *const V::Element,
    start: Option<*const V::Element>,
    outputs: [*mut V::Element; MAX_ROWS],
) {
    // SAFETY: The caller's promises.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let mut sums = [[V::zero(); USED]; MAX_ROWS];
                for &term in terms {
                    let vectors = [V::load(right), V::load(right.add(V::WIDTH))];
                    for (row, sums) in left.iter().zip(&mut sums) {
                        let factor = V::splat(*row.add(term));
                        for (sum, vector) in sums.iter_mut().zip(vectors) {
                            *sum = factor.mul_add(vector, *sum);
                        }
                    }
                    right = right.add(VECTORS * V::WIDTH);
                }
                // All are read before any is written, since a row may be there twice.
                for (sums, output) in sums.iter_mut().zip(outputs) {
                    for (index, sum) in sums.iter_mut().enumerate() {
                        *sum = sum.add(V::load(start.unwrap_or(output).add(index * V::WIDTH)));
                    }
                }
                for (sums, output) in sums.iter().zip(outputs) {
                    for (index, sum) in sums.iter().enumerate() {
                        sum.store(output.add(index * V::WIDTH));
                    }
                }
            },
        );
    }
}

/// # Safety
/// The processor has the instructions of `V`.
unsafe fn transpose<V: Lanes>(
    [rows, columns]: [usize; 2],
    (source, from): Strided<&[V::Element]>,
    (target, to): Strided<&mut [V::Element]>,
) {
    if rows < V::SQUARE || columns < V::SQUARE {
        for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)))
        {
            target[column * to + row] = source[row * from + column];
        }
        return;
    }
    assert!(
        (rows - 1) * from + columns <= source.len() && (columns - 1) * to + rows <= target.len()
    );
    // The last square along each axis overlaps the one before.
    let starts = |len: usize| tiles(0..len, V::SQUARE).map(|square| square.end - V::SQUARE);
    // SAFETY: Every square is within the sizes, which the assertion has checked.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let (source, target) = (source.as_ptr(), target.as_mut_ptr());
                for row in starts(rows) {
                    for column in starts(columns) {
                        let square = source.add(row * from + column);
                        V::transpose(square, from, target.add(column * to + row), to);
                    }
                }
            },
        );
    }
}
