//! Batch norm, which normalizes each channel across the whole batch.

use tapeless_kernels::{AxisSet, Layout, Sizes};

use super::channels::{
    PerChannel, by_channel, channel_sums, check_operands, empty_gradients, value_of,
};
use super::formula::{Evaluate, formula};
use super::reshape::reshaped;
use super::sum::summed;
use crate::autodiff::{Builtin, Call, InputGradients, Kept, Needed, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::{Dim, HasChannels, Shape};
use crate::{Buffer, Device, Dtype, ErrorKind, Float, Result, Tensor};

/// Batch norm. The layer `BatchNorm` holds its operands.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// `(x - mean) / sqrt(variance + eps) * weight + bias`, for each channel of `[N, C, ..]`.
    ///
    /// `running` holds a mean and a variance. With no `momentum`, those are the ones used. With
    /// one, the batch's own are used, and `running` moves that far towards them. A channel must
    /// then have more than one value; an empty batch changes nothing.
    #[track_caller]
    pub fn batch_norm<C: Dim>(
        &self,
        running: [&Buffer<(C,), E, D>; 2],
        weight: PerChannel<'_, C, E, D>,
        bias: PerChannel<'_, C, E, D>,
        momentum: Option<f64>,
        eps: f64,
    ) -> Self
    where
        S: HasChannels<C>,
        E: Float,
    {
        Tensor::or_panic(self.__5_batch_norm(Call::plain(), running, weight, bias, momentum, eps))
    }

    #[doc(hidden)]
    pub fn __5_batch_norm<C: Dim>(
        &self,
        call: Call<'_, Builtin>,
        running: [&Buffer<(C,), E, D>; 2],
        weight: PerChannel<'_, C, E, D>,
        bias: PerChannel<'_, C, E, D>,
        momentum: Option<f64>,
        eps: f64,
    ) -> Result<Value> {
        let mut statistics = running.map(|buffer| buffer.get().value.raw);
        let affine = [weight, bias].map(value_of);
        let result = batch_norm(call, &self.value, affine, &mut statistics, momentum, eps)?;
        if momentum.is_some() {
            for (buffer, updated) in running.into_iter().zip(statistics) {
                buffer.set(Tensor::from_raw(updated))?;
            }
        }
        Ok(result)
    }
}

formula!(
    /// From the sums of `x - centre` and of its square: the mean, the variance, and the next running
    /// ones. `centre` is near the mean, so the subtraction cancels little.
    Moments(centre, sum, squares, running_mean, running_variance; count, correction, momentum) -> 4 {
        let offset = sum / count;
        let (mean, variance) = (centre + offset, squares / count - offset * offset);
        let variance = variance.lt(0.0).select(0.0, variance);
        let running_mean = (1.0 - momentum) * running_mean + momentum * mean;
        let running_variance = (1.0 - momentum) * running_variance + momentum * variance * correction;
        [mean, variance, running_mean, running_variance]
    }
);
formula!(
    /// The mean in the compute dtype, the scale, and the scale times the weight.
    Factors(mean, variance, weight; eps, lacks_weight) -> 3 {
        let scale = 1.0 / (variance + eps).sqrt();
        [mean, scale, scale * (weight + lacks_weight)]
    }
);
formula!(Normalized(x, mean, gain, bias;) -> 1 { [(x - mean) * gain + bias] });
formula!(
    /// From a channel's sums: what the statistics take from each gradient, and those of the weight
    /// and the bias.
    Corrections(sum, products, scale; count) -> 4 { [sum / count, products / count * scale, products, sum] }
);
formula!(InputSlope(upstream, x, mean, gain, level, slope;) -> 1 {
    [(upstream - level - (x - mean) * slope) * gain]
});
formula!(Scaled(upstream, gain;) -> 1 { [upstream * gain] });

#[derive(Clone, Copy)]
struct Plan {
    sizes: Sizes,
    uses_batch: bool,
}

/// The input, and each channel's mean, scale and gain.
type Saved = Kept<Plan, 4>;

/// A value for each channel, as the row that `channel_sums` takes.
fn as_row(values: &RawTensor) -> RawTensor {
    values.view(Layout::contiguous(values.sizes().inserted(0, 1)))
}

/// A value for each channel, to broadcast over `[samples, channels, positions]`.
fn as_column(values: &RawTensor) -> RawTensor {
    let Layout { sizes, strides } = values.layout();
    values.view(Layout {
        sizes: sizes.inserted(1, 1),
        strides: strides.inserted(1, 1),
    })
}

/// Leaves the next running statistics in `running`.
fn batch_norm(
    call: Call<'_, Builtin>,
    x: &Value,
    [weight, bias]: [Option<&Value>; 2],
    running: &mut [RawTensor; 2],
    momentum: Option<f64>,
    eps: f64,
) -> Result<Value> {
    let inputs = [Some(x), weight, bias];
    let (x, [weight, bias]) = (&x.raw, [weight, bias].map(|it| it.map(|it| &it.raw)));
    let forward = |on: &Executor, needed: Needed| {
        let [mean, variance] = running.each_ref().map(Some);
        let named = [
            ("weight", weight),
            ("bias", bias),
            ("running mean", mean),
            ("running variance", variance),
        ];
        check_operands(on, (x.sizes(), 1), &named, eps)?;
        running
            .iter()
            .try_for_each(|statistic| on.admit(statistic))?;
        let (sizes, dtype, uses_batch) = (*x.sizes(), x.dtype(), momentum.is_some());
        let mut kept = Saved {
            tensors: Default::default(),
            options: Plan { sizes, uses_batch },
        };
        if sizes.count() == 0 {
            return Ok((x.clone(), kept));
        }
        let x = by_channel(on, x, 1)?;
        let [mean, variance] = match momentum {
            Some(momentum) => measure(on, (&x, sizes), running, momentum)?,
            None => running.clone(),
        };
        let (operands, numbers) = (
            [Some(&mean), Some(&variance), weight],
            [eps, weight.is_none().into()],
        );
        let [mean, scale, gain] = Factors::evaluate(on, operands, numbers, [dtype.compute(); 3])?;
        let [centre, factor, bias] = [Some(&mean), Some(&gain), bias].map(|it| it.map(as_column));
        let operands = [Some(&x), centre.as_ref(), factor.as_ref(), bias.as_ref()];
        let [result] = Normalized::evaluate(on, operands, [], [dtype])?;
        let reads_input = uses_batch || needed[1] || needed[2];
        kept.tensors = [
            reads_input.then_some(x),
            Some(mean),
            Some(scale),
            Some(gain),
        ];
        Ok((reshaped(on, &result, sizes)?, kept))
    };
    call.apply_keeping("batch_norm", inputs, forward, backward)
}

/// Each channel's mean and variance, from `x` by channel and the sizes that it had. `running` moves
/// towards them.
fn measure(
    on: &Executor,
    (x, sizes): (&RawTensor, Sizes),
    running: &mut [RawTensor; 2],
    momentum: f64,
) -> Result<[RawTensor; 2]> {
    let (dtype, compute) = (x.dtype(), x.dtype().compute());
    let (channels, count) = (Sizes::new(&[sizes[1]]), (sizes.count() / sizes[1]) as f64);
    if count == 1.0 {
        let message = format!(
            "training needs more than one value in each channel, but the input has sizes {sizes:?}; \
             use a larger batch, or call `eval()`"
        );
        return Err(on.error(ErrorKind::InvalidArgument, message));
    }
    if !(0.0..=1.0).contains(&momentum) {
        let message = format!("`momentum` must be between 0 and 1, but is {momentum}");
        return Err(on.error(ErrorKind::InvalidArgument, message));
    }
    let others = AxisSet::NONE.with(0).with(2);
    let centre = on.in_dtype(summed(on, x, others, count, channels)?, compute)?;
    let ones = on.filled(channels, compute, 1.0)?;
    let [sum, squares] = channel_sums(on, x, None, [&as_row(&centre), &as_row(&ones)])?;
    let [mean, variance, running_mean, running_variance] = Moments::evaluate(
        on,
        [&centre, &sum, &squares, &running[0], &running[1]].map(Some),
        [count, count / (count - 1.0), momentum],
        [compute, compute, dtype, dtype],
    )?;
    *running = [running_mean, running_variance];
    Ok([mean, variance])
}

fn backward(
    on: &Executor,
    kept: Saved,
    upstream: RawTensor,
    needed: Needed,
) -> Result<InputGradients> {
    let (Plan { sizes, uses_batch }, dtype) = (kept.options, upstream.dtype());
    if sizes.count() == 0 {
        return empty_gradients(on, (sizes, 1), dtype, needed);
    }
    let upstream = by_channel(on, &upstream, 1)?;
    let [mean, scale, gain] = [1, 2, 3].map(|position| kept.tensor(position));
    let corrects = uses_batch && needed[0];
    let [level, slope, weight, bias] = match &kept.tensors[0] {
        Some(x) => {
            let [sum, products] =
                channel_sums(on, x, Some(&upstream), [&as_row(mean), &as_row(scale)])?;
            let correction = corrects.then_some(dtype.compute());
            Corrections::evaluate_some(
                on,
                [&sum, &products, scale].map(Some),
                [(sizes.count() / sizes[1]) as f64],
                [
                    correction,
                    correction,
                    needed[1].then_some(dtype),
                    needed[2].then_some(dtype),
                ],
            )?
        }
        None => Default::default(),
    };
    let [input] = match level.zip(slope) {
        Some((level, slope)) => {
            let [mean, gain, level, slope] = [mean, gain, &level, &slope].map(as_column);
            let operands = [&upstream, kept.tensor(0), &mean, &gain, &level, &slope].map(Some);
            InputSlope::evaluate(on, operands, [], [dtype])?
        }
        None if needed[0] => {
            Scaled::evaluate(on, [&upstream, &as_column(gain)].map(Some), [], [dtype])?
        }
        None => return Ok([None, weight, bias]),
    };
    Ok([Some(reshaped(on, &input, sizes)?), weight, bias])
}
