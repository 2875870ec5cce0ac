//! Scaled dot-product attention, in memory that grows only with the lengths and not their product.

use tapeless_kernels::attention::tensor_cores::{self, HalfAttention, HalfAttentionBackward};
use tapeless_kernels::attention::{Attention, AttentionBackward, Operands, by_position};
use tapeless_kernels::{AxisSet, Sizes};

use super::broadcast::joined;
use super::formula::{Evaluate, allocate_some, formula};
use super::sum::summed;
use crate::autodiff::{Builtin, Call, InputGradients, Kept, Needed, Value};
use crate::device::RawDevice;
use crate::executor::Executor;
use crate::raw::{RawTensor, Unwritten};
use crate::shape::{AttendsTo, BroadcastsTo, SealedShape, Shape};
use crate::{AsTensor, Device, Dtype, ErrorKind, Float, Result, Tensor, TensorOf};

// With the associated type as a result, rustc would report a wrong shape twice.
macro_rules! unmasked {
    ($($(#[$doc:meta])* $name:ident $twin:ident: $causal:literal;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name<K: TensorOf<E, D>, V: TensorOf<E, D>, Out>(&self, keys: K, values: V) -> Tensor<Out, E, D>
        where
            S: AttendsTo<K::Shape, V::Shape, Output = Out>,
            E: Float,
        {
            Tensor::or_panic(self.$twin(Call::plain(), keys, values))
        }

        #[doc(hidden)]
        pub fn $twin(&self, call: Call<'_, Builtin>, keys: impl AsTensor, values: impl AsTensor) -> Result<Value> {
            let inputs = [&self.value, &keys.as_tensor().value, &values.as_tensor().value];
            attention(call, stringify!($name), inputs, None, $causal)
        }
    )*};
}

/// Attention.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    unmasked! {
        /// `softmax(self × keysᵀ / sqrt(Width)) × values`, for each head. Neither pass stores the
        /// matrix of scores.
        ///
        /// These queries are `[Batch, Heads, Time, Width]`, the keys `[Batch, Heads, Seen, Width]`
        /// and the values `[Batch, Heads, Seen, Out]`. A query that sees no key gives zeros.
        attention __2_attention: false;
        /// [`attention`](Self::attention) in which a query sees no later key.
        ///
        /// The last query lines up with the last key, so earlier keys may come from a cache.
        causal_attention __2_causal_attention: true;
    }

    /// [`attention`](Self::attention) in which a query sees only the keys where `mask` is true, and
    /// if `causal`, no later one. The mask broadcasts to `[Batch, Heads, Time, Seen]`.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let values = Tensor::new([[[[1.0_f32], [3.0], [8.0]]]], Cpu)?; // [1, 1, 3, 1]
    /// let alike = Tensor::zeros(values.shape(), Cpu)?;
    /// let is_real = Tensor::new([true, true, false], Cpu)?; // the last key is padding
    /// let mixed = alike.masked_attention(&alike, &values, &is_real, false);
    /// assert_eq!(mixed.to_vec()?, [2.0, 2.0, 2.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn masked_attention<K: TensorOf<E, D>, V: TensorOf<E, D>, Mask, Scores, Out>(
        &self,
        keys: K,
        values: V,
        mask: Mask,
        causal: bool,
    ) -> Tensor<Out, E, D>
    where
        S: AttendsTo<K::Shape, V::Shape, Output = Out, Scores = Scores>,
        Mask: TensorOf<bool, D, Shape: BroadcastsTo<Scores>>,
        E: Float,
    {
        Tensor::or_panic(self.__4_masked_attention(Call::plain(), keys, values, mask, causal))
    }

    #[doc(hidden)]
    pub fn __4_masked_attention<Mask: AsTensor>(
        &self,
        call: Call<'_, Builtin>,
        keys: impl AsTensor,
        values: impl AsTensor,
        mask: Mask,
        causal: bool,
    ) -> Result<Value> {
        let inputs = [
            &self.value,
            &keys.as_tensor().value,
            &values.as_tensor().value,
        ];
        let mask = (mask.as_tensor().raw(), Mask::Shape::STRETCHY);
        attention(call, "masked_attention", inputs, Some(mask), causal)
    }
}

/// Whether it is causal, and the sizes of the three inputs.
type Options = (bool, [Sizes; 3]);

/// The queries, keys and values, the mask, the result as the kernel wrote it, and the statistics.
type Saved = Kept<Options, 6>;

formula!(Product(left, right;) -> 1 { [left * right] });

fn attention(
    call: Call<'_, Builtin>,
    op: &'static str,
    inputs: [&Value; 3],
    mask: Option<(&RawTensor, AxisSet)>,
    causal: bool,
) -> Result<Value> {
    let forward = |on: &Executor, _| {
        let [queries, keys, values] = inputs.map(|input| *input.raw.sizes());
        if queries[..2] != keys[..2] || queries[3] != keys[3] || keys[..3] != values[..3] {
            let message = format!(
                "queries of sizes {queries:?} cannot attend to keys {keys:?} and values {values:?}"
            );
            return Err(on.error(ErrorKind::SizeMismatch, message));
        }
        let scores = queries.replaced(3, keys[2]);
        let mask = mask.map(|mask| stretched(on, mask, scores)).transpose()?;
        forward(on, inputs.map(|input| input.raw.clone()), mask, causal)
    };
    call.apply_keeping(op, inputs.map(Some), forward, backward)
}

fn stretched(
    on: &Executor,
    (mask, stretchy): (&RawTensor, AxisSet),
    scores: Sizes,
) -> Result<RawTensor> {
    on.admit(mask)?;
    on.count(scores)?;
    let sizes = *mask.sizes();
    if joined((scores, AxisSet::NONE), (sizes, stretchy)).is_none() {
        let message = format!("a mask of sizes {sizes:?} does not fit scores of sizes {scores:?}");
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    Ok(mask.view(mask.layout().broadcast_to(scores)))
}

fn operands(kept: &Saved) -> Operands<'_> {
    let [queries, keys, values] = [0, 1, 2].map(|position| kept.tensor(position).input());
    Operands {
        queries,
        keys,
        values,
        mask: kept.tensors[3].as_ref().map(RawTensor::input),
        causal: kept.options.0,
        scale: (queries.layout.sizes[3] as f64).sqrt().recip(),
    }
}

fn forward(
    on: &Executor,
    inputs: [RawTensor; 3],
    mask: Option<RawTensor>,
    causal: bool,
) -> Result<(RawTensor, Saved)> {
    let options = (causal, inputs.each_ref().map(|input| *input.sizes()));
    let [mut queries, mut keys, values] = inputs;
    let (sizes, dtype) = (
        queries.sizes().replaced(3, values.sizes()[3]),
        queries.dtype(),
    );
    if on.count(sizes)? == 0 || keys.sizes()[2] == 0 {
        let tensors = Default::default();
        return Ok((on.filled(sizes, dtype, 0.0)?, Kept { tensors, options }));
    }
    // With no width every score is zero, as it is with one column of zeros.
    for input in [&mut queries, &mut keys]
        .into_iter()
        .filter(|input| input.sizes()[3] == 0)
    {
        *input = on.filled(input.sizes().replaced(3, 1), dtype, 0.0)?;
    }
    let tensors = [Some(queries), Some(keys), Some(values), mask, None, None];
    let mut kept = Kept { tensors, options };
    if uses_tensor_cores(on, &kept) {
        return forward_on_tensor_cores(on, kept, sizes);
    }
    let mut result = on.allocate(sizes, dtype.compute())?;
    let mut statistics = on.allocate(sizes.replaced(3, 2), dtype.compute())?;
    on.launch(Attention {
        operands: operands(&kept),
        statistics: statistics.output(),
        output: result.output(),
        is_by_position: on.device == RawDevice::Cpu,
    })?;
    let result = written(on, result);
    (kept.tensors[4], kept.tensors[5]) = (Some(result.clone()), Some(statistics.written()));
    Ok((on.in_dtype(result, dtype)?, kept))
}

fn backward(
    on: &Executor,
    kept: Saved,
    upstream: RawTensor,
    needed: Needed,
) -> Result<InputGradients> {
    let (sizes, dtype) = (kept.options.1, upstream.dtype());
    let mut gradients = InputGradients::default();
    if let Some(result) = &kept.tensors[4] {
        if uses_tensor_cores(on, &kept) {
            return backward_on_tensor_cores(on, &kept, &upstream, needed);
        }
        let baselines = (on.device != RawDevice::Cpu).then(|| baselines(on, result, &upstream));
        let baselines = baselines.transpose()?;
        let wanted = |input: usize| {
            (needed[input] && sizes[input].count() > 0).then_some((sizes[input], dtype))
        };
        let mut results = allocate_some(on, [0, 1, 2].map(wanted))?;
        on.launch(AttentionBackward {
            operands: operands(&kept),
            statistics: kept.tensor(5).input(),
            upstream: upstream.input(),
            output: result.input(),
            baselines: baselines.as_ref().map(RawTensor::input),
            gradients: results
                .each_mut()
                .map(|it| it.as_mut().map(Unwritten::output)),
            is_by_position: on.device == RawDevice::Cpu,
        })?;
        gradients = results.map(|result| Some(written(on, result?)));
    }
    // An empty axis somewhere has left these with nothing to add up.
    for (input, gradient) in gradients.iter_mut().enumerate() {
        if needed[input] && gradient.is_none() {
            *gradient = Some(on.filled(sizes[input], dtype, 0.0)?);
        }
    }
    Ok(gradients)
}

fn uses_tensor_cores(on: &Executor, kept: &Saved) -> bool {
    on.device != RawDevice::Cpu && tensor_cores::suit(&operands(kept))
}

/// Each row of the result, times the same row of its gradient.
fn baselines(on: &Executor, result: &RawTensor, upstream: &RawTensor) -> Result<RawTensor> {
    let [products] = Product::evaluate(on, [result, upstream].map(Some), [], [result.dtype()])?;
    summed(
        on,
        &products,
        AxisSet::NONE.with(3),
        1.0,
        result.sizes().removed(3),
    )
}

/// What a kernel other than the tensor cores' wrote.
fn written(on: &Executor, result: Unwritten) -> RawTensor {
    match on.device {
        RawDevice::Cpu => written_by_position(result),
        RawDevice::Cuda(_) => result.written(),
    }
}

fn written_by_position(result: Unwritten) -> RawTensor {
    let layout = by_position(result.sizes);
    result.written().view(layout)
}

fn forward_on_tensor_cores(
    on: &Executor,
    mut kept: Saved,
    sizes: Sizes,
) -> Result<(RawTensor, Saved)> {
    let dtype = kept.tensor(0).dtype();
    let mut result = on.allocate(sizes, dtype)?;
    let mut statistics = on.allocate(sizes.replaced(3, 2), dtype.compute())?;
    on.launch(HalfAttention {
        operands: operands(&kept),
        statistics: statistics.output(),
        output: result.output(),
    })?;
    let result = written_by_position(result);
    (kept.tensors[4], kept.tensors[5]) = (Some(result.clone()), Some(statistics.written()));
    Ok((result, kept))
}

fn backward_on_tensor_cores(
    on: &Executor,
    kept: &Saved,
    upstream: &RawTensor,
    needed: Needed,
) -> Result<InputGradients> {
    let wanted = |input: usize| needed[input].then_some((kept.options.1[input], upstream.dtype()));
    let mut results = allocate_some(on, [0, 1, 2].map(wanted))?;
    on.launch(HalfAttentionBackward {
        operands: operands(kept),
        statistics: kept.tensor(5).input(),
        output: kept.tensor(4).input(),
        upstream: upstream.input(),
        gradients: results
            .each_mut()
            .map(|it| it.as_mut().map(Unwritten::output)),
    })?;
    Ok(results.map(|result| result.map(written_by_position)))
}
