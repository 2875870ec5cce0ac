//! The exponential moving average of a model.

use crate::__private::Averager;
use crate::{Module, Result};

/// A copy of a model whose parameters are an exponential moving average of the model's own.
///
/// Its buffers and settings are those that the model had at the last update. For half types, the
/// average is kept in `f32`. A parameter that has never changed shares the model's memory.
///
/// ```
/// use tapeless::prelude::*;
///
/// let mut model = Param::new(Tensor::new(0.0_f32, Cpu)?);
/// let mut ema = Ema::new(&model, 0.75);
/// model.set(Tensor::new(4.0, Cpu)?)?; // as a step would
/// ema.update(&model)?;
/// assert_eq!(ema.model().item()?, 1.0);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ema<M> {
    /// The share of the average that each update keeps. It may be changed between updates.
    pub decay: f64,
    pub(crate) average: M,
    pub(crate) averager: Averager,
}

impl<M: Module + Clone> Ema<M> {
    /// An average that starts at the values that `model` has now.
    pub fn new(model: &M, decay: f64) -> Self {
        Self {
            decay,
            average: for_evaluation(model),
            averager: Averager::default(),
        }
    }

    /// Moves the average towards `model`. Call it after each step of the optimizer.
    ///
    /// # Errors
    /// If the decay is outside `0.0..1.0`, the model's parameters have other sizes than the
    /// average's, or memory runs out. The average is unchanged then.
    #[track_caller]
    pub fn update(&mut self, model: &M) -> Result<()> {
        let latest = for_evaluation(model);
        self.averager.follow(&mut self.average, latest, self.decay)
    }

    /// The average, in evaluation mode.
    pub fn model(&self) -> &M {
        &self.average
    }
}

/// A clone copies no tensor memory.
fn for_evaluation<M: Module + Clone>(model: &M) -> M {
    let mut copy = model.clone();
    copy.eval();
    copy
}
