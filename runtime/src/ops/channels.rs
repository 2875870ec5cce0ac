//! What all four norms do with the channels of their input.

use tapeless_kernels::normalize::ChannelSums;
use tapeless_kernels::{DType, Layout, Sizes};

use crate::autodiff::{InputGradients, Needed, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::{ErrorKind, Result, Tensor};

/// A weight or a bias, with an element for each channel.
pub(super) type PerChannel<'a, C, E, D> = Option<&'a Tensor<(C,), E, D>>;

pub(super) fn value_of<'a, C, E, D>(tensor: PerChannel<'a, C, E, D>) -> Option<&'a Value> {
    tensor.map(|tensor| &tensor.value)
}

/// Fails unless `eps` is not negative, and each named tensor has an element for each channel.
pub(super) fn check_operands(
    on: &Executor,
    (sizes, channel_axis): (&Sizes, usize),
    per_channel: &[(&str, Option<&RawTensor>)],
    eps: f64,
) -> Result<()> {
    for (name, tensor) in per_channel {
        let (found, channels) = (tensor.map(RawTensor::sizes), sizes[channel_axis]);
        if let Some(found) = found.filter(|found| found[0] != channels) {
            let message = format!(
                "the input of sizes {sizes:?} has {channels} channels, but the {name} has sizes {found:?}"
            );
            return Err(on.error(ErrorKind::SizeMismatch, message));
        }
    }
    if eps >= 0.0 {
        return Ok(());
    }
    let message = format!("`eps` must not be negative, but is {eps}");
    Err(on.error(ErrorKind::InvalidArgument, message))
}

/// `x` as contiguous `[samples, channels, positions]`.
pub(super) fn by_channel(on: &Executor, x: &RawTensor, channel_axis: usize) -> Result<RawTensor> {
    let (before, rest) = x.sizes().split_at(channel_axis);
    let sizes = [before.iter().product(), rest[0], rest[1..].iter().product()];
    Ok(on
        .contiguous(x)?
        .view(Layout::contiguous(Sizes::new(&sizes))))
}

/// See [`ChannelSums`].
pub(super) fn channel_sums(
    on: &Executor,
    x: &RawTensor,
    factors: Option<&RawTensor>,
    [means, scales]: [&RawTensor; 2],
) -> Result<[RawTensor; 2]> {
    let allocate = || on.allocate(Sizes::new(&[x.sizes()[1]]), means.dtype());
    let mut sums = [allocate()?, allocate()?];
    on.launch(ChannelSums {
        input: x.input(),
        factors: factors.map(RawTensor::input),
        means: means.input(),
        scales: scales.input(),
        sums: sums.each_mut().map(|sums| sums.output()),
    })?;
    Ok(sums.map(|sums| sums.written()))
}

/// The gradients of a norm whose input has these sizes, and no elements.
pub(super) fn empty_gradients(
    on: &Executor,
    (sizes, channel_axis): (Sizes, usize),
    dtype: DType,
    needed: Needed,
) -> Result<InputGradients> {
    let channels = Sizes::new(&[sizes[channel_axis]]);
    let zeros = |input: usize, sizes| {
        needed[input]
            .then(|| on.filled(sizes, dtype, 0.0))
            .transpose()
    };
    Ok([zeros(0, sizes)?, zeros(1, channels)?, zeros(2, channels)?])
}
