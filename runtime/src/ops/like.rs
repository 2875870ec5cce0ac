//! New tensors with the shape, dtype and device of another.
//!
//! Unlike constructors these are ops, so a function that uses one need not return a `Result`.

use std::ops::Range;

use tapeless_kernels::random::Distribution;

use crate::autodiff::{Builtin, Call, Value};
use crate::raw::RawTensor;
use crate::rng::uniform_on;
use crate::shape::Shape;
use crate::{Device, Dtype, Element, Float, Number, Result, Rng, Tensor};

/// Constants with this tensor's shape, dtype and device. No gradient flows back through them.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// Zeros, in a tensor like this one.
    #[track_caller]
    pub fn zeros_like(&self) -> Self
    where
        E: Element,
    {
        Tensor::or_panic(self.__zeros_like(Call::plain()))
    }

    /// Ones, in a tensor like this one.
    #[track_caller]
    pub fn ones_like(&self) -> Self
    where
        E: Element,
    {
        Tensor::or_panic(self.__ones_like(Call::plain()))
    }

    /// What [`full`](Self::full) gives, in a tensor like this one.
    #[track_caller]
    pub fn full_like(&self, value: impl Number) -> Self
    where
        E: Element,
    {
        Tensor::or_panic(self.__1_full_like(Call::plain(), value))
    }

    /// What [`uniform`](Self::uniform) gives, in a tensor like this one.
    #[doc(alias = "rand_like")]
    #[track_caller]
    pub fn uniform_like(&self, range: Range<f64>, rng: &mut Rng) -> Self
    where
        E: Float,
    {
        Tensor::or_panic(self.__2_uniform_like(Call::plain(), range, rng))
    }

    /// What [`normal`](Self::normal) gives, in a tensor like this one.
    ///
    /// ```
    /// use tapeless::prelude::*;
    ///
    /// type Codes = Tensor<shape![Dyn, 4], f32, Cpu>;
    ///
    /// #[differentiable]
    /// fn sample(mean: &Codes, deviation: &Codes, rng: &mut Rng) -> Codes {
    ///     mean + deviation * mean.normal_like(rng)
    /// }
    /// ```
    #[doc(alias = "randn_like")]
    #[track_caller]
    pub fn normal_like(&self, rng: &mut Rng) -> Self
    where
        E: Float,
    {
        Tensor::or_panic(self.__1_normal_like(Call::plain(), rng))
    }

    #[doc(hidden)]
    pub fn __zeros_like(&self, call: Call<'_, Builtin>) -> Result<Value> {
        filled(call, "zeros_like", self.raw(), 0.0)
    }

    #[doc(hidden)]
    pub fn __ones_like(&self, call: Call<'_, Builtin>) -> Result<Value> {
        filled(call, "ones_like", self.raw(), 1.0)
    }

    #[doc(hidden)]
    pub fn __1_full_like(&self, call: Call<'_, Builtin>, value: impl Number) -> Result<Value> {
        filled(call, "full_like", self.raw(), value.to_f64())
    }

    #[doc(hidden)]
    pub fn __2_uniform_like(
        &self,
        call: Call<'_, Builtin>,
        range: Range<f64>,
        rng: &mut Rng,
    ) -> Result<Value> {
        let distribution = uniform_on(range, call.blame("uniform_like"))?;
        drawn(call, "uniform_like", self.raw(), distribution, rng)
    }

    #[doc(hidden)]
    pub fn __1_normal_like(&self, call: Call<'_, Builtin>, rng: &mut Rng) -> Result<Value> {
        let distribution = Distribution::StandardNormal;
        drawn(call, "normal_like", self.raw(), distribution, rng)
    }
}

fn filled(
    call: Call<'_, Builtin>,
    op: &'static str,
    like: &RawTensor,
    mut value: f64,
) -> Result<Value> {
    call.repeat(&mut value);
    let on = call.executor(op, like);
    on.filled(*like.sizes(), like.dtype(), value)
        .map(Value::constant)
}

fn drawn(
    call: Call<'_, Builtin>,
    op: &'static str,
    like: &RawTensor,
    mut distribution: Distribution,
    rng: &mut Rng,
) -> Result<Value> {
    call.repeat(&mut distribution);
    let on = call.executor(op, like);
    let draw = |rng: &mut Rng| rng.sample(&on, *like.sizes(), like.dtype(), distribution);
    call.drawing(rng, draw).map(Value::constant)
}
