//! Rotary position embeddings.

use tapeless_kernels::rotary::Rotate;

use crate::autodiff::{Builtin, Call, InputGradients, Kept, Needed, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::{HasHeads, Shape};
use crate::{Device, Dtype, ErrorKind, Float, Result, Tensor};

impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// Rotary embeddings of `[Batch, Heads, Time, Width]`, whose first step is at position `start`.
    ///
    /// The pair `(x[i], x[i + Width / 2])` turns by `position * base^(-2i / Width)`, as in Llama's
    /// `rotate_half`. The usual base is 10,000.
    #[track_caller]
    pub fn rotary(&self, start: usize, base: f64) -> Self
    where
        S: HasHeads,
        E: Float,
    {
        Tensor::or_panic(self.__2_rotary(Call::plain(), start, base))
    }

    #[doc(hidden)]
    pub fn __2_rotary(&self, call: Call<'_, Builtin>, start: usize, base: f64) -> Result<Value> {
        rotary(call, &self.value, (start, base))
    }
}

/// The first position, and the base.
type Angles = (usize, f64);

fn rotary(call: Call<'_, Builtin>, x: &Value, options: Angles) -> Result<Value> {
    let forward = |on: &Executor, _| {
        let (sizes, (_, base)) = (x.raw.sizes(), options);
        if !sizes[3].is_multiple_of(2) {
            let message =
                format!("the last axis of sizes {sizes:?} is odd, so it has no two halves");
            return Err(on.error(ErrorKind::SizeMismatch, message));
        }
        if base <= 0.0 || !base.is_finite() {
            let message = format!("the base must be positive and finite, but is {base}");
            return Err(on.error(ErrorKind::InvalidArgument, message));
        }
        let tensors = [];
        Ok((
            turned(on, &x.raw, options, false)?,
            Kept { tensors, options },
        ))
    };
    call.apply_keeping("rotary", [Some(x), None, None], forward, backward)
}

fn turned(
    on: &Executor,
    x: &RawTensor,
    (start, base): Angles,
    reversed: bool,
) -> Result<RawTensor> {
    let mut result = on.allocate(*x.sizes(), x.dtype())?;
    if x.sizes().count() > 0 {
        on.launch(Rotate {
            input: x.input(),
            start,
            base,
            reversed,
            output: result.output(),
        })?;
    }
    Ok(result.written())
}

fn backward(
    on: &Executor,
    kept: Kept<Angles, 0>,
    upstream: RawTensor,
    _: Needed,
) -> Result<InputGradients> {
    Ok([Some(turned(on, &upstream, kept.options, true)?), None, None])
}
