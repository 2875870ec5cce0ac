//! Conversions between dtypes, and copies of a handle.

use crate::autodiff::{Builtin, Call, InputGradients, Needed, Pullback, Saved, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::Shape;
use crate::{Device, Dtype, Element, Result, Tensor};
use tapeless_kernels::DType;

/// Conversion between dtypes.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// The same values in another dtype. A gradient flows from float to float.
    ///
    /// Floats round to nearest, conversions to integers follow Rust's `as`, and anything but zero
    /// is `true`.
    #[track_caller]
    pub fn cast<Target: Element>(&self) -> Tensor<S, Target, D> {
        crate::expansion::or_panic(self.__cast(Call::plain()))
    }

    #[doc(hidden)]
    pub fn __cast<Target: Element>(&self, call: Call<'_, Builtin>) -> Result<Tensor<S, Target, D>> {
        cast(call, &self.value, Target::DTYPE, backward::<E>).map(Tensor::from_value)
    }

    #[doc(hidden)]
    pub fn __clone(&self, call: Call<'_, Builtin>) -> Result<Value> {
        Ok(call.alias(&self.value))
    }
}

fn cast(call: Call<'_, Builtin>, x: &Value, dtype: DType, pullback: Pullback) -> Result<Value> {
    if dtype == x.raw.dtype() {
        return Ok(call.alias(x));
    }
    if !dtype.is_float() {
        return call
            .executor("cast", &x.raw)
            .converted(&x.raw, dtype)
            .map(Value::constant);
    }
    let forward = |on: &Executor, _| Ok((on.converted(&x.raw, dtype)?, Saved::default()));
    call.apply("cast", &[x], forward, pullback)
}

fn backward<Source: Dtype>(
    on: &Executor,
    _: Saved,
    upstream: RawTensor,
    _: Needed,
) -> Result<InputGradients> {
    Ok([Some(on.converted(&upstream, Source::DTYPE)?), None, None])
}
