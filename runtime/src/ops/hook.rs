//! Hooks, which see or replace a gradient during the backward pass.

use crate::autodiff::{Adjoints, Builtin, Call, Frame, Slot, Value};
use crate::debug::anomaly;
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::Shape;
use crate::{Device, Dtype, ErrorKind, Float, Result, Tensor};

/// Hooks into the backward pass.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// This tensor again. The backward pass shows `hook` the gradient of what is returned.
    ///
    /// The gradient comes in the layout that it really has: see [`strides`](Self::strides). `hook`
    /// is not called if no gradient is needed or none arrives, as in a plain call.
    #[must_use = "the hook sees the gradient of the tensor that this returns"]
    #[track_caller]
    pub fn inspect_gradient(&self, hook: impl FnOnce(&Self) + 'static) -> Self
    where
        E: Float,
    {
        Tensor::or_panic(self.__1_inspect_gradient(Call::plain(), hook))
    }

    /// This tensor again. The backward pass replaces the gradient of what is returned with
    /// `hook(gradient)`, and fails if that has other sizes.
    ///
    /// `hook` is not called if no gradient is needed or none arrives, as in a plain call.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// type Scalar = Tensor<shape![], f32, Cpu>;
    ///
    /// #[differentiable(wrt(x))]
    /// fn reversed(x: &Scalar) -> Scalar {
    ///     x.map_gradient(|gradient| -gradient) * 3.0
    /// }
    ///
    /// let (value, slope) = reversed::value_and_grad(&Tensor::new(1.0, Cpu)?)?;
    /// assert_eq!((value.item()?, slope.item()?), (3.0, -3.0));
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[must_use = "the hook replaces the gradient of the tensor that this returns"]
    #[track_caller]
    pub fn map_gradient(&self, hook: impl FnOnce(Self) -> Self + 'static) -> Self
    where
        E: Float,
    {
        Tensor::or_panic(self.__1_map_gradient(Call::plain(), hook))
    }

    #[doc(hidden)]
    pub fn __1_inspect_gradient(
        &self,
        call: Call<'_, Builtin>,
        hook: impl FnOnce(&Self) + 'static,
    ) -> Result<Value> {
        let untyped = |gradient| {
            hook(&Self::from_raw(gradient));
            None
        };
        attach(call, "inspect_gradient", &self.value, Box::new(untyped))
    }

    #[doc(hidden)]
    pub fn __1_map_gradient(
        &self,
        call: Call<'_, Builtin>,
        hook: impl FnOnce(Self) -> Self + 'static,
    ) -> Result<Value> {
        let untyped = |gradient| Some(hook(Self::from_raw(gradient)).value.raw);
        attach(call, "map_gradient", &self.value, Box::new(untyped))
    }
}

/// Takes a gradient, and returns its replacement if it has one.
type Hook = Box<dyn FnOnce(RawTensor) -> Option<RawTensor>>;

fn attach(call: Call<'_, Builtin>, op: &'static str, x: &Value, hook: Hook) -> Result<Value> {
    let on = call.executor(op, &x.raw);
    let (Some(input), Some((run, site))) = (call.slot(x, &on)?, call.saving) else {
        return Ok(Value::constant(x.raw.clone()));
    };
    let result = run.new_slot();
    site.save_call(Box::new(SavedHook {
        on: Executor::new(on.device, on.blame.backward()),
        hook: Some(hook),
        input,
        result,
    }));
    Ok(run.value(x.raw.clone(), result))
}

struct SavedHook {
    on: Executor,
    /// Present until it is called.
    hook: Option<Hook>,
    input: Slot,
    result: Slot,
}

impl Frame for SavedHook {
    fn backward(&mut self, adjoints: &mut Adjoints) -> Result<()> {
        let (Some(hook), Some(mut gradient)) = (self.hook.take(), adjoints.take(self.result))
        else {
            return Ok(());
        };
        if let Some(replacement) = hook(gradient.clone()) {
            check_replacement(&self.on, &gradient, &replacement)?;
            gradient = replacement;
        }
        adjoints.add(self.input, gradient, self.on.blame)
    }
}

fn check_replacement(on: &Executor, gradient: &RawTensor, replacement: &RawTensor) -> Result<()> {
    on.admit(replacement)?;
    let (expected, found) = (gradient.sizes(), replacement.sizes());
    if expected != found {
        let message =
            format!("the hook was given a gradient of sizes {expected:?}, but returned {found:?}");
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    if anomaly::is_on() {
        let sources = [("the gradient that it was given", gradient)];
        anomaly::check(on.blame, ("the hook's result", replacement), &sources)?;
    }
    Ok(())
}
