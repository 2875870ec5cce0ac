//! The fully connected layer.

use crate::Result;
use crate::prelude::*;

/// A [`LinearOf`] whose sizes are known at compile time.
pub type Linear<const IN: usize, const OUT: usize, E, D> = LinearOf<Const<IN>, Const<OUT>, E, D>;

/// `x × weightᵀ + bias`, along the last axis of `x`. Names, layout and initial values are PyTorch's.
///
/// ```
/// use tapeless::prelude::*;
///
/// dim!(Hidden);
///
/// let mut rng = Rng::new(0);
/// let fixed = Linear::<64, 10, f32, Cpu>::new(&mut rng, Cpu)?;
/// let from_config = LinearOf::<_, _, f32, _>::with_dims(Const::<64>, Hidden(32), &mut rng, Cpu)?;
/// assert_eq!((fixed.parameter_count(), from_config.parameter_count()), (650, 2080));
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Module)]
pub struct LinearOf<In: Dim, Out: Dim, E: Float, D: Device> {
    /// One row for each output.
    pub weight: Param<shape![Out, In], E, D>,
    /// Added to each result.
    pub bias: Option<Param<shape![Out], E, D>>,
}

impl<const IN: usize, const OUT: usize, E: Float, D: Device> Linear<IN, OUT, E, D> {
    /// A layer with random weights and biases, uniform within `±1 / sqrt(IN)`.
    #[track_caller]
    pub fn new(rng: &mut Rng, device: D) -> Result<Self> {
        Self::with_dims(Const, Const, rng, device)
    }
}

impl<In: Dim, Out: Dim, E: Float, D: Device> LinearOf<In, Out, E, D> {
    /// As [`new`](Self::new), with the sizes given as values.
    #[track_caller]
    pub fn with_dims(inputs: In, outputs: Out, rng: &mut Rng, device: D) -> Result<Self> {
        let limit = (inputs.size().max(1) as f64).sqrt().recip();
        let weight = Tensor::uniform((outputs, inputs), -limit..limit, rng, device)?;
        let bias = match inputs.size() {
            0 => Tensor::zeros((outputs,), device)?,
            _ => Tensor::uniform((outputs,), -limit..limit, rng, device)?,
        };
        Ok(Self {
            weight: Param::new(weight),
            bias: Some(Param::new(bias)),
        })
    }

    /// The same layer with no bias.
    #[must_use]
    pub fn without_bias(mut self) -> Self {
        self.bias = None;
        self
    }
}

#[differentiable]
impl<In: Dim, Out: Dim, E: Float, D: Device> LinearOf<In, Out, E, D> {
    /// Applies the layer to the last axis of `x`, whatever axes come before it.
    #[track_caller]
    pub fn forward<S: EndsIn<In>>(&self, x: &Tensor<S, E, D>) -> Tensor<With<S, Out>, E, D> {
        x.linear(&self.weight, self.bias.as_deref())
    }
}

#[differentiable]
impl<S: EndsIn<In>, In: Dim, Out: Dim, E: Float, D: Device> Layer<Tensor<S, E, D>>
    for LinearOf<In, Out, E, D>
{
    type Output = Tensor<With<S, Out>, E, D>;

    #[track_caller]
    fn forward(&self, x: &Tensor<S, E, D>) -> Self::Output {
        self.forward(x)
    }
}
