//! Runs a fused group of elementwise ops. This file has what both passes share.

mod backward;
mod entry;
mod forward;

use arrayvec::ArrayVec;

use super::group::Roles;
use crate::debug::anomaly;
use crate::error::Blame;
use crate::raw::RawTensor;
pub(crate) use backward::SavedGroup;
pub(crate) use entry::{Entry, Step, enter};
pub(crate) use forward::launch;

/// At most one item for each node, on the stack. Extend it in place: moving it copies all its room.
type PerNode<T> = ArrayVec<T, { u64::BITS as usize }>;

fn members(set: u64) -> impl Iterator<Item = usize> {
    let nodes = (u64::BITS - set.leading_zeros()) as usize;
    (0..nodes).filter(move |&node| contains(set, node))
}

fn contains(set: u64, node: usize) -> bool {
    set >> node & 1 == 1
}

/// What a loop was launched with, as anomaly mode wants it.
fn watched<'a>(
    blame: Blame,
    roles: &Roles,
    steps: &'a [Step],
    tensors: &'a [Option<RawTensor>],
    numbers: &[f64],
) -> anomaly::Group<'a> {
    let present = |(node, tensor): (_, &'a Option<_>)| Some((node, tensor.as_ref()?));
    let tensors = members(roles.tensors).zip(tensors).filter_map(present);
    let numbers = members(roles.numbers).zip(numbers.iter().copied());
    anomaly::Group {
        blame,
        steps,
        tensors: tensors.collect(),
        numbers: numbers.collect(),
        double: roles.double,
    }
}
