//! Softmax and log-softmax.

use tapeless_kernels::AxisSet;
use tapeless_kernels::softmax::{Scale, Softmax, SoftmaxBackward};

use crate::autodiff::{Builtin, Call, InputGradients, Needed, Saved, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::{HasAxis, Shape, from_front};
use crate::{Device, Dtype, Float, Result, Tensor};

/// Probabilities from logits.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// Probabilities that sum to 1 along the axis at `AT`.
    #[track_caller]
    pub fn softmax<const AT: isize>(&self) -> Self
    where
        S: HasAxis<AT>,
        E: Float,
    {
        Tensor::or_panic(self.__softmax::<AT>(Call::plain()))
    }

    /// The logarithm of [`softmax`](Self::softmax), without its underflow.
    #[track_caller]
    pub fn log_softmax<const AT: isize>(&self) -> Self
    where
        S: HasAxis<AT>,
        E: Float,
    {
        Tensor::or_panic(self.__log_softmax::<AT>(Call::plain()))
    }

    #[doc(hidden)]
    pub fn __softmax<const AT: isize>(&self, call: Call<'_, Builtin>) -> Result<Value> {
        softmax::<false>(call, "softmax", &self.value, from_front(AT, S::RANK))
    }

    #[doc(hidden)]
    pub fn __log_softmax<const AT: isize>(&self, call: Call<'_, Builtin>) -> Result<Value> {
        softmax::<true>(call, "log_softmax", &self.value, from_front(AT, S::RANK))
    }
}

const fn scale(log: bool) -> Scale {
    if log { Scale::Log } else { Scale::Linear }
}

fn softmax<const LOG: bool>(
    call: Call<'_, Builtin>,
    op: &'static str,
    x: &Value,
    axis: usize,
) -> Result<Value> {
    let forward = |on: &Executor, _| {
        let mut result = on.allocate(*x.raw.sizes(), x.raw.dtype())?;
        on.launch(Softmax {
            scale: scale(LOG),
            input: x.raw.input(),
            axis,
            output: result.output(),
        })?;
        let result = result.written();
        let saved = Saved {
            tensors: [Some(result.clone()), None, None],
            axes: AxisSet::NONE.with(axis),
            ..Saved::default()
        };
        Ok((result, saved))
    };
    call.apply(op, &[x], forward, backward::<LOG>)
}

fn backward<const LOG: bool>(
    on: &Executor,
    saved: Saved,
    upstream: RawTensor,
    _: Needed,
) -> Result<InputGradients> {
    let mut gradient = on.allocate(*upstream.sizes(), upstream.dtype())?;
    on.launch(SoftmaxBackward {
        scale: scale(LOG),
        result: saved.tensor(0).input(),
        upstream: upstream.input(),
        axis: saved.axis(),
        output: gradient.output(),
    })?;
    Ok([Some(gradient.written()), None, None])
}
