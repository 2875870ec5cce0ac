//! Losses that compare each element with its own target: squared, absolute, Huber and binary.

use tapeless_kernels::{AxisSet, Sizes};

use super::formula::{Evaluate, formula};
use super::sum::summed;
use crate::autodiff::{Builtin, Call, InputGradients, Kept, Needed, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::Shape;
use crate::{AsTensor, Device, Dtype, ErrorKind, Float, Result, Tensor, TensorLike};

// The commonest is written out, so that rustc's errors about it quote no macro.
/// Losses of a target for each element.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// The mean of `(self - target)²`. The shapes are the same: nothing broadcasts.
    #[track_caller]
    pub fn mse<Target: TensorLike<S, E, D>>(&self, target: Target) -> Tensor<(), E, D>
    where
        E: Float,
    {
        Tensor::or_panic(self.__1_mse(Call::plain(), target))
    }

    #[doc(hidden)]
    pub fn __1_mse(&self, call: Call<'_, Builtin>, target: impl AsTensor) -> Result<Value> {
        mse(call, &self.value, &target.as_tensor().value)
    }
}

fn mse(call: Call<'_, Builtin>, x: &Value, target: &Value) -> Result<Value> {
    let options = Options {
        is_mean: true,
        delta: 1.0,
    };
    let forward = |on: &Executor, _| forward::<Squared>(on, &x.raw, &target.raw, options);
    call.apply_keeping(
        "mse",
        [Some(x), Some(target), None],
        forward,
        backward::<SquaredSlopes>,
    )
}

macro_rules! losses {
    ($(
        $(#[$doc:meta])*
        $name:ident $twin:ident($($delta:ident)?) -> $shape:ty = $value:ident, $slope:ident, $mean:literal;
    )*) => {
        impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<Target: TensorLike<S, E, D>>(&self, target: Target $(, $delta: f64)?) -> Tensor<$shape, E, D>
            where
                E: Float,
            {
                Tensor::or_panic(self.$twin(Call::plain(), target $(, $delta)?))
            }

            #[doc(hidden)]
            pub fn $twin(&self, call: Call<'_, Builtin>, target: impl AsTensor $(, $delta: f64)?) -> Result<Value> {
                let options = Options { is_mean: $mean, delta: [$($delta,)? 1.0][0] };
                $name(call, &self.value, &target.as_tensor().value, options)
            }
        )*}

        // Not generic, so that the loops are compiled here and not in each user's crate.
        $(fn $name(call: Call<'_, Builtin>, x: &Value, target: &Value, options: Options) -> Result<Value> {
            let forward = |on: &Executor, _| forward::<$value>(on, &x.raw, &target.raw, options);
            call.apply_keeping(stringify!($name), [Some(x), Some(target), None], forward, backward::<$slope>)
        })*
    };
}

losses! {
    /// The terms of [`mse`](Self::mse).
    mse_each __1_mse_each() -> S = Squared, SquaredSlopes, false;
    /// The mean of `|self - target|`. The shapes are the same: nothing broadcasts.
    l1 __1_l1() -> () = Absolute, AbsoluteSlopes, true;
    /// The terms of [`l1`](Self::l1).
    l1_each __1_l1_each() -> S = Absolute, AbsoluteSlopes, false;
    /// The mean of `error² / 2` where `|error|` is below `delta`, and of
    /// `delta * (|error| - delta / 2)` elsewhere. `delta` is positive.
    huber __2_huber(delta) -> () = Huber, HuberSlopes, true;
    /// The terms of [`huber`](Self::huber).
    huber_each __2_huber_each(delta) -> S = Huber, HuberSlopes, false;
    /// The mean cross-entropy between `sigmoid(self)` and the probabilities in `target`. No logit
    /// is large enough to make it overflow.
    bce_with_logits __1_bce_with_logits() -> () = Binary, BinarySlopes, true;
    /// The terms of [`bce_with_logits`](Self::bce_with_logits).
    bce_with_logits_each __1_bce_with_logits_each() -> S = Binary, BinarySlopes, false;
}

formula!(Squared(x, target; _delta) -> 1 { [(x - target) * (x - target)] });
formula!(SquaredSlopes(x, target, upstream; _delta, scale) -> 2 {
    let slope = (x - target) * (2.0 * scale) * upstream;
    [slope, -slope]
});

formula!(Absolute(x, target; _delta) -> 1 { [(x - target).abs()] });
formula!(AbsoluteSlopes(x, target, upstream; _delta, scale) -> 2 {
    let slope = (x.gt(target) - x.lt(target)) * scale * upstream;
    [slope, -slope]
});

formula!(Huber(x, target; delta) -> 1 {
    let error = (x - target).abs();
    [error.lt(delta).select(0.5 * error * error, delta * (error - 0.5 * delta))]
});
formula!(HuberSlopes(x, target, upstream; delta, scale) -> 2 {
    let error = x - target;
    let slope = error.gt(delta).select(delta, error.lt(-delta).select(-delta, error));
    [slope * scale * upstream, -slope * scale * upstream]
});

formula!(Binary(x, target; _delta) -> 1 {
    [x.gt(0.0).select(1.0 - target, -target) * x + (-x.abs()).exp().log1p()]
});
formula!(BinarySlopes(x, target, upstream; _delta, scale) -> 2 {
    [(x.sigmoid() - target) * scale * upstream, -x * scale * upstream]
});

#[derive(Clone, Copy)]
struct Options {
    is_mean: bool,
    delta: f64,
}

fn forward<Loss: Evaluate<2, 1, 1>>(
    on: &Executor,
    prediction: &RawTensor,
    target: &RawTensor,
    options: Options,
) -> Result<(RawTensor, Kept<Options, 2>)> {
    let (sizes, target_sizes, dtype) = (prediction.sizes(), target.sizes(), prediction.dtype());
    if sizes != target_sizes {
        let message =
            format!("the prediction has sizes {sizes:?}, but the target {target_sizes:?}");
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    if options.delta <= 0.0 || options.delta.is_nan() {
        let message = format!("`delta` must be positive, but is {}", options.delta);
        return Err(on.error(ErrorKind::InvalidArgument, message));
    }
    // One term can overflow a half type that their mean fits in.
    let of_terms = if options.is_mean {
        dtype.compute()
    } else {
        dtype
    };
    let operands = [Some(prediction), Some(target)];
    let [mut loss] = Loss::evaluate(on, operands, [options.delta], [of_terms])?;
    if options.is_mean {
        let (all, count) = (AxisSet::all(sizes.len()), sizes.count() as f64);
        loss = on.in_dtype(summed(on, &loss, all, count, Sizes::default())?, dtype)?;
    }
    let tensors = operands.map(Option::<&RawTensor>::cloned);
    Ok((loss, Kept { tensors, options }))
}

fn backward<Slopes: Evaluate<3, 2, 2>>(
    on: &Executor,
    kept: Kept<Options, 2>,
    upstream: RawTensor,
    needed: Needed,
) -> Result<InputGradients> {
    let scale = match kept.options.is_mean {
        true => (kept.tensor(0).sizes().count() as f64).recip(),
        false => 1.0,
    };
    let [prediction, target] = Slopes::evaluate_some(
        on,
        [kept.tensor(0), kept.tensor(1), &upstream].map(Some),
        [kept.options.delta, scale],
        [0, 1].map(|input| needed[input].then_some(upstream.dtype())),
    )?;
    Ok([prediction, target, None])
}
