//! Each op as data, so that one function for each dtype and device runs them all.

use tapeless::prelude::*;
use tapeless::{PartialLabels, Result};

use crate::support::{Precision, Vector, values};
use crate::trials::{Layout, repeat_along};

pub type Block<E, D> = Tensor<shape![Dyn, Dyn, Dyn, Dyn], E, D>;
pub type Sizes = [usize; 4];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    LayerNorm,
    RmsNorm,
    GroupNorm(usize),
    /// With this momentum.
    BatchNorm(Option<f64>),
    /// Whether it is causal, and how it is masked.
    Attention(bool, Mask),
    Rotary,
    Mse,
    L1,
    Huber,
    Bce,
    /// Of logits or not, with any of [`IGNORED`], [`WEIGHTED`] and [`SMOOTHED`].
    Labels(bool, u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mask {
    None,
    /// `[Time, Seen]`.
    Matrix,
    /// `[Batch, One, One, Seen]`.
    Padding,
}

pub const IGNORED: u8 = 1;
pub const WEIGHTED: u8 = 2;
pub const SMOOTHED: u8 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub op: Op,
    /// Those of the first operand.
    pub sizes: Sizes,
    /// Attention's `Seen` and `Out`.
    pub seen: [usize; 2],
    /// Whether a loss gives its terms, and whether a norm lacks its weight and bias.
    pub plain: bool,
    /// An input, and an axis along which it repeats its elements.
    pub repeats: Option<[usize; 2]>,
    /// An input or [`CONSTANTS`], and an axis along which it is too long.
    pub misfit: Option<[usize; 2]>,
}

/// The position of the upstream gradient among the inputs.
pub const UPSTREAM: usize = 3;
/// Stands for the masks, labels, class weights and running statistics.
pub const CONSTANTS: usize = 4;

impl Op {
    pub const fn on(self, sizes: Sizes) -> Case {
        Case {
            op: self,
            sizes,
            seen: [sizes[2], sizes[3]],
            plain: false,
            repeats: None,
            misfit: None,
        }
    }
}

impl Case {
    pub const fn plain(self) -> Self {
        Self {
            plain: true,
            ..self
        }
    }

    pub const fn seeing(self, seen: usize, out: usize) -> Self {
        Self {
            seen: [seen, out],
            ..self
        }
    }

    /// The sizes of each operand that has a gradient.
    pub fn operands(&self) -> Vec<Sizes> {
        let ([batch, heads, _, width], [seen, out]) = (self.sizes, self.seen);
        let others = match self.op {
            Op::LayerNorm | Op::BatchNorm(_) if self.plain => vec![],
            Op::LayerNorm => vec![[1, 1, 1, width]; 2],
            Op::RmsNorm => vec![[1, 1, 1, width]],
            Op::GroupNorm(_) | Op::BatchNorm(_) => vec![[1, heads, 1, 1]; 2],
            Op::Attention(..) => vec![[batch, heads, seen, width], [batch, heads, seen, out]],
            Op::Mse | Op::L1 | Op::Huber | Op::Bce => vec![self.sizes],
            Op::Rotary | Op::Labels(..) => vec![],
        };
        [vec![self.sizes], others].concat()
    }

    fn result(&self) -> Sizes {
        let [a, b, c, _] = self.sizes;
        match self.op {
            Op::Attention(..) => [a, b, c, self.seen[1]],
            Op::Mse | Op::L1 | Op::Huber | Op::Bce | Op::Labels(..) if !self.plain => [1; 4],
            Op::Labels(..) => [a, b, c, 1],
            _ => self.sizes,
        }
    }

    /// Each row's label, and whether it would be ignored.
    pub fn labels(&self) -> impl Iterator<Item = (usize, bool)> {
        let [a, b, c, classes] = self.sizes;
        (0..a * b * c).map(move |row| (row * 3 % classes, row % 3 == 1))
    }
}

/// As in scripts/fixtures/layers.py.
pub fn pattern(seed: usize, at: usize) -> f64 {
    ((at * 37 + at * at % 11 + seed * 17) % 65) as f64 / 16.0 - 2.0
}

pub fn axes(sizes: Sizes) -> (Dyn, Dyn, Dyn, Dyn) {
    sizes.map(Dyn).into()
}

pub fn patterned<S: Shape, E: Precision, D: Device>(
    seed: usize,
    shape: S,
    device: D,
) -> Result<Tensor<S, E, D>> {
    let count = Tensor::<S, bool, Cpu>::zeros(shape, Cpu)?.element_count();
    let elements: Vec<_> = (0..count).map(|at| E::nearest(pattern(seed, at))).collect();
    Tensor::from_slice(&elements, shape, device)
}

/// What a case needs beside its operands.
pub struct Constants<E: Float, D: Device> {
    running: [Buffer<shape![Dyn], E, D>; 2],
    class_weights: Option<Vector<E, D>>,
    labels: Tensor<shape![Dyn, Dyn, Dyn], Index<Dyn>, D>,
    partial: PartialLabels<shape![Dyn, Dyn, Dyn], Dyn, D>,
    matrix: Tensor<shape![Dyn, Dyn], bool, D>,
    padding: Tensor<shape![Dyn, One, One, Dyn], bool, D>,
}

impl<E: Precision, D: Device> Constants<E, D> {
    fn new(case: &Case, layout: Layout, device: D) -> Result<Self> {
        let (mut case, layout) = (*case, layout.of(CONSTANTS));
        if let Some([CONSTANTS, axis]) = case.misfit {
            case.sizes[axis] += 1;
            case.seen[0] += usize::from(axis == 3);
        }
        let (batch, channels, time, classes) = axes(case.sizes);
        let has_labels = matches!(case.op, Op::Labels(..));
        let is_weighted = matches!(case.op, Op::Labels(_, options) if options & WEIGHTED > 0);
        let rows = (if has_labels { batch } else { Dyn(0) }, channels, time);
        let count = if has_labels { usize::MAX } else { 0 };
        let (labels, ignored): (Vec<_>, Vec<_>) = case.labels().take(count).unzip();
        let labels = layout.indices(&labels, rows, classes.0, device)?;
        let seen = match case.op {
            Op::Attention(_, Mask::Matrix | Mask::Padding) => Dyn(case.seen[0]),
            _ => Dyn(0),
        };
        let vector = |seed, size: Dyn, map: fn(f64) -> f64| {
            let elements: Vec<_> = (0..size.0).map(|at| map(pattern(seed, at))).collect();
            layout.floats(&elements, (size,), device)
        };
        let visible =
            |rows: Dyn| Vec::from_iter((0..rows.0 * seen.0).map(|at| pattern(4, at) > -0.5));
        Ok(Self {
            running: [vector(4, channels, |x| x)?, vector(5, channels, f64::abs)?].map(Buffer::new),
            class_weights: is_weighted
                .then(|| vector(4, classes, f64::abs))
                .transpose()?,
            partial: labels.ignoring(layout.tensor(&ignored, true, rows, device)?),
            labels,
            matrix: layout.tensor(&visible(time), false, (time, seen), device)?,
            padding: layout.tensor(&visible(batch), false, (batch, One, One, seen), device)?,
        })
    }
}

#[differentiable(wrt(x, y, z))]
fn apply<E: Float, D: Device>(
    case: Case,
    given: &Constants<E, D>,
    x: &Block<E, D>,
    y: &Block<E, D>,
    z: &Block<E, D>,
) -> Block<E, D> {
    let sizes = axes(case.result());
    let (weight, bias): (Vector<E, D>, Vector<E, D>) = (y.reshape_as(), z.reshape_as());
    let running = [&given.running[0], &given.running[1]];
    match (case.op, case.plain) {
        (Op::LayerNorm, true) => x.layer_norm(None, None, 1e-5),
        (Op::LayerNorm, _) => x.layer_norm(Some(&weight), Some(&bias), 1e-5),
        (Op::RmsNorm, _) => x.rms_norm(Some(&weight), 1e-5),
        (Op::GroupNorm(groups), _) => x.group_norm(groups, Some(&weight), Some(&bias), 1e-5),
        (Op::BatchNorm(momentum), true) => x.batch_norm(running, None, None, momentum, 1e-5),
        (Op::BatchNorm(momentum), _) => {
            x.batch_norm(running, Some(&weight), Some(&bias), momentum, 1e-5)
        }
        (Op::Attention(false, Mask::None), _) => x.attention(y, z),
        (Op::Attention(true, Mask::None), _) => x.causal_attention(y, z),
        (Op::Attention(causal, Mask::Matrix), _) => x.masked_attention(y, z, &given.matrix, causal),
        (Op::Attention(causal, Mask::Padding), _) => {
            x.masked_attention(y, z, &given.padding, causal)
        }
        (Op::Rotary, _) => x.rotary(5, 500.0),
        (Op::Mse, true) => x.mse_each(y),
        (Op::Mse, _) => x.mse(y).reshape(sizes),
        (Op::L1, true) => x.l1_each(y),
        (Op::L1, _) => x.l1(y).reshape(sizes),
        (Op::Huber, true) => x.huber_each(y, 1.5),
        (Op::Huber, _) => x.huber(y, 1.5).reshape(sizes),
        (Op::Bce, true) => x.bce_with_logits_each(y),
        (Op::Bce, _) => x.bce_with_logits(y).reshape(sizes),
        (Op::Labels(true, 0), true) => x.cross_entropy_each(&given.labels).reshape(sizes),
        (Op::Labels(true, 0), _) => x.cross_entropy(&given.labels).reshape(sizes),
        (Op::Labels(true, IGNORED), false) => x.cross_entropy(&given.partial).reshape(sizes),
        (Op::Labels(false, 0), true) => x.nll_each(&given.labels).reshape(sizes),
        (Op::Labels(false, 0), _) => x.nll(&given.labels).reshape(sizes),
        (Op::Labels(logits, options), each) => {
            let weights = given.class_weights.as_ref();
            let smoothing = if options & SMOOTHED > 0 { 0.25 } else { 0.0 };
            let (all, some) = (&given.labels, &given.partial);
            match (logits, each, options & IGNORED > 0) {
                (true, true, true) => x
                    .cross_entropy_each_with(some, weights, smoothing)
                    .reshape(sizes),
                (true, true, _) => x
                    .cross_entropy_each_with(all, weights, smoothing)
                    .reshape(sizes),
                (true, _, true) => x
                    .cross_entropy_with(some, weights, smoothing)
                    .reshape(sizes),
                (true, ..) => x.cross_entropy_with(all, weights, smoothing).reshape(sizes),
                (_, true, _) => x.nll_each_with(some, weights, smoothing).reshape(sizes),
                _ => x.nll_with(some, weights, smoothing).reshape(sizes),
            }
        }
    }
}

/// The operands, and then the upstream gradient.
pub fn inputs<E: Precision, D: Device>(
    case: &Case,
    layout: Layout,
    device: D,
) -> Result<[Block<E, D>; 4]> {
    let mut sizes = case.operands();
    sizes.resize(UPSTREAM, [1; 4]);
    sizes.push(case.result());
    let input = |seed: usize| {
        let (mut sizes, own) = (sizes[seed], |[input, axis]: [usize; 2]| {
            (input == seed).then_some(axis)
        });
        if let Some(axis) = case.misfit.and_then(own) {
            sizes[axis] += 1;
        }
        let mut elements = Vec::from_iter((0..sizes.iter().product()).map(|at| pattern(seed, at)));
        if let Some(axis) = case.repeats.and_then(own) {
            repeat_along(&mut elements, &sizes, axis);
        }
        layout.of(seed).floats(&elements, axes(sizes), device)
    };
    Ok([input(0)?, input(1)?, input(2)?, input(3)?])
}

/// The result, and then the gradient of each operand.
pub fn outcome<E: Precision, D: Device>(
    case: &Case,
    layout: Layout,
    device: D,
) -> Result<Vec<Vec<f64>>> {
    let ([x, y, z, upstream], given) = (
        inputs(case, layout, device)?,
        Constants::new(case, layout, device)?,
    );
    let (result, (of_x, of_y, of_z)) = apply::vjp(*case, &given, &x, &y, &z, &upstream)?;
    let all: [Block<E, D>; 4] = [result, of_x, of_y, of_z];
    Ok(all[..=case.operands().len()].iter().map(values).collect())
}
