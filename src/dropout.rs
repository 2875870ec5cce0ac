//! The dropout layer.

use crate::__private::SharedRng;
use crate::Result;
use crate::prelude::*;

/// While training, zeroes each element with probability `p` and scales the rest by `1 / (1 - p)`.
/// After [`eval`](Module::eval) it does nothing.
///
/// It draws on a stream of its own, so `forward` needs no generator. A clone draws the same masks.
///
/// ```
/// use tapeless::prelude::*;
///
/// let mut dropout = Dropout::new(0.5, &mut Rng::new(0))?;
/// let x = Tensor::<_, f32, _>::ones((Const::<8>,), Cpu)?;
/// assert!(dropout.forward(&x).to_vec()?.iter().all(|y| [0.0, 2.0].contains(y)));
/// dropout.eval();
/// assert_eq!(dropout.forward(&x).to_vec()?, [1.0; 8]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Module)]
pub struct Dropout {
    /// The chance that an element is zeroed.
    pub p: f64,
    /// Whether it is active.
    pub mode: Mode,
    stream: SharedRng,
}

impl Dropout {
    /// A layer whose stream is split from `rng`. `p` is between 0 and 1.
    #[track_caller]
    pub fn new(p: f64, rng: &mut Rng) -> Result<Self> {
        crate::__private::check_dropout("Dropout::new", p)?;
        let (mode, stream) = (Mode::Train, SharedRng::new(rng.split()));
        Ok(Self { p, mode, stream })
    }

    /// Its stream as it is now, to save.
    pub fn rng(&self) -> Rng {
        self.stream.lock().clone()
    }

    /// Carries on from a stream that was saved.
    pub fn set_rng(&mut self, rng: Rng) {
        *self.stream.lock() = rng;
    }
}

#[differentiable]
impl Dropout {
    /// Applies the layer to a tensor of any shape.
    #[track_caller]
    pub fn forward<S: Shape, E: Float, D: Device>(&self, x: &Tensor<S, E, D>) -> Tensor<S, E, D> {
        if self.mode == Mode::Eval {
            return x;
        }
        // Each call splits off a stream, so that threads need not hold the lock while they draw.
        let mut rng = no_grad!(self.stream.lock().split());
        x.dropout(self.p, &mut rng)
    }
}

#[differentiable]
impl<S: Shape, E: Float, D: Device> Layer<Tensor<S, E, D>> for Dropout {
    type Output = Tensor<S, E, D>;

    #[track_caller]
    fn forward(&self, x: &Tensor<S, E, D>) -> Self::Output {
        self.forward(x)
    }
}
