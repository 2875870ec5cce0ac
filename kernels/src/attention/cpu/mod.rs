//! Attention on the CPU. This file has what both passes share.

mod backward;
mod blocks;
mod forward;
mod results;

pub(super) use backward::backward;
use blocks::{KEY_BLOCK, PerHead, QUERY_BLOCK, Visibility};
pub(super) use forward::forward;

use super::{Extents, Operands};
use crate::cpu::compute::Compute;
use crate::cpu::isa::Isa;
use crate::cpu::scratch::Scratch;

struct Heads<'a> {
    isa: Isa,
    queries: PerHead<'a>,
    keys: PerHead<'a>,
    values: PerHead<'a>,
    visibility: Visibility<'a>,
    extents: Extents,
}

impl<'a> Heads<'a> {
    fn new(operands: Operands<'a>, isa: Isa) -> Self {
        Self {
            isa,
            queries: PerHead::new(operands.queries),
            keys: PerHead::new(operands.keys),
            values: PerHead::new(operands.values),
            visibility: Visibility::new(operands),
            extents: operands.extents(),
        }
    }

    /// About how long one thread takes over the forward pass.
    fn nanoseconds(&self) -> usize {
        let it = self.extents;
        let per_score = 1 + (it.width + it.value_width) / 32;
        (it.heads * it.queries).saturating_mul(it.keys * per_score)
    }

    /// Room for `N` blocks of any operand, or of scores.
    fn blocks<T: Compute, const N: usize>(&self) -> [Scratch<T>; N] {
        let it = self.extents;
        let (queries, keys) = (it.queries.min(QUERY_BLOCK), it.keys.min(KEY_BLOCK));
        let len = (queries.max(keys) * it.width.max(it.value_width)).max(queries * keys);
        std::array::from_fn(|_| Scratch::new(len))
    }
}
