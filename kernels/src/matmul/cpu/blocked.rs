//! Cuts a product into blocks that stay in cache, and decides which operands to pack.
//!
//! A block of the right operand stays in the second-level cache, while strips of the left operand,
//! a few rows each, pass over it from the first.

use super::lanes::Lanes;
use super::lone;
use super::lookahead::Lookahead;
use super::pack::{self, BAND_ROWS};
use super::product::{Product, pieces};
use super::tile::{self, MAX_ROWS, Panels};
use crate::cpu::prefetch::NEAR_BYTES;
use crate::cpu::scratch::Scratch;

/// The most terms that are summed in registers.
const MAX_DEPTH: usize = 384;
/// The most when the left operand is transposed.
const STRIDED_DEPTH: usize = 128;
/// With fewer terms in a block, its tiles would spend too long on the output.
const FEWEST_TERMS: usize = 32;
/// The size of a block of the right operand.
const BLOCK_BYTES: usize = 192 << 10;
/// An operand that reaches over no more than this stays in the first-level cache as it is.
const COMPACT_BYTES: usize = 16 << 10;
/// With this few rows the right operand is reused too little to repay packing.
pub(super) const FEW_ROWS: usize = 2 * MAX_ROWS;
/// How many rows of an unpacked right operand the hardware can prefetch side by side.
const STREAMED_DEPTH: usize = 8;

/// # Safety
/// `product` is valid and has no empty axis, and the processor has the instructions of `V`.
pub(super) unsafe fn multiply<V: Lanes>(product: &Product<V::Element>) {
    let accumulating;
    let mut product = product;
    // Tiles read the addend as vectors, so one with another stride goes through the output.
    if let Some(addend) = product.addend
        && addend.column_stride != 1
    {
        // SAFETY: The product is valid.
        unsafe { product.write_addend() };
        accumulating = product.accumulating();
        product = &accumulating;
    }

    let plan = Plan::new::<V>(product);
    if plan.is_trivial::<V>(product) {
        // SAFETY: The product is its own only block, and needs no buffer.
        return unsafe { tile::multiply::<V>(product, &Panels::in_place::<V>(product), None) };
    }
    let (left_length, lone_length) = (plan.depth * BAND_ROWS, plan.depth * plan.lone_columns);
    let right_length = match plan.packs_right {
        true => plan.depth * plan.columns,
        false => plan.depth * V::PANEL,
    };
    let mut buffer = Scratch::new(right_length + left_length + lone_length);
    let (right_buffer, others) = buffer.split_at_mut(right_length);
    let (left_buffer, lone_buffer) = others.split_at_mut(left_length);
    let mut blocks = pieces(product.columns, plan.columns).flat_map(|columns| {
        let columns = product.columns(columns);
        pieces(product.depth, plan.depth).map(move |terms| columns.terms(terms))
    });
    let mut next = blocks.next();
    while let Some(block) = next {
        next = blocks.next();
        let buffers = [&mut *left_buffer, &mut *right_buffer, &mut *lone_buffer];
        // SAFETY: The block is part of the product, its earlier terms have been written, and the
        // buffers have the sizes that the plan needs.
        unsafe { multiply_block::<V>(&block, next.as_ref(), &plan, buffers) };
    }
}

struct Plan {
    depth: usize,
    /// A multiple of the panel width.
    columns: usize,
    lone_columns: usize,
    packs_left: bool,
    packs_right: bool,
    looks_ahead: bool,
}

impl Plan {
    #[inline(always)]
    fn new<V: Lanes>(product: &Product<V::Element>) -> Self {
        let size = size_of::<V::Element>();
        let is_far =
            (product.rows + product.columns).saturating_mul(product.depth) > NEAR_BYTES / size;
        let mut depth = even_step(product.depth, MAX_DEPTH, 8);
        if is_far && product.left.column_stride != 1 {
            // Each term is then a row of its own, and few such rows fit the first-level cache.
            let widest = product.left.column_stride.max(product.right.row_stride);
            let compact = COMPACT_BYTES / size / widest.max(1);
            let limit = if compact >= FEWEST_TERMS {
                compact.min(MAX_DEPTH)
            } else {
                STRIDED_DEPTH
            };
            depth = even_step(product.depth, limit, 1);
        }
        let is_compact = |stride: usize| stride.saturating_mul(depth * size) <= COMPACT_BYTES;
        let packs_left = product.columns > 2 * V::PANEL && !is_compact(product.left.column_stride);
        let mut packs_right = product.right.column_stride != 1;
        if !packs_right && !is_compact(product.right.row_stride) {
            if product.rows <= FEW_ROWS {
                depth = depth.min(STREAMED_DEPTH);
            } else {
                // Rows that a panel fills half of are about as good as a packed one.
                packs_right = product.right.row_stride > 2 * V::PANEL;
            }
        }
        let max_panels = BLOCK_BYTES / (depth * size * V::PANEL);
        let columns = even_step(product.columns.div_ceil(V::PANEL), max_panels, 1) * V::PANEL;
        Self {
            depth,
            columns,
            lone_columns: lone::columns::<V>(product),
            packs_left,
            packs_right,
            looks_ahead: is_far && product.rows > FEW_ROWS,
        }
    }

    /// Whether the product is a single block that needs no packing.
    #[inline(always)]
    fn is_trivial<V: Lanes>(&self, product: &Product<V::Element>) -> bool {
        !self.packs_left
            && !self.packs_right
            && !self.looks_ahead
            && self.depth >= product.depth
            && self.columns >= product.columns
            && product.columns.is_multiple_of(V::WIDTH)
    }
}

/// A step of about `limit` at most that leaves no small remainder of `length`.
#[inline(always)]
fn even_step(length: usize, limit: usize, unit: usize) -> usize {
    if length <= limit {
        return length;
    }
    length
        .div_ceil(length.div_ceil(limit))
        .next_multiple_of(unit)
}

/// # Safety
/// As for [`multiply`], and the rows of the addend are contiguous.
#[inline(always)]
unsafe fn multiply_block<V: Lanes>(
    block: &Product<V::Element>,
    next: Option<&Product<V::Element>>,
    plan: &Plan,
    [left_buffer, right_buffer, lone_buffer]: [&mut [V::Element]; 3],
) {
    let mut ahead = plan.looks_ahead.then(|| Lookahead::new(block, next));
    // Only a block of the last columns has any past a whole vector.
    let in_tiles = block.columns - plan.lone_columns.min(block.columns % V::WIDTH);
    let mut rest = block.columns(in_tiles..block.columns);
    let block = &block.columns(0..in_tiles);
    // SAFETY: Every band is part of the block, and packing keeps the operands' values.
    unsafe {
        let panels = if plan.packs_right {
            pack::right::<V>(block, right_buffer)
        } else {
            let mut panels = Panels::in_place::<V>(block);
            // Tiles load whole vectors, which must not reach past the end of a row.
            if !block.columns.is_multiple_of(V::WIDTH) {
                let last = block.columns(block.columns / V::PANEL * V::PANEL..block.columns);
                panels.narrow = pack::right::<V>(&last, right_buffer).narrow;
            }
            panels
        };
        if !plan.packs_left && rest.columns == 0 {
            return tile::multiply::<V>(block, &panels, ahead.as_mut());
        }
        rest.right = lone::pack(&rest, lone_buffer);
        for rows in pieces(block.rows, BAND_ROWS) {
            let mut band = block.rows(rows.clone());
            if plan.packs_left {
                band.left = pack::left::<V>(&band, left_buffer);
            }
            tile::multiply::<V>(&band, &panels, ahead.as_mut());
            if rest.columns > 0 {
                let left = band.left;
                lone::multiply::<V>(&Product {
                    left,
                    ..rest.rows(rows)
                });
            }
        }
    }
}
