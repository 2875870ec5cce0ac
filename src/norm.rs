//! Batch, layer, group and RMS norm. Names and initial values are PyTorch's.

use crate::Result;
use crate::prelude::*;

/// PyTorch's default, for all but RMS norm.
const EPS: f64 = 1e-5;

/// A weight or a bias, which a layer may lack.
type PerChannel<C, E, D> = Option<Param<shape![C], E, D>>;

#[track_caller]
fn filled<C: Dim, E: Float, D: Device>(
    channels: C,
    value: f64,
    device: D,
) -> Result<PerChannel<C, E, D>> {
    Ok(Some(Param::new(Tensor::full((channels,), value, device)?)))
}

/// A [`LayerNormOf`] whose number of channels is known at compile time.
pub type LayerNorm<const C: usize, E, D> = LayerNormOf<Const<C>, E, D>;

/// Gives the last axis mean 0 and variance 1. See [`Tensor::layer_norm`].
///
/// ```
/// use tapeless::prelude::*;
///
/// let norm = LayerNorm::<2, f32, Cpu>::new(Cpu)?.eps(0.0);
/// let x = Tensor::new([[1.0, 3.0], [40.0, 20.0]], Cpu)?;
/// assert_eq!(norm.forward(&x).to_vec()?, [-1.0, 1.0, 1.0, -1.0]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Module)]
#[non_exhaustive]
pub struct LayerNormOf<C: Dim, E: Float, D: Device> {
    /// What each channel is multiplied by. It starts at 1.
    pub weight: Option<Param<shape![C], E, D>>,
    /// What is then added to it. It starts at 0.
    pub bias: Option<Param<shape![C], E, D>>,
    /// What is added to each variance. It starts at `1e-5`.
    pub eps: f64,
}

impl<const C: usize, E: Float, D: Device> LayerNorm<C, E, D> {
    /// A layer whose weights are 1 and whose biases are 0.
    #[track_caller]
    pub fn new(device: D) -> Result<Self> {
        Self::with_dims(Const, device)
    }
}

impl<C: Dim, E: Float, D: Device> LayerNormOf<C, E, D> {
    /// As [`new`](Self::new), with the channels given as a value.
    #[track_caller]
    pub fn with_dims(channels: C, device: D) -> Result<Self> {
        Ok(Self {
            weight: filled(channels, 1.0, device)?,
            bias: filled(channels, 0.0, device)?,
            eps: EPS,
        })
    }
}

#[differentiable]
impl<C: Dim, E: Float, D: Device> LayerNormOf<C, E, D> {
    /// Applies the layer to the last axis of `x`, whatever axes come before it.
    #[track_caller]
    pub fn forward<S: EndsIn<C>>(&self, x: &Tensor<S, E, D>) -> Tensor<S, E, D> {
        x.layer_norm(self.weight.as_deref(), self.bias.as_deref(), self.eps)
    }
}

/// A [`RmsNormOf`] whose number of channels is known at compile time.
pub type RmsNorm<const C: usize, E, D> = RmsNormOf<Const<C>, E, D>;

/// Gives the last axis a mean square of 1. See [`Tensor::rms_norm`].
///
/// ```
/// use tapeless::prelude::*;
///
/// let norm = RmsNormOf::<_, f32, _>::with_dims(Dyn(2), Cpu)?.eps(0.0);
/// let x = Tensor::from_slice(&[4.0, -4.0], (Dyn(2),), Cpu)?;
/// assert_eq!(norm.forward(&x).to_vec()?, [1.0, -1.0]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Module)]
#[non_exhaustive]
pub struct RmsNormOf<C: Dim, E: Float, D: Device> {
    /// What each channel is multiplied by. It starts at 1.
    pub weight: Option<Param<shape![C], E, D>>,
    /// What is added to each mean square. It starts at the epsilon of the type that `E` computes in.
    pub eps: f64,
}

impl<const C: usize, E: Float, D: Device> RmsNorm<C, E, D> {
    /// A layer whose weights are 1.
    #[track_caller]
    pub fn new(device: D) -> Result<Self> {
        Self::with_dims(Const, device)
    }
}

impl<C: Dim, E: Float, D: Device> RmsNormOf<C, E, D> {
    /// As [`new`](Self::new), with the channels given as a value.
    #[track_caller]
    pub fn with_dims(channels: C, device: D) -> Result<Self> {
        Ok(Self {
            weight: filled(channels, 1.0, device)?,
            eps: if size_of::<E>() == 8 {
                f64::EPSILON
            } else {
                f32::EPSILON.into()
            },
        })
    }
}

#[differentiable]
impl<C: Dim, E: Float, D: Device> RmsNormOf<C, E, D> {
    /// Applies the layer to the last axis of `x`, whatever axes come before it.
    #[track_caller]
    pub fn forward<S: EndsIn<C>>(&self, x: &Tensor<S, E, D>) -> Tensor<S, E, D> {
        x.rms_norm(self.weight.as_deref(), self.eps)
    }
}

/// A [`GroupNormOf`] whose number of channels is known at compile time.
pub type GroupNorm<const C: usize, E, D> = GroupNormOf<Const<C>, E, D>;

/// Gives each group of channels in each sample mean 0 and variance 1. See [`Tensor::group_norm`].
///
/// ```
/// use tapeless::prelude::*;
///
/// let norm = GroupNorm::<4, f32, Cpu>::new(2, Cpu)?.eps(0.0); // two groups of two channels
/// let x = Tensor::new([[1.0, 3.0, 8.0, 4.0]], Cpu)?;
/// assert_eq!(norm.forward(&x).to_vec()?, [-1.0, 1.0, 1.0, -1.0]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Module)]
#[non_exhaustive]
pub struct GroupNormOf<C: Dim, E: Float, D: Device> {
    /// What each channel is multiplied by. It starts at 1.
    pub weight: Option<Param<shape![C], E, D>>,
    /// What is then added to it. It starts at 0.
    pub bias: Option<Param<shape![C], E, D>>,
    /// What is added to each variance. It starts at `1e-5`.
    pub eps: f64,
    /// How many groups the channels fall into.
    pub num_groups: usize,
}

impl<const C: usize, E: Float, D: Device> GroupNorm<C, E, D> {
    /// A layer whose weights are 1 and whose biases are 0. Fails unless `num_groups` divides `C`.
    #[track_caller]
    pub fn new(num_groups: usize, device: D) -> Result<Self> {
        Self::with_dims(Const, num_groups, device)
    }
}

impl<C: Dim, E: Float, D: Device> GroupNormOf<C, E, D> {
    /// As [`new`](Self::new), with the channels given as a value.
    #[track_caller]
    pub fn with_dims(channels: C, num_groups: usize, device: D) -> Result<Self> {
        crate::__private::check_groups("GroupNorm::new", num_groups, channels.size())?;
        Ok(Self {
            weight: filled(channels, 1.0, device)?,
            bias: filled(channels, 0.0, device)?,
            eps: EPS,
            num_groups,
        })
    }
}

#[differentiable]
impl<C: Dim, E: Float, D: Device> GroupNormOf<C, E, D> {
    /// Applies the layer to `[N, C, ..]`, whatever axes follow the channels.
    #[track_caller]
    pub fn forward<S: HasChannels<C>>(&self, x: &Tensor<S, E, D>) -> Tensor<S, E, D> {
        x.group_norm(
            self.num_groups,
            self.weight.as_deref(),
            self.bias.as_deref(),
            self.eps,
        )
    }
}

/// A [`BatchNormOf`] whose number of channels is known at compile time.
pub type BatchNorm<const C: usize, E, D> = BatchNormOf<Const<C>, E, D>;

/// Gives each channel mean 0 and variance 1 across the batch. See [`Tensor::batch_norm`].
///
/// While training it uses the batch's statistics, and updates the running ones. After
/// [`eval`](Module::eval) it uses those, and writes nothing.
///
/// ```
/// use tapeless::prelude::*;
///
/// let mut norm = BatchNorm::<1, f32, Cpu>::new(Cpu)?.eps(0.0).momentum(1.0);
/// assert_eq!(norm.forward(&Tensor::new([[1.0], [3.0]], Cpu)?).to_vec()?, [-1.0, 1.0]);
/// assert_eq!(norm.running_mean.get().to_vec()?, [2.0]);
/// norm.eval();
/// assert_eq!(norm.forward(&Tensor::new([[2.0]], Cpu)?).to_vec()?, [0.0]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Module)]
#[non_exhaustive]
pub struct BatchNormOf<C: Dim, E: Float, D: Device> {
    /// What each channel is multiplied by. It starts at 1.
    pub weight: Option<Param<shape![C], E, D>>,
    /// What is then added to it. It starts at 0.
    pub bias: Option<Param<shape![C], E, D>>,
    /// A moving average of each channel's mean. It starts at 0.
    pub running_mean: Buffer<shape![C], E, D>,
    /// A moving average of each channel's unbiased variance. It starts at 1.
    pub running_var: Buffer<shape![C], E, D>,
    /// What is added to each variance. It starts at `1e-5`.
    pub eps: f64,
    /// The share of each batch in the moving averages. It starts at 0.1.
    pub momentum: f64,
    /// Which statistics it uses.
    pub mode: Mode,
}

impl<const C: usize, E: Float, D: Device> BatchNorm<C, E, D> {
    /// A layer whose weights are 1 and whose biases are 0.
    #[track_caller]
    pub fn new(device: D) -> Result<Self> {
        Self::with_dims(Const, device)
    }
}

impl<C: Dim, E: Float, D: Device> BatchNormOf<C, E, D> {
    /// As [`new`](Self::new), with the channels given as a value.
    #[track_caller]
    pub fn with_dims(channels: C, device: D) -> Result<Self> {
        Ok(Self {
            weight: filled(channels, 1.0, device)?,
            bias: filled(channels, 0.0, device)?,
            running_mean: Buffer::new(Tensor::zeros((channels,), device)?),
            running_var: Buffer::new(Tensor::ones((channels,), device)?),
            eps: EPS,
            momentum: 0.1,
            mode: Mode::Train,
        })
    }

    /// Sets [`momentum`](#structfield.momentum).
    #[must_use]
    pub fn momentum(mut self, momentum: f64) -> Self {
        self.momentum = momentum;
        self
    }
}

#[differentiable]
impl<C: Dim, E: Float, D: Device> BatchNormOf<C, E, D> {
    /// Applies the layer to `[N, C, ..]`, whatever axes follow the channels.
    #[track_caller]
    pub fn forward<S: HasChannels<C>>(&self, x: &Tensor<S, E, D>) -> Tensor<S, E, D> {
        let momentum = (self.mode == Mode::Train).then_some(self.momentum);
        let running = [&self.running_mean, &self.running_var];
        x.batch_norm(
            running,
            self.weight.as_deref(),
            self.bias.as_deref(),
            momentum,
            self.eps,
        )
    }
}

/// What the four have in common.
macro_rules! layers {
    ($($norm:ident: $accepts:ident),*) => {$(
        impl<C: Dim, E: Float, D: Device> $norm<C, E, D> {
            /// Sets [`eps`](#structfield.eps).
            #[must_use]
            pub fn eps(mut self, eps: f64) -> Self {
                self.eps = eps;
                self
            }
        }

        #[differentiable]
        impl<S: $accepts<C>, C: Dim, E: Float, D: Device> Layer<Tensor<S, E, D>> for $norm<C, E, D> {
            type Output = Tensor<S, E, D>;

            #[track_caller]
            fn forward(&self, x: &Tensor<S, E, D>) -> Self::Output {
                self.forward(x)
            }
        }
    )*};
}

layers!(LayerNormOf: EndsIn, RmsNormOf: EndsIn, GroupNormOf: HasChannels, BatchNormOf: HasChannels);
