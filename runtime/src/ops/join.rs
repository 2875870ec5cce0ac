//! Copies tensors side by side, and hands each its part of the gradient.

use tapeless_kernels::Sizes;
use tapeless_kernels::copy::Place;

use super::reshape::reshaped;
use crate::autodiff::{Adjoints, Builtin, Call, Frame, Slot, Value};
use crate::debug::anomaly;
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::{Dim, Shape, from_front};
use crate::{ErrorKind, Result};

/// Where tensors are joined.
#[derive(Clone, Copy)]
pub(super) struct Seam {
    axis: usize,
    /// Whether the tensors lack that axis.
    is_new: bool,
    /// Its size in the result, if the type fixes that.
    total: Option<usize>,
}

impl Seam {
    pub(super) fn along<S: Shape, Total: Dim>(at: isize) -> Self {
        Self {
            axis: from_front(at, S::RANK),
            is_new: false,
            total: Total::SIZE,
        }
    }

    pub(super) fn inserted<S: Shape, New: Dim>(at: isize) -> Self {
        Self {
            axis: from_front(at, S::RANK + 1),
            is_new: true,
            total: New::SIZE,
        }
    }
}

pub(super) fn pad(
    call: Call<'_, Builtin>,
    x: &Value,
    seam: Seam,
    lengths: [usize; 2],
    value: f64,
) -> Result<Value> {
    let on = call.executor("pad", &x.raw);
    let value = on.filled(Sizes::default(), x.raw.dtype(), value)?;
    let [before, after] = lengths.map(|length| {
        let sizes = x.raw.sizes().replaced(seam.axis, length);
        Value::constant(value.view(value.layout().broadcast_to(sizes)))
    });
    join(call, "pad", &[&before, x, &after], seam)
}

pub(super) fn join(
    call: Call<'_, Builtin>,
    op: &'static str,
    parts: &[&Value],
    seam: Seam,
) -> Result<Value> {
    let Some(first) = parts.first() else {
        let message = "there are no tensors to join";
        return Err(call.blame(op).error(ErrorKind::InvalidArgument, message));
    };
    let on = call.executor(op, &first.raw);
    let (mut pieces, mut inputs, mut total) = (Vec::new(), Vec::new(), 0usize);
    for (number, part) in parts.iter().enumerate() {
        check_alike(&on, &first.raw, (number, &part.raw), seam)?;
        let piece = match seam.is_new {
            true => reshaped(&on, &part.raw, part.raw.sizes().inserted(seam.axis, 1))?,
            false => part.raw.clone(),
        };
        let length = piece.sizes()[seam.axis];
        if let Some(slot) = call.slot(part, &on)? {
            inputs.push((slot, total, length));
        }
        // A total that overflows is refused as too large, below.
        total = total.saturating_add(length);
        pieces.push(piece);
    }
    if let Some(fixed) = seam.total.filter(|&fixed| fixed != total) {
        let axis = seam.axis;
        let message = format!("axis {axis} comes to {total}, but its type says {fixed}");
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    let sizes = pieces[0].sizes().replaced(seam.axis, total);
    let raw = joined(&on, &pieces, seam.axis, sizes)?;
    if anomaly::is_on() {
        anomaly::check_result(on.blame, &raw, parts.iter().map(|part| &part.raw))?;
    }
    let Some((run, site)) = call.saving.filter(|_| !inputs.is_empty()) else {
        return Ok(Value::constant(raw));
    };
    let result = run.new_slot();
    site.save_call(Box::new(SavedJoin {
        on: Executor::new(on.device, on.blame.backward()),
        seam,
        inputs,
        result,
    }));
    Ok(run.value(raw, result))
}

fn check_alike(
    on: &Executor,
    first: &RawTensor,
    (number, part): (usize, &RawTensor),
    seam: Seam,
) -> Result<()> {
    on.admit(part)?;
    let (expected, found) = (first.sizes(), part.sizes());
    let differs = |axis| expected[axis] != found[axis] && (seam.is_new || axis != seam.axis);
    if let Some(axis) = (0..found.len()).find(|&axis| differs(axis)) {
        let message = format!(
            "tensor 0 has sizes {expected:?} and tensor {number} has {found:?}, \
             which differ along axis {axis}"
        );
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    first
        .bound()
        .map_or(Ok(()), |bound| on.admit_indices(part, bound))
}

/// `pieces`, which are not none, one after another along `axis`. Together they have `sizes`.
pub(super) fn joined(
    on: &Executor,
    pieces: &[RawTensor],
    axis: usize,
    sizes: Sizes,
) -> Result<RawTensor> {
    if let [only] = pieces {
        return Ok(only.clone());
    }
    let (mut result, mut start) = (on.allocate(sizes, pieces[0].dtype())?, 0);
    for piece in pieces {
        on.launch(Place {
            source: piece.input(),
            axis,
            start,
            adds: false,
            destination: result.output(),
        })?;
        start += piece.sizes()[axis];
    }
    Ok(result.written_below(pieces[0].bound()))
}

struct SavedJoin {
    on: Executor,
    seam: Seam,
    /// Each part that needs a gradient, with its start and its length.
    inputs: Vec<(Slot, usize, usize)>,
    result: Slot,
}

impl Frame for SavedJoin {
    fn backward(&mut self, adjoints: &mut Adjoints) -> Result<()> {
        let Some(upstream) = adjoints.take(self.result) else {
            return Ok(());
        };
        for &(slot, start, length) in &self.inputs {
            let mut share = upstream.narrowed(self.seam.axis, start, length);
            if self.seam.is_new {
                share = share.view(share.layout().without(self.seam.axis));
            }
            adjoints.add(slot, share, self.on.blame)?;
        }
        Ok(())
    }
}
