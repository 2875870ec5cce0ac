//! Initial values for parameters.

mod orthogonal;

use std::f64::consts::{FRAC_2_SQRT_PI, SQRT_2};

use tapeless_kernels::elementwise::IntoReal;
use tapeless_kernels::random::Distribution;
use tapeless_kernels::{DType, Sizes};

use crate::error::Blame;
use crate::executor::Executor;
use crate::module::{ParamMut, Path};
use crate::ops::formula::{Evaluate, formula};
use crate::raw::RawTensor;
use crate::shape::Shape;
use crate::{Device, ErrorKind, Float, Module, Result, Rng, Tensor};

/// A way to choose initial weights, as in `torch.nn.init`.
///
/// A `gain` is 1 for a linear layer, `√2` before a ReLU, and `5/3` before `tanh`. The schemes with
/// one need at least two axes: the outputs, the inputs, and then any axes of a window.
///
/// ```
/// use tapeless::prelude::*;
///
/// let rng = &mut Rng::new(0);
/// let mut layer = Linear::<3, 2, f32, Cpu>::new(rng, Cpu)?;
/// Init::KaimingNormal { gain: 2f64.sqrt(), fan: Fan::In }.apply(&mut layer.weight, rng)?;
/// Init::Constant(0.0).apply_matching(&mut layer, rng, |name, _| name.ends_with("bias"))?;
/// assert_eq!(layer.bias.unwrap().to_vec()?, [0.0, 0.0]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)] // of the fields, which their variants describe
pub enum Init {
    /// The same value everywhere.
    Constant(f64),
    /// Uniform from `low` to `high`.
    Uniform { low: f64, high: f64 },
    /// Normal around zero.
    Normal { std: f64 },
    /// Normal around zero, with no value beyond twice `std`.
    TruncatedNormal { std: f64 },
    /// Uniform, with a variance of `gain² * 2 / (fan_in + fan_out)`.
    XavierUniform { gain: f64 },
    /// Normal, with a variance of `gain² * 2 / (fan_in + fan_out)`.
    XavierNormal { gain: f64 },
    /// Uniform, with a variance of `gain² / fan`.
    KaimingUniform { gain: f64, fan: Fan },
    /// Normal, with a variance of `gain² / fan`.
    KaimingNormal { gain: f64, fan: Fan },
    /// `gain` times a matrix whose rows, or else whose columns, are orthonormal. The axes after the
    /// first count as one. It is computed on the host.
    Orthogonal { gain: f64 },
}

/// Which pass Kaiming's schemes keep the variance of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fan {
    /// The forward pass: divide by the number of inputs to each output.
    In,
    /// The backward pass: divide by the number of outputs of each input.
    Out,
}

impl Init {
    /// A tensor of such values.
    ///
    /// # Errors
    /// If a setting is out of range, `shape` has too few axes, or memory runs out.
    #[track_caller]
    pub fn tensor<S: Shape, E: Float, D: Device>(
        self,
        shape: S,
        rng: &mut Rng,
        device: D,
    ) -> Result<Tensor<S, E, D>> {
        let on = Executor::new(device.raw(), Blame::caller("Init::tensor"));
        self.check(shape.to_sizes(), "the tensor", on.blame)?;
        let values = self.draw(&on, shape.to_sizes(), E::DTYPE, rng)?;
        Ok(Tensor::from_raw(values))
    }

    /// Gives new values to every parameter of `part`, which is a model, a layer or one parameter.
    ///
    /// # Errors
    /// As for [`tensor`](Self::tensor), or if there is no parameter. Nothing has changed then.
    #[track_caller]
    pub fn apply(self, part: &mut (impl Module + ?Sized), rng: &mut Rng) -> Result<()> {
        self.apply_matching(part, rng, |_, _| true)
    }

    /// As [`apply`](Self::apply), for the parameters whose name and sizes pass `test`.
    #[track_caller]
    pub fn apply_matching(
        self,
        part: &mut (impl Module + ?Sized),
        rng: &mut Rng,
        mut test: impl FnMut(&str, &[usize]) -> bool,
    ) -> Result<()> {
        let mut names = Vec::new();
        part.visit(Path::Root, &mut |path, parameter| {
            let name = path.to_string();
            names.push(test(&name, parameter.raw.sizes()).then_some(name));
        });
        let (mut names, mut chosen) = (names.into_iter(), Vec::new());
        part.visit_mut(&mut |parameter| {
            chosen.extend(names.next().flatten().map(|name| (name, parameter)));
        });
        self.replace(chosen, rng, Blame::caller("Init::apply"))
    }

    fn replace(
        self,
        chosen: Vec<(String, ParamMut<'_>)>,
        rng: &mut Rng,
        blame: Blame,
    ) -> Result<()> {
        if chosen.is_empty() {
            return Err(blame.error(ErrorKind::InvalidArgument, "no parameter was chosen"));
        }
        let (mut stream, mut drawn) = (rng.clone(), Vec::new());
        for (name, ParamMut { raw, .. }) in &chosen {
            match name.is_empty() {
                true => self.check(*raw.sizes(), "the parameter", blame)?,
                false => self.check(*raw.sizes(), &format!("`{name}`"), blame)?,
            }
            let on = Executor::new(raw.device(), blame);
            drawn.push(self.draw(&on, *raw.sizes(), raw.dtype(), &mut stream)?);
        }
        for ((_, parameter), values) in chosen.into_iter().zip(drawn) {
            *parameter.raw = values;
            parameter.state.revision += 1;
        }
        *rng = stream;
        Ok(())
    }

    fn check(self, sizes: Sizes, subject: &str, blame: Blame) -> Result<()> {
        let (spread, axes) = match self {
            Self::Constant(_) => return Ok(()),
            Self::Uniform { low, high } => (high - low, 0),
            Self::Normal { std } | Self::TruncatedNormal { std } => (std, 0),
            Self::XavierUniform { gain }
            | Self::XavierNormal { gain }
            | Self::KaimingUniform { gain, .. }
            | Self::KaimingNormal { gain, .. }
            | Self::Orthogonal { gain } => (gain, 2),
        };
        let message = if !(0.0..f64::INFINITY).contains(&spread) {
            format!("the spread of {self:?} must be finite and not negative")
        } else if sizes.len() < axes {
            format!("{self:?} needs two axes or more, but {subject} has sizes {sizes:?}")
        } else {
            return Ok(());
        };
        Err(blame.error(ErrorKind::InvalidArgument, message))
    }

    fn draw(self, on: &Executor, sizes: Sizes, dtype: DType, rng: &mut Rng) -> Result<RawTensor> {
        const UNIT: Distribution = Distribution::Uniform {
            low: -1.0,
            high: 1.0,
        };
        const NORMAL: Distribution = Distribution::StandardNormal;

        let count = on.count(sizes)?;
        if count == 0 {
            return on.filled(sizes, dtype, 0.0);
        }
        let fan = |fan| match fan {
            Fan::In => (count / sizes[0]) as f64,
            Fan::Out => (count / sizes[1]) as f64,
        };
        let kaiming = |gain: f64, side| gain / fan(side).sqrt();
        let xavier = |gain: f64| gain * (2.0 / (fan(Fan::In) + fan(Fan::Out))).sqrt();
        let uniform_limit = 3f64.sqrt();
        let (distribution, scale, shift) = match self {
            Self::Constant(value) => return on.filled(sizes, dtype, value),
            Self::Orthogonal { gain } => return orthogonal::draw(on, sizes, dtype, gain, rng),
            Self::Uniform { low, high } => (UNIT, (high - low) / 2.0, low / 2.0 + high / 2.0),
            Self::Normal { std } => (NORMAL, std, 0.0),
            Self::TruncatedNormal { std } => (UNIT, std, 0.0),
            Self::XavierUniform { gain } => (UNIT, uniform_limit * xavier(gain), 0.0),
            Self::XavierNormal { gain } => (NORMAL, xavier(gain), 0.0),
            Self::KaimingUniform { gain, fan } => (UNIT, uniform_limit * kaiming(gain, fan), 0.0),
            Self::KaimingNormal { gain, fan } => (NORMAL, kaiming(gain, fan), 0.0),
        };
        let noise = rng.sample(on, sizes, dtype.compute(), distribution)?;
        let evaluate = match self {
            Self::TruncatedNormal { .. } => Truncated::evaluate,
            _ => Scaled::evaluate,
        };
        let [result] = evaluate(on, [Some(&noise)], [scale, shift], [dtype])?;
        Ok(result)
    }
}

formula!(Scaled(noise; scale, shift) -> 1 { [noise * scale + shift] });
formula!(
    /// As [`Scaled`], after turning uniform noise into truncated normal.
    Truncated(noise; scale, shift) -> 1 {
        /// The chance that a normal value is within two deviations.
        const INSIDE: f64 = 0.954_499_736_103_641_6;

        // Newton's method inverts `erf`. From zero it never overshoots, and ends within 1e-8.
        let (target, mut root) = (noise * INSIDE, IntoReal::into_real(0.0, noise));
        for _ in 0..6 {
            root = root + (target - root.erf()) * (root * root).exp() / FRAC_2_SQRT_PI;
        }
        [root * SQRT_2 * scale + shift]
    }
);
