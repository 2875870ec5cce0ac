//! Anomaly mode: stops at the first NaN, or infinity made from finite numbers.
//!
//! The kernels are the same with it on. Each result is copied to the host and searched, and only
//! if a fused group's is bad does `replay` work out which of its ops is to blame.

mod replay;
mod rules;
mod traced;

use std::cell::Cell;

pub(crate) use replay::Group;
use tapeless_kernels::DType;

use super::snapshot::Snapshot;
use crate::error::Blame;
use crate::raw::RawTensor;
use crate::{ErrorKind, Result};

thread_local! {
    // Both passes run on the thread that asked for them.
    static SWITCHES: Cell<u64> = const { Cell::new(0) };
}

/// Switches anomaly mode on or off for this thread, and returns whether it was on.
///
/// While it is on, the first op to give a NaN, or to make an infinity from finite numbers, fails
/// with [`ErrorKind::Anomaly`]. The error names the op, even inside a fused group, with the pass,
/// your line, the element and the operands. An infinity that is passed in, such as a mask of
/// `-inf`, may spread.
///
/// It can be switched at any time, from a gradient hook too. Every result is copied to the host to
/// be searched, so it is slow.
///
/// ```
/// use tapeless::prelude::*;
/// use tapeless::{ErrorKind, detect_anomalies};
///
/// #[differentiable(wrt(x))]
/// fn loss(x: &Tensor<shape![], f32, Cpu>) -> Tensor<shape![], f32, Cpu> {
///     x.log() * 2.0
/// }
///
/// detect_anomalies(true);
/// let error = loss::value_and_grad(&Tensor::new(-1.0, Cpu)?).unwrap_err();
/// assert_eq!((error.kind(), error.op()), (ErrorKind::Anomaly, "log"));
/// # Ok::<(), tapeless::Error>(())
/// ```
pub fn detect_anomalies(on: bool) -> bool {
    let was_on = is_on();
    SWITCHES.set(switches() + u64::from(on != was_on));
    was_on
}

#[inline]
pub(crate) fn is_on() -> bool {
    switches() % 2 == 1
}

/// How often this thread has changed the mode, which starts off.
#[inline]
pub(crate) fn switches() -> u64 {
    SWITCHES.get()
}

/// Checks a tensor that an op has made from `sources`. Both have names, for the message.
///
/// Which elements went into which is not known, so an infinity in any source excuses them all.
#[cold]
pub(crate) fn check(
    blame: Blame,
    (subject, made): (&str, &RawTensor),
    sources: &[(impl AsRef<str>, &RawTensor)],
) -> Result<()> {
    if !made.dtype().is_float() {
        return Ok(());
    }
    let made = Snapshot::of(made, blame)?;
    if made.non_finite().next().is_none() {
        return Ok(());
    }
    let snapshots = sources.iter().map(|(_, raw)| Snapshot::of(raw, blame));
    let snapshots = snapshots.collect::<Result<Vec<_>>>()?;
    let mut given = snapshots.iter().flat_map(|source| &source.values);
    let excused = given.any(|value| value.is_infinite());
    let is_unexpected = |&(_, value): &(_, f64)| value.is_nan() || !excused;
    let Some((position, value)) = made.non_finite().find(is_unexpected) else {
        return Ok(());
    };
    let mut message = format!("{subject} is {value} at {position:?}");
    for ((name, _), source) in sources.iter().zip(&snapshots) {
        message += &format!("; {} {}", name.as_ref(), summary(source));
    }
    Err(blame.error(ErrorKind::Anomaly, message))
}

/// Checks the result of an op that is not elementwise.
#[cold]
pub(crate) fn check_result<'a>(
    blame: Blame,
    result: &RawTensor,
    operands: impl Iterator<Item = &'a RawTensor>,
) -> Result<()> {
    let name = |(position, operand)| (format!("operand {position}"), operand);
    let operands: Vec<_> = operands.enumerate().map(name).collect();
    check(blame, ("the result", result), &operands)
}

/// Checks what the pullback of such an op has returned.
#[cold]
pub(crate) fn check_gradients(
    blame: Blame,
    gradients: &[Option<RawTensor>],
    upstream: &RawTensor,
    saved: &[Option<RawTensor>],
) -> Result<()> {
    let mut sources = vec![(UPSTREAM, upstream)];
    sources.extend(saved.iter().flatten().map(|raw| ("a saved tensor", raw)));
    for (position, gradient) in gradients.iter().enumerate() {
        if let Some(gradient) = gradient {
            let subject = format!("the gradient of operand {position}");
            check(blame, (&subject, gradient), &sources)?;
        }
    }
    Ok(())
}

/// Checks what a custom backward function has returned for the argument `name`.
#[cold]
pub(crate) fn check_custom(
    blame: Blame,
    name: &str,
    gradient: &RawTensor,
    upstream: &RawTensor,
) -> Result<()> {
    let subject = format!("the custom gradient of `{name}`");
    check(blame, (&subject, gradient), &[(UPSTREAM, upstream)])
}

const UPSTREAM: &str = "the upstream gradient";

/// Its sizes, and its first NaN or else its range.
fn summary(tensor: &Snapshot) -> String {
    let values = tensor.values.iter().copied();
    let range = (values.clone().reduce(f64::min)).zip(values.reduce(f64::max));
    let nan = tensor.non_finite().find(|(_, value)| value.is_nan());
    let show = |value| shown(value, tensor.dtype == DType::F64);
    let contents = match (nan, range) {
        (Some((position, _)), _) => format!("is already NaN at {position:?}"),
        (None, Some((low, high))) => format!("runs from {} to {}", show(low), show(high)),
        (None, None) => "is empty".to_owned(),
    };
    format!("of sizes {:?} {contents}", tensor.sizes)
}

/// A number with no more digits than it was computed with.
fn shown(value: f64, double: bool) -> String {
    match value as f32 {
        single if !double && single.is_finite() => format!("{single:?}"),
        _ => format!("{value:?}"),
    }
}
