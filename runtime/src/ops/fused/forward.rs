//! Runs a group's forward loop, and saves what its backward loop reads.

use std::mem;
use std::ops::BitOr;

use tapeless_kernels::Sizes;
use tapeless_kernels::elementwise::{Elementwise, Total};

use super::backward::Target;
use super::entry::steps;
use super::{Entry, PerNode, SavedGroup, Step, contains, members, watched};
use crate::Result;
use crate::autodiff::{Builtin, Call, Pending, Sequel, Value};
use crate::debug::{anomaly, profile};
use crate::device::RawDevice;
use crate::executor::Executor;
use crate::ops::group::Program;
use crate::raw::RawTensor;

/// Computes the last of `entries`, and takes the tensors out of them.
pub(crate) fn launch(
    program: &'static Program,
    entries: &mut [Entry],
    on: &Executor,
    call: Call<'_, Builtin>,
) -> Result<Value> {
    let last = entries.len() - 1;
    let Entry::Computed(Step { sizes, .. }) = entries[last] else {
        unreachable!("the last op has been entered")
    };
    let number = |node| match entries[node] {
        Entry::Number(number) => number,
        _ => 0.0,
    };
    let mut numbers: Vec<_> = members(program.roles.numbers).map(number).collect();
    call.repeat(&mut numbers);
    // A `relu` that is alone in its group costs less after the pooling.
    if let [Entry::Tensor(x), Entry::Computed(_)] = entries
        && call.is_before(Sequel::MaxPool)
    {
        let deferred = call.defer(x, Pending::Relu, on);
        entries[0] = Entry::Absent;
        return deferred;
    }
    let mut tensors = Vec::with_capacity(program.roles.tensors.count_ones() as usize);
    let mut targets = Vec::new();
    for node in members(program.roles.tensors) {
        let Entry::Tensor(value) = mem::replace(&mut entries[node], Entry::Absent) else {
            tensors.push(None);
            continue;
        };
        if program.has_gradient(node)
            && let Some(slot) = call.slot(&value, on)?
        {
            targets.push(Target {
                node,
                slot,
                sizes: *value.raw.sizes(),
                dtype: value.raw.dtype(),
            });
        }
        tensors.push(Some(value.raw));
    }

    profile::fused(on.blame, steps(entries).map(|step| step.op));
    let read = program.backward.as_ref().map_or(0, |backward| {
        let reads = |target: &Target| backward.reads[target.node].unwrap_or(0);
        targets.iter().map(reads).fold(0, u64::bitor)
    });
    let only_total = call.is_before(Sequel::Total) && !contains(read, last);
    let result = run_forward(program, sizes, (&tensors, &numbers), only_total, on)?;
    if anomaly::is_on() {
        let steps: Vec<_> = steps(entries).collect();
        watched(on.blame, &program.roles, &steps, &tensors, &numbers).check_result(&result)?;
    }

    let (Some((run, site)), Some(backward), false) =
        (call.saving, &program.backward, targets.is_empty())
    else {
        return Ok(Value::constant(result));
    };
    for (node, tensor) in members(program.roles.tensors).zip(&mut tensors) {
        tensor.take_if(|_| !contains(read, node));
    }
    let saved_result = contains(read, last).then(|| result.clone());
    profile::saved(on.blame, tensors.iter().chain([&saved_result]));
    // Sized exactly, since a loop keeps one of these for each turn.
    let mut saved_steps = Vec::with_capacity(program.roles.computed.count_ones() as usize);
    saved_steps.extend(steps(entries));
    let slot = run.new_slot();
    site.save_group(SavedGroup {
        on: Executor::new(on.device, on.blame.backward()),
        roles: &program.roles,
        program: backward,
        steps: saved_steps,
        tensors,
        numbers,
        result: saved_result,
        slot,
        targets,
    });
    Ok(run.value(result, slot))
}

/// The result of a group. If `only_total` is wanted of it, that may be all that is stored.
fn run_forward(
    program: &Program,
    sizes: Sizes,
    (tensors, scalars): (&[Option<RawTensor>], &[f64]),
    only_total: bool,
    on: &Executor,
) -> Result<RawTensor> {
    let (formula, dtype) = (program.forward, program.dtype);
    let mut inputs = PerNode::new();
    inputs.extend((tensors.iter()).map(|tensor| Some(tensor.as_ref()?.input())));
    let tensors = &inputs;
    if only_total && on.device == RawDevice::Cpu && Total::suits(formula, dtype, on.count(sizes)?) {
        let total = Total {
            formula,
            sizes,
            tensors,
            scalars,
        };
        let total = profile::timed(on, || Ok(total.on_cpu()))?;
        let total = on.filled(Sizes::default(), dtype, total)?;
        let repeated = total.view(total.layout().broadcast_to(sizes));
        return Ok(repeated.with_pending(Pending::Total));
    }
    let mut result = on.allocate(sizes, dtype)?;
    on.launch(Elementwise {
        formula,
        sizes,
        tensors,
        scalars,
        results: &mut [Some(result.output())],
    })?;
    Ok(result.written())
}
