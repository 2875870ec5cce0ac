//! The ReLU whose slope is trained.

use crate::Result;
use crate::prelude::*;

/// A [`PReluOf`] whose number of channels is known at compile time.
pub type PRelu<const C: usize, E, D> = PReluOf<Const<C>, E, D>;

/// A [`leaky_relu`](Tensor::leaky_relu) with a trained slope for each channel, as PyTorch's `PReLU(C)`.
///
/// For one slope that all channels share, pass a scalar [`Param`] to `leaky_relu`.
///
/// ```
/// use tapeless::prelude::*;
///
/// let x = Tensor::new([[-4.0_f32, 2.0]], Cpu)?;
/// assert_eq!(PRelu::<2, f32, Cpu>::new(Cpu)?.forward(&x).to_vec()?, [-1.0, 2.0]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Module)]
#[doc(alias = "PReLU")]
pub struct PReluOf<C: Dim, E: Float, D: Device> {
    /// What each channel's negative values are multiplied by. It starts at 0.25.
    pub weight: Param<shape![C], E, D>,
}

impl<const C: usize, E: Float, D: Device> PRelu<C, E, D> {
    /// A layer whose slopes are 0.25.
    #[track_caller]
    pub fn new(device: D) -> Result<Self> {
        Self::with_dims(Const, device)
    }
}

impl<C: Dim, E: Float, D: Device> PReluOf<C, E, D> {
    /// As [`new`](Self::new), with the channels given as a value.
    #[track_caller]
    pub fn with_dims(channels: C, device: D) -> Result<Self> {
        let weight = Param::new(Tensor::full((channels,), 0.25, device)?);
        Ok(Self { weight })
    }
}

#[differentiable]
impl<C: Dim, E: Float, D: Device> PReluOf<C, E, D> {
    /// Applies the layer to `[N, C, ..]`, whatever axes follow the channels.
    #[track_caller]
    pub fn forward<S: HasChannels<C>>(&self, x: &Tensor<S, E, D>) -> Tensor<S, E, D> {
        // Broadcasting lines axes up from the last, so those after the channels become one.
        let positions: usize = x.sizes()[2..].iter().product();
        let by_channel = x.reshape((Dyn(x.sizes()[0]), x.dim::<1>(), Dyn(positions)));
        let slopes = self.weight.unsqueeze::<1>();
        by_channel.leaky_relu(slopes).reshape(x.shape())
    }
}

#[differentiable]
impl<S: HasChannels<C>, C: Dim, E: Float, D: Device> Layer<Tensor<S, E, D>> for PReluOf<C, E, D> {
    type Output = Tensor<S, E, D>;

    #[track_caller]
    fn forward(&self, x: &Tensor<S, E, D>) -> Self::Output {
        self.forward(x)
    }
}
