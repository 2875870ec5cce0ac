//! Runs a group's backward loop, and sums the gradients of broadcast operands.

use tapeless_kernels::elementwise::Elementwise;
use tapeless_kernels::{DType, Sizes};

use super::{PerNode, Step, contains, members, watched};
use crate::Result;
use crate::autodiff::{Adjoints, Slot};
use crate::debug::{anomaly, profile};
use crate::executor::Executor;
use crate::ops::broadcast;
use crate::ops::group::{BackwardProgram, Roles};
use crate::raw::{RawTensor, Unwritten};

/// A given tensor that needs a gradient.
pub(super) struct Target {
    pub(super) node: usize,
    pub(super) slot: Slot,
    pub(super) sizes: Sizes,
    pub(super) dtype: DType,
}

/// What a group's backward loop reads.
pub(crate) struct SavedGroup {
    pub(super) on: Executor,
    pub(super) roles: &'static Roles,
    pub(super) program: &'static BackwardProgram,
    pub(super) steps: Vec<Step>,
    /// Each given tensor that a needed gradient reads.
    pub(super) tensors: Vec<Option<RawTensor>>,
    pub(super) numbers: Vec<f64>,
    pub(super) result: Option<RawTensor>,
    pub(super) slot: Slot,
    pub(super) targets: Vec<Target>,
}

impl SavedGroup {
    pub(crate) fn backward(mut self, adjoints: &mut Adjoints) -> Result<()> {
        let Some(upstream) = adjoints.take(self.slot) else {
            return Ok(());
        };
        let on = self.on;
        profile::fused(on.blame, self.steps.iter().rev().map(|step| step.op));
        let mut computed = PerNode::new();
        self.run_loop(&upstream, &mut computed)?;
        let terms = |target: &Target| {
            let position = members(self.roles.floats).position(|node| node == target.node);
            let terms = position.and_then(|position| computed[position].take());
            terms.map_or_else(|| upstream.clone(), Unwritten::written)
        };
        let terms = self.targets.iter().map(terms);
        // Only anomaly mode has any more use for what was saved.
        let is_watched = anomaly::is_on();
        if !is_watched {
            (self.tensors, self.result) = (Vec::new(), None);
        }
        for (target, terms) in self.targets.iter().zip(terms) {
            let watched_terms = is_watched.then(|| terms.clone());
            let gradient =
                on.in_dtype(broadcast::sum_to(&on, terms, target.sizes)?, target.dtype)?;
            if let Some(terms) = watched_terms {
                self.check(target.node, &upstream, &terms, &gradient)?;
            }
            adjoints.add(target.slot, gradient, on.blame)?;
        }
        Ok(())
    }

    /// Adds an entry per float tensor: its gradient at the result's sizes, unless that is not needed
    /// or is `upstream` itself.
    fn run_loop(
        &self,
        upstream: &RawTensor,
        gradients: &mut PerNode<Option<Unwritten>>,
    ) -> Result<()> {
        let sizes = *upstream.sizes();
        let allocate = |node| {
            let target = self.targets.iter().find(|target| target.node == node);
            let target = target.filter(|_| !contains(self.program.pass_through, node))?;
            // Terms that will be summed are not rounded to a half type first.
            let dtype = if target.sizes == sizes {
                target.dtype
            } else {
                target.dtype.compute()
            };
            Some(self.on.allocate(sizes, dtype))
        };
        for node in members(self.roles.floats) {
            gradients.push(allocate(node).transpose()?);
        }
        if gradients.iter().any(Option::is_some) {
            let given = self.tensors.iter().map(Option::as_ref);
            let read = given.chain([Some(upstream), self.result.as_ref()]);
            let (mut inputs, mut outputs) = (PerNode::new(), PerNode::new());
            inputs.extend(read.map(|tensor| Some(tensor?.input())));
            outputs
                .extend((gradients.iter_mut()).map(|gradient| Some(gradient.as_mut()?.output())));
            self.on.launch(Elementwise {
                formula: self.program.formula,
                sizes,
                tensors: &inputs,
                scalars: &self.numbers,
                results: &mut outputs,
            })?;
        }
        Ok(())
    }

    /// Looks for anomalies in the `terms` that the loop gave for `node`, and then in their sum.
    #[cold]
    fn check(
        &self,
        node: usize,
        upstream: &RawTensor,
        terms: &RawTensor,
        sum: &RawTensor,
    ) -> Result<()> {
        let (blame, steps) = (self.on.blame, &self.steps[..]);
        let mut group = watched(blame, self.roles, steps, &self.tensors, &self.numbers);
        let last = steps.last().map(Step::node);
        group.tensors.extend(last.zip(self.result.as_ref()));
        group.check_gradient(node, terms, upstream)?;
        let blame = Step::first_user(steps, node).blame(blame);
        let subject = "the gradient of a broadcast operand";
        anomaly::check(blame, (subject, sum), &[("what it sums", terms)])
    }
}
