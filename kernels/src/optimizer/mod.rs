//! Optimizer updates, each in one pass over a parameter. The formulas are PyTorch's.
//!
//! A moment that falls below the smallest normal number is stored as zero.

mod cpu;
mod cuda;
mod squares;
#[cfg(test)]
mod tests;

use std::cell::Cell;

pub use squares::SumOfSquares;

use crate::cpu::isa::Isa;
use crate::cuda::{Failed, Gpu};
use crate::{Input, Kernel, Output};

/// The most running averages that a [`Rule`] keeps for a weight.
pub const MOST_MOMENTS: usize = 3;

/// How a gradient moves a weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Stochastic gradient descent.
    Sgd {
        /// The share of the velocity that carries over.
        momentum: f64,
        /// Whether the step looks ahead along the velocity.
        nesterov: bool,
    },
    /// Adam.
    Adam {
        /// The share of each moment that carries over.
        betas: (f64, f64),
        /// Added to the denominator.
        epsilon: f64,
        /// Whether weight decay shrinks the weights, and stays out of the gradient.
        decoupled: bool,
    },
    /// RMSprop.
    RmsProp {
        /// The share of the running means that carries over.
        alpha: f64,
        /// Added to the denominator.
        epsilon: f64,
        /// The share of the velocity that carries over.
        momentum: f64,
        /// Whether it divides by the deviation of the gradient, not by its root mean square.
        centered: bool,
    },
}

impl Rule {
    /// Descent with no momentum.
    pub const PLAIN: Self = Self::Sgd {
        momentum: 0.0,
        nesterov: false,
    };

    /// PyTorch's names for the running averages that it keeps, in the order that it takes them.
    pub fn moments(self) -> &'static [&'static str] {
        match self {
            Self::Sgd { momentum: 0.0, .. } => &[],
            Self::Sgd { .. } => &["momentum_buffer"],
            Self::Adam { .. } => &["exp_avg", "exp_avg_sq"],
            Self::RmsProp {
                momentum, centered, ..
            } => match (momentum != 0.0, centered) {
                (false, false) => &["square_avg"],
                (true, false) => &["square_avg", "momentum_buffer"],
                (false, true) => &["square_avg", "grad_avg"],
                (true, true) => &["square_avg", "momentum_buffer", "grad_avg"],
            },
        }
    }
}

/// A gradient, and the numbers that it is multiplied by as it is read.
#[derive(Clone, Copy, Debug)]
pub struct Gradient<'a> {
    /// Contiguous, in any float dtype.
    pub values: Input<'a>,
    /// A factor that the host knows.
    pub factor: f64,
    /// Another, as one `F64` on the device.
    pub device_factor: Option<Input<'a>>,
}

/// One step of an optimizer on one parameter, in place.
#[derive(Debug)]
pub struct Update<'a> {
    /// Any float dtype.
    pub weights: Output<'a>,
    /// For half types only: the weights as `F32`. The update applies here and is rounded from here.
    pub master: Option<Output<'a>>,
    /// First the [`Rule::moments`], in the compute dtype and zero at first. The rest are absent.
    pub moments: [Option<Output<'a>>; MOST_MOMENTS],
    /// What to descend along.
    pub gradient: Gradient<'a>,
    /// The formula.
    pub rule: Rule,
    /// The number of this step, from 1.
    pub step: u64,
    /// The step size.
    pub learning_rate: f64,
    /// This multiple of the weights is added to the gradient, unless the rule is decoupled.
    pub weight_decay: f64,
}

impl Update<'_> {
    /// The multiple of the weights that is added to the gradient.
    fn coupled_decay(&self) -> f64 {
        match self.rule {
            Rule::Adam {
                decoupled: true, ..
            } => 0.0,
            _ => self.weight_decay,
        }
    }

    /// What is the same for every element of a step of Adam.
    fn adam_coefficients(&self, (beta1, beta2): (f64, f64), epsilon: f64) -> [f64; 7] {
        assert!(self.step > 0, "steps count from 1");
        let [correction1, correction2] = bias_corrections([beta1, beta2], self.step);
        let shrink = 1.0 - self.learning_rate * (self.weight_decay - self.coupled_decay());
        let step_size = self.learning_rate / correction1;
        let unbias = correction2.sqrt().recip();
        let (gain1, gain2) = (1.0 - beta1, 1.0 - beta2);
        [shrink, step_size, unbias, gain1, gain2, beta2, epsilon]
    }
}

/// `1 - beta ^ step` for each. A model's parameters all ask the same, and for a small one the powers
/// take longer than the update, so the last answer is kept.
fn bias_corrections(betas: [f64; 2], step: u64) -> [f64; 2] {
    thread_local! {
        static LAST: Cell<([f64; 2], u64, [f64; 2])> = const { Cell::new(([0.0; 2], 0, [0.0; 2])) };
    }
    let (last_betas, last_step, mut corrections) = LAST.get();
    if (last_betas, last_step) != (betas, step) {
        corrections = betas.map(|beta| 1.0 - beta.powf(step as f64));
        LAST.set((betas, step, corrections));
    }
    corrections
}

impl Kernel for Update<'_> {
    fn run_on_cpu(self) {
        cpu::run(self, Isa::best());
    }

    fn run_on_cuda(self, gpu: &mut dyn Gpu) -> Result<(), Failed> {
        cuda::run(std::iter::once(self), gpu)
    }
}

/// The updates of many parameters, which a GPU takes in few launches.
pub struct Updates<'a, 'b>(pub &'b mut dyn Iterator<Item = Update<'a>>);

impl Kernel for Updates<'_, '_> {
    fn run_on_cpu(self) {
        self.0.for_each(Update::run_on_cpu);
    }

    fn run_on_cuda(self, gpu: &mut dyn Gpu) -> Result<(), Failed> {
        cuda::run(self.0, gpu)
    }
}
