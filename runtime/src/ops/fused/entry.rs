//! Notes each op of a group as it is reached, and checks its operands' sizes.

use std::panic::Location;

use tapeless_kernels::{AxisSet, Sizes};

use crate::autodiff::Value;
use crate::error::Blame;
use crate::executor::Executor;
use crate::ops::broadcast::{self, Extent};
use crate::raw::RawTensor;
use crate::tensor::RawOperand;
use crate::{ErrorKind, Result};

/// What is known of one node before the group runs.
pub(crate) enum Entry {
    Absent,
    Number(f64),
    Tensor(Value),
    Computed(Step),
}

/// One op of a group. The loops need only the sizes of the last. The rest lets anomaly mode find
/// an op inside the group, even if it is switched on after the forward pass.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) op: &'static str,
    location: &'static Location<'static>,
    pub(crate) sizes: Sizes,
    node: u8,
    operands: [Option<u8>; MOST_OPERANDS],
}

const MOST_OPERANDS: usize = 3;

impl Step {
    pub(crate) fn node(&self) -> usize {
        self.node.into()
    }

    pub(crate) fn operands(&self) -> impl Iterator<Item = usize> + use<> {
        self.operands.into_iter().flatten().map(usize::from)
    }

    /// This op and its line, in the pass of its `group`.
    pub(crate) fn blame(&self, group: Blame) -> Blame {
        let (op, location) = (self.op, self.location);
        Blame {
            op,
            location,
            ..group
        }
    }

    /// The first op to use a given node, which is the last to add to its gradient.
    pub(crate) fn first_user(steps: &[Self], node: usize) -> &Self {
        let uses = |step: &&Self| step.operands().any(|operand| operand == node);
        steps.iter().find(uses).expect("a given node is used")
    }
}

pub(super) fn steps(entries: &[Entry]) -> impl Iterator<Item = Step> + Clone {
    entries.iter().filter_map(|entry| match entry {
        Entry::Computed(step) => Some(*step),
        _ => None,
    })
}

/// Checks the operands of `node` against each other, and notes them and its sizes in `entries`.
/// Returns its first tensor operand.
pub(crate) fn enter<'a>(
    entries: &mut [Entry],
    node: usize,
    operands: impl Iterator<Item = (usize, RawOperand<'a>)>,
    blame: Blame,
) -> Result<&'a RawTensor> {
    let mut extent: Extent = (Sizes::default(), AxisSet::NONE);
    let (mut first, mut sources) = (None, [None; MOST_OPERANDS]);
    for (position, (source, operand)) in operands.enumerate() {
        sources[position] = Some(source as u8);
        let (value, stretchy) = match operand {
            RawOperand::Tensor { value, stretchy } => (value, stretchy),
            RawOperand::Number(number) => {
                entries[source] = Entry::Number(number);
                continue;
            }
        };
        Executor::new(first.get_or_insert(&value.raw).device(), blame).admit(&value.raw)?;
        let sizes = match entries[source] {
            Entry::Computed(Step { sizes, .. }) => sizes,
            _ => {
                entries[source] = Entry::Tensor(value.clone());
                *value.raw.sizes()
            }
        };
        extent = broadcast::joined(extent, (sizes, stretchy)).ok_or_else(|| {
            let message = format!(
                "operands of sizes {:?} and {sizes:?} do not agree",
                extent.0
            );
            blame.error(ErrorKind::SizeMismatch, message)
        })?;
    }
    entries[node] = Entry::Computed(Step {
        op: blame.op,
        location: blame.location,
        sizes: extent.0,
        node: node as u8,
        operands: sources,
    });
    Ok(first.expect("a fused op has a tensor operand"))
}
