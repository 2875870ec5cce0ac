//! Layer, RMS and group norm: each normalizes groups of channels within one sample.

use tapeless_kernels::Sizes;
use tapeless_kernels::normalize::{Grouped, Normalize, NormalizeBackward};

use super::channels::{
    PerChannel, by_channel, channel_sums, check_operands, empty_gradients, value_of,
};
use super::reshape::reshaped;
use crate::autodiff::{Builtin, Call, InputGradients, Kept, Needed, Value};
use crate::error::Blame;
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::{Dim, EndsIn, HasChannels, Shape};
use crate::{Device, Dtype, ErrorKind, Float, Result, Tensor};

/// Norms within each sample. Each has a layer of its name, which holds its operands.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// `(x - mean) / sqrt(variance + eps) * weight + bias`, along the last axis.
    #[track_caller]
    pub fn layer_norm<C: Dim>(
        &self,
        weight: PerChannel<'_, C, E, D>,
        bias: PerChannel<'_, C, E, D>,
        eps: f64,
    ) -> Self
    where
        S: EndsIn<C>,
        E: Float,
    {
        Tensor::or_panic(self.__3_layer_norm(Call::plain(), weight, bias, eps))
    }

    /// `x / sqrt(mean(x²) + eps) * weight`, along the last axis.
    #[track_caller]
    pub fn rms_norm<C: Dim>(&self, weight: PerChannel<'_, C, E, D>, eps: f64) -> Self
    where
        S: EndsIn<C>,
        E: Float,
    {
        Tensor::or_panic(self.__2_rms_norm(Call::plain(), weight, eps))
    }

    /// Cuts the channels of `[N, C, ..]` into `groups`, and gives each group of each sample mean 0
    /// and variance 1. Then each channel is multiplied by its weight, and its bias is added.
    #[track_caller]
    pub fn group_norm<C: Dim>(
        &self,
        groups: usize,
        weight: PerChannel<'_, C, E, D>,
        bias: PerChannel<'_, C, E, D>,
        eps: f64,
    ) -> Self
    where
        S: HasChannels<C>,
        E: Float,
    {
        Tensor::or_panic(self.__4_group_norm(Call::plain(), groups, weight, bias, eps))
    }

    #[doc(hidden)]
    pub fn __3_layer_norm<C: Dim>(
        &self,
        call: Call<'_, Builtin>,
        weight: PerChannel<'_, C, E, D>,
        bias: PerChannel<'_, C, E, D>,
        eps: f64,
    ) -> Result<Value>
    where
        S: EndsIn<C>,
    {
        let (plan, affine) = (
            Plan::new(self.raw(), S::RANK - 1, 1, true),
            [weight, bias].map(value_of),
        );
        normalize(call, "layer_norm", &self.value, affine, plan, eps)
    }

    #[doc(hidden)]
    pub fn __2_rms_norm<C: Dim>(
        &self,
        call: Call<'_, Builtin>,
        weight: PerChannel<'_, C, E, D>,
        eps: f64,
    ) -> Result<Value>
    where
        S: EndsIn<C>,
    {
        let plan = Plan::new(self.raw(), S::RANK - 1, 1, false);
        normalize(
            call,
            "rms_norm",
            &self.value,
            [value_of(weight), None],
            plan,
            eps,
        )
    }

    #[doc(hidden)]
    pub fn __4_group_norm<C: Dim>(
        &self,
        call: Call<'_, Builtin>,
        groups: usize,
        weight: PerChannel<'_, C, E, D>,
        bias: PerChannel<'_, C, E, D>,
        eps: f64,
    ) -> Result<Value>
    where
        S: HasChannels<C>,
    {
        let (plan, affine) = (
            Plan::new(self.raw(), 1, groups, true),
            [weight, bias].map(value_of),
        );
        normalize(call, "group_norm", &self.value, affine, plan, eps)
    }
}

#[derive(Clone, Copy)]
struct Plan {
    sizes: Sizes,
    channel_axis: usize,
    groups: usize,
    centred: bool,
}

impl Plan {
    fn new(x: &RawTensor, channel_axis: usize, groups: usize, centred: bool) -> Self {
        Self {
            sizes: *x.sizes(),
            channel_axis,
            groups,
            centred,
        }
    }

    fn grouped<'a>(&self, x: &'a RawTensor, weight: Option<&'a RawTensor>) -> Grouped<'a> {
        Grouped {
            input: x.input(),
            groups: self.groups,
            centred: self.centred,
            weight: weight.map(RawTensor::input),
        }
    }
}

/// Fails unless `groups` divides `channels`.
#[track_caller]
pub fn check_groups(op: &'static str, groups: usize, channels: usize) -> Result<()> {
    divides(Blame::caller(op), groups, channels)
}

fn divides(blame: Blame, groups: usize, channels: usize) -> Result<()> {
    if groups > 0 && channels.is_multiple_of(groups) {
        return Ok(());
    }
    let message = format!("{channels} channels do not fall into {groups} equal groups");
    Err(blame.error(ErrorKind::InvalidArgument, message))
}

fn normalize(
    call: Call<'_, Builtin>,
    op: &'static str,
    x: &Value,
    [weight, bias]: [Option<&Value>; 2],
    plan: Plan,
    eps: f64,
) -> Result<Value> {
    let affine = [weight, bias].map(|it| it.map(|it| &it.raw));
    let forward = |on: &Executor, _| forward(on, &x.raw, affine, plan, eps);
    call.apply_keeping(op, [Some(x), weight, bias], forward, backward)
}

/// Keeps the input, the weight, the means and the scales.
fn forward(
    on: &Executor,
    x: &RawTensor,
    [weight, bias]: [Option<&RawTensor>; 2],
    plan: Plan,
    epsilon: f64,
) -> Result<(RawTensor, Kept<Plan, 4>)> {
    let per_channel = [("weight", weight), ("bias", bias)];
    check_operands(on, (&plan.sizes, plan.channel_axis), &per_channel, epsilon)?;
    divides(on.blame, plan.groups, plan.sizes[plan.channel_axis])?;
    let mut result = on.allocate(plan.sizes, x.dtype())?;
    let mut kept = Kept {
        tensors: Default::default(),
        options: plan,
    };
    if plan.sizes.count() == 0 {
        return Ok((result.written(), kept));
    }
    let x = by_channel(on, x, plan.channel_axis)?;
    let contiguous = |raw: Option<&RawTensor>| raw.map(|raw| on.contiguous(raw)).transpose();
    let (weight, bias) = (contiguous(weight)?, contiguous(bias)?);
    let per_row = || {
        on.allocate(
            Sizes::new(&[x.sizes()[0], plan.groups]),
            x.dtype().compute(),
        )
    };
    let (mut means, mut scales) = (per_row()?, per_row()?);
    on.launch(Normalize {
        grouped: plan.grouped(&x, weight.as_ref()),
        bias: bias.as_ref().map(RawTensor::input),
        epsilon,
        means: means.output(),
        scales: scales.output(),
        output: result.output(),
    })?;
    kept.tensors = [
        Some(x),
        weight,
        Some(means.written()),
        Some(scales.written()),
    ];
    Ok((result.written(), kept))
}

fn backward(
    on: &Executor,
    kept: Kept<Plan, 4>,
    upstream: RawTensor,
    needed: Needed,
) -> Result<InputGradients> {
    let (plan, dtype) = (kept.options, upstream.dtype());
    if plan.sizes.count() == 0 {
        return empty_gradients(on, (plan.sizes, plan.channel_axis), dtype, needed);
    }
    let [x, means, scales] = [0, 2, 3].map(|position| kept.tensor(position));
    let upstream = reshaped(on, &on.contiguous(&upstream)?, *x.sizes())?;
    let mut gradients = InputGradients::default();
    if needed[0] {
        let mut gradient = on.allocate(plan.sizes, dtype)?;
        on.launch(NormalizeBackward {
            grouped: plan.grouped(x, kept.tensors[1].as_ref()),
            means: means.input(),
            scales: scales.input(),
            upstream: upstream.input(),
            output: gradient.output(),
        })?;
        gradients[0] = Some(gradient.written());
    }
    if needed[1] || needed[2] {
        let [bias, weight] = channel_sums(on, x, Some(&upstream), [means, scales])?;
        gradients[1] = needed[1].then(|| on.in_dtype(weight, dtype)).transpose()?;
        gradients[2] = needed[2].then(|| on.in_dtype(bias, dtype)).transpose()?;
    }
    Ok(gradients)
}
