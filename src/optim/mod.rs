//! Optimizers, and what goes around them: schedules, loss scaling and weight averaging.

mod adam;
mod ema;
mod loss_scale;
mod optimizer;
mod rms_prop;
mod schedule;
mod sgd;

pub use adam::{Adam, AdamRule, AdamW};
pub use ema::Ema;
pub use loss_scale::LossScale;
pub use optimizer::{Optimizer, Rule};
pub use rms_prop::{RmsProp, RmsPropRule};
pub use schedule::Schedule;
pub use sgd::{Sgd, SgdRule};
pub use tapeless_runtime::{Accumulator, GradientNorm, ParamGroup};
