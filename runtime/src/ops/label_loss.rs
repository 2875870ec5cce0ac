//! Cross-entropy and negative log-likelihood, with ignored labels, class weights and smoothing.

use tapeless_kernels::label_loss::{LabelLoss, LabelLossBackward, Targets};
use tapeless_kernels::{AxisSet, Sizes};

use super::cross_entropy::{cross_entropy, in_rows};
use super::formula::{Evaluate, formula};
use super::sum::summed;
use crate::autodiff::{Builtin, Call, InputGradients, Kept, Needed, Value};
use crate::executor::Executor;
use crate::labels::{AsLabels, RawLabels};
use crate::raw::RawTensor;
use crate::shape::{HasAxis, Shape};
use crate::{Device, Dtype, ErrorKind, Float, Index, Labels, Result, Tensor};

// The commonest is written out, so that rustc's errors about it quote no macro.
/// Losses of class labels.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// The mean of `-log_softmax(self)[label]`, with the classes along the last axis.
    ///
    /// `labels` has the other axes, and holds an [`Index`] into the last. It may be
    /// [`PartialLabels`](crate::PartialLabels). With nothing to score, the loss is 0.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let logits = Tensor::<_, f32, _>::zeros((Dyn(2), Const::<10>), Cpu)?;
    /// let labels = Tensor::from_indices(&[7, 0], (Dyn(2),), Const::<10>, Cpu)?;
    /// assert!((logits.cross_entropy(&labels).item()? - 10f32.ln()).abs() < 1e-6);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn cross_entropy<L>(&self, labels: L) -> Tensor<(), E, D>
    where
        S: HasAxis<-1>,
        E: Float,
        L: Labels<S::Removed, Index<S::Axis>, D>,
    {
        Tensor::or_panic(self.__1_cross_entropy(Call::plain(), labels))
    }

    #[doc(hidden)]
    pub fn __1_cross_entropy(
        &self,
        call: Call<'_, Builtin>,
        labels: impl AsLabels,
    ) -> Result<Value> {
        let labels = labels.raw_labels();
        if labels.ignored.is_none() {
            return cross_entropy(call, &self.value, labels.labels);
        }
        let options = Options {
            are_logits: true,
            is_mean: true,
            smoothing: 0.0,
            sizes: *self.raw().sizes(),
        };
        label_loss(call, "cross_entropy", &self.value, labels, None, options)
    }
}

macro_rules! losses {
    // Only a twin that takes class weights has a bound, so that others repeat no error.
    (@last_axis $weight:ident) => { -1 };
    ($(
        $(#[$doc:meta])*
        $name:ident $twin:ident($($weight:ident, $smoothing:ident)?) -> $shape:ty = $logits:literal, $mean:literal;
    )*) => {
        impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<L>(
                &self,
                labels: L,
                $($weight: Option<&Tensor<(S::Axis,), E, D>>, $smoothing: f64,)?
            ) -> Tensor<$shape, E, D>
            where
                S: HasAxis<-1>,
                E: Float,
                L: Labels<S::Removed, Index<S::Axis>, D>,
            {
                Tensor::or_panic(self.$twin(Call::plain(), labels $(, $weight, $smoothing)?))
            }

            #[doc(hidden)]
            pub fn $twin(
                &self,
                call: Call<'_, Builtin>,
                labels: impl AsLabels,
                $($weight: Option<&Tensor<(<S as HasAxis<-1>>::Axis,), E, D>>, $smoothing: f64,)?
            ) -> Result<Value>
            where
                $(S: HasAxis<{ losses!(@last_axis $weight) }>,)?
            {
                let (weight, smoothing) = [$(($weight.map(|it| &it.value), $smoothing),)? (None, 0.0)][0];
                let options = Options {
                    are_logits: $logits,
                    is_mean: $mean,
                    smoothing,
                    sizes: *self.raw().sizes(),
                };
                label_loss(call, stringify!($name), &self.value, labels.raw_labels(), weight, options)
            }
        )*}
    };
}

losses! {
    /// The terms of [`cross_entropy`](Self::cross_entropy), which are 0 where a label is ignored.
    cross_entropy_each __1_cross_entropy_each() -> S::Removed = true, false;
    /// [`cross_entropy`](Self::cross_entropy) with a constant `weight` for each class, and with the
    /// share `label_smoothing` of each label spread over all classes.
    ///
    /// As in PyTorch, the sum is divided by that of the labels' weights. If that is 0, so is the loss.
    cross_entropy_with __3_cross_entropy_with(weight, label_smoothing) -> () = true, true;
    /// The terms of [`cross_entropy_with`](Self::cross_entropy_with).
    cross_entropy_each_with __3_cross_entropy_each_with(weight, label_smoothing) -> S::Removed = true, false;
    /// [`cross_entropy`](Self::cross_entropy) of log-probabilities: the mean of `-self[label]`.
    nll __1_nll() -> () = false, true;
    /// The terms of [`nll`](Self::nll).
    nll_each __1_nll_each() -> S::Removed = false, false;
    /// [`cross_entropy_with`](Self::cross_entropy_with) of log-probabilities.
    nll_with __3_nll_with(weight, label_smoothing) -> () = false, true;
    /// The terms of [`nll_with`](Self::nll_with).
    nll_each_with __3_nll_each_with(weight, label_smoothing) -> S::Removed = false, false;
}

#[derive(Clone, Copy)]
struct Options {
    are_logits: bool,
    is_mean: bool,
    smoothing: f64,
    /// Those of the scores.
    sizes: Sizes,
}

/// The labels, the ignored rows, the class weights, the logits, their statistics, and the divisor
/// of a mean.
type Saved = Kept<Options, 6>;

formula!(
    /// `value / total`, or zero if there is nothing to score.
    Shared(total, value;) -> 1 { [total.eq(0.0).select(0.0, value / total)] }
);

fn label_loss(
    call: Call<'_, Builtin>,
    op: &'static str,
    scores: &Value,
    labels: RawLabels<'_>,
    weight: Option<&Value>,
    options: Options,
) -> Result<Value> {
    let forward = |on: &Executor, needed: Needed| {
        if needed[1] {
            let message = "class weights are constants, but these need a gradient; `detach` them";
            return Err(on.error(ErrorKind::GradientDropped, message));
        }
        let weight = weight.map(|weight| &weight.raw);
        check(on, labels, weight, options)?;
        forward(on, &scores.raw, labels, weight, options)
    };
    call.apply_keeping(
        op,
        [Some(scores), weight, Some(labels.labels)],
        forward,
        backward,
    )
}

fn check(
    on: &Executor,
    labels: RawLabels<'_>,
    weight: Option<&RawTensor>,
    options: Options,
) -> Result<()> {
    let Options {
        smoothing, sizes, ..
    } = options;
    if !(0.0..=1.0).contains(&smoothing) {
        let message = format!("`label_smoothing` must be between 0 and 1, but is {smoothing}");
        return Err(on.error(ErrorKind::InvalidArgument, message));
    }
    if let Some(weights) = weight
        .map(RawTensor::sizes)
        .filter(|it| it.last() != sizes.last())
    {
        let message =
            format!("scores of sizes {sizes:?} do not match class weights of sizes {weights:?}");
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    let Some(ignored) = labels.ignored else {
        return Ok(());
    };
    let (of_labels, of_mask) = (labels.labels.raw.sizes(), ignored.raw.sizes());
    if of_labels != of_mask {
        let message = format!("labels of sizes {of_labels:?} have a mask of sizes {of_mask:?}");
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    on.admit(&ignored.raw)
}

fn targets(kept: &Saved) -> Targets<'_> {
    let Options {
        smoothing, sizes, ..
    } = kept.options;
    Targets {
        labels: kept.tensor(0).input(),
        ignored: kept.tensors[1].as_ref().map(RawTensor::input),
        weights: kept.tensors[2].as_ref().map(RawTensor::input),
        smoothing,
        classes: sizes[sizes.len() - 1],
    }
}

fn forward(
    on: &Executor,
    scores: &RawTensor,
    given: RawLabels<'_>,
    weight: Option<&RawTensor>,
    options: Options,
) -> Result<(RawTensor, Saved)> {
    let [scores, labels] = in_rows(on, scores, &given.labels.raw)?;
    let (rows, dtype) = (labels.sizes()[0], scores.dtype());
    let contiguous = |raw: Option<&RawTensor>| raw.map(|raw| on.contiguous(raw)).transpose();
    let (ignored, weight) = (
        contiguous(given.ignored.map(|it| &it.raw))?,
        contiguous(weight)?,
    );
    let tensors = [Some(labels), ignored, weight, None, None, None];
    let mut kept = Kept { tensors, options };
    let sizes = match options.is_mean {
        true => Sizes::default(),
        false => *given.labels.raw.sizes(),
    };
    if rows == 0 {
        return Ok((on.filled(sizes, dtype, 0.0)?, kept));
    }
    let mut losses = on.allocate(*given.labels.raw.sizes(), dtype.compute())?;
    let mut row_weights = on.allocate(Sizes::new(&[rows]), dtype.compute())?;
    let mut statistics = on.allocate(Sizes::new(&[rows, 3]), dtype.compute())?;
    on.launch(LabelLoss {
        scores: scores.input(),
        are_logits: options.are_logits,
        targets: targets(&kept),
        losses: losses.output(),
        row_weights: row_weights.output(),
        statistics: statistics.output(),
    })?;
    if options.are_logits {
        (kept.tensors[3], kept.tensors[4]) = (Some(scores), Some(statistics.written()));
    }
    if !options.is_mean {
        return Ok((on.in_dtype(losses.written(), dtype)?, kept));
    }
    let total =
        |terms: RawTensor| summed(on, &terms, AxisSet::all(terms.sizes().len()), 1.0, sizes);
    let (loss, divisor) = (total(losses.written())?, total(row_weights.written())?);
    let [mean] = Shared::evaluate(on, [&divisor, &loss].map(Some), [], [dtype])?;
    kept.tensors[5] = Some(divisor);
    Ok((mean, kept))
}

fn backward(on: &Executor, kept: Saved, upstream: RawTensor, _: Needed) -> Result<InputGradients> {
    let (rows, dtype) = (*kept.tensor(0).sizes(), upstream.dtype());
    let mut gradient = on.allocate(kept.options.sizes, dtype)?;
    if rows[0] > 0 {
        let of_losses = match &kept.tensors[5] {
            Some(divisor) => {
                let repeated = divisor.view(divisor.layout().broadcast_to(rows));
                let operands = [&repeated, &upstream].map(Some);
                let [shares] = Shared::evaluate(on, operands, [], [dtype.compute()])?;
                shares
            }
            None => on.contiguous(&on.in_dtype(upstream, dtype.compute())?)?,
        };
        let logits = || [3, 4].map(|position| kept.tensor(position).input());
        on.launch(LabelLossBackward {
            logits: kept.options.are_logits.then(logits),
            targets: targets(&kept),
            upstream: of_losses.input(),
            output: gradient.output(),
        })?;
    }
    Ok([Some(gradient.written()), None, None])
}
