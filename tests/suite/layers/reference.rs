//! Each op composed from simpler ones, for sizes that are too large to record.

use tapeless::Result;
use tapeless::prelude::*;

use super::cases::{
    Block, Case, IGNORED, Mask, Op, SMOOTHED, Sizes, WEIGHTED, axes, inputs, pattern,
};
use crate::support::values;
use crate::trials::Layout;

type Exact = Block<f64, Cpu>;

fn tabulated(sizes: Sizes, element: &dyn Fn(Sizes) -> f64) -> Exact {
    let [_, b, c, d] = sizes;
    let at = |n: usize| element([n / d / c / b, n / d / c % b, n / d % c, n % d]);
    let elements: Vec<_> = (0..sizes.iter().product()).map(at).collect();
    Tensor::from_slice(&elements, axes(sizes), Cpu).expect("the sizes agree")
}

/// 1 where a query sees a key.
fn visibility(case: Case, causal: bool, mask: Mask) -> Exact {
    let ([batch, heads, time, _], [seen, _]) = (case.sizes, case.seen);
    tabulated([batch, heads, time, seen], &|[sample, _, query, key]| {
        let row = if mask == Mask::Matrix { query } else { sample };
        let is_masked = mask != Mask::None && pattern(4, row * seen + key) <= -0.5;
        f64::from(!(is_masked || causal && key + time > query + seen))
    })
}

/// What each log-probability is multiplied by, and what the mean divides by.
fn targets(case: Case, options: u8) -> (Exact, f64) {
    let ([_, b, c, classes], labels) = (case.sizes, case.labels().collect::<Vec<_>>());
    let smoothing = if options & SMOOTHED > 0 { 0.25 } else { 0.0 };
    let weight = |row: usize, class| match options {
        _ if options & IGNORED > 0 && labels[row].1 => 0.0,
        _ if options & WEIGHTED > 0 => pattern(4, class).abs(),
        _ => 1.0,
    };
    let targets = tabulated(case.sizes, &|[i, j, k, class]| {
        let row = (i * b + j) * c + k;
        let own = (1.0 - smoothing) * f64::from(class == labels[row].0);
        weight(row, class) * (own + smoothing / classes as f64)
    });
    (
        targets,
        (0..labels.len())
            .map(|row| weight(row, labels[row].0))
            .sum(),
    )
}

/// The cosines, and the signed sines, of each element's angle.
fn turns(sizes: Sizes) -> (Exact, Exact) {
    let half = sizes[3] / 2;
    let angle = |[_, _, step, at]: Sizes| {
        let angle = (5 + step) as f64 * 500f64.powf(-((at % half) as f64) / half as f64);
        if at < half { -angle } else { angle }
    };
    (
        tabulated(sizes, &|at| angle(at).cos()),
        tabulated(sizes, &|at| angle(at).sin()),
    )
}

/// Each element's running mean and variance.
fn running(sizes: Sizes) -> (Exact, Exact) {
    (
        tabulated(sizes, &|at| pattern(4, at[1])),
        tabulated(sizes, &|at| pattern(5, at[1]).abs()),
    )
}

#[differentiable]
fn averaged(case: Case, terms: &Exact) -> Exact {
    if case.plain {
        return terms;
    }
    terms.mean().reshape(axes([1; 4]))
}

/// `x` cut into `rows`, each with mean 0 and variance 1.
#[differentiable]
fn standardized(x: &Exact, rows: usize) -> Exact {
    let lines = x.reshape((Dyn(rows), Dyn(x.element_count() / rows)));
    let centred = lines - lines.mean_keep::<1>();
    (centred / (centred.square().mean_keep::<1>() + 1e-5).sqrt()).reshape(x.shape())
}

#[differentiable(wrt(x, y, z))]
fn composed(case: Case, x: &Exact, y: &Exact, z: &Exact) -> Exact {
    let [a, b, c, d] = case.sizes;
    let (by_channel, single) = ((Dyn(b), One, One), axes([1; 4]));
    match case.op {
        Op::LayerNorm if case.plain => standardized(x, a * b * c),
        Op::LayerNorm => standardized(x, a * b * c) * y.reshape((Dyn(d),)) + z.reshape((Dyn(d),)),
        Op::RmsNorm => x / (x.square().mean_keep::<3>() + 1e-5).sqrt() * y.reshape((Dyn(d),)),
        Op::GroupNorm(groups) => {
            standardized(x, a * groups) * y.reshape(by_channel) + z.reshape(by_channel)
        }
        Op::BatchNorm(momentum) => {
            let standard = if momentum.is_some() {
                standardized(x.transpose::<0, 1>(), b).transpose::<0, 1>()
            } else {
                let (mean, variance) = no_grad!(running(case.sizes));
                (x - mean) / (variance + 1e-5).sqrt()
            };
            if case.plain {
                return standard;
            }
            standard * y.reshape(by_channel) + z.reshape(by_channel)
        }
        Op::Attention(causal, mask) => {
            let visible = no_grad!(visibility(case, causal, mask));
            let scores = x.matmul(y.t()) / (d as f64).sqrt() + (visible - 1.0) * 1e300;
            (scores.softmax::<3>() * visible).matmul(z)
        }
        Op::Rotary => {
            let ((cosines, sines), half) = (no_grad!(turns(case.sizes)), Dyn(d / 2));
            let swapped = x
                .narrow::<3, _>(d / 2, half)
                .concat::<3, Dyn, _>(x.narrow::<3, _>(0, half));
            x * cosines + swapped * sines
        }
        Op::Mse => averaged(case, (x - y).square()),
        Op::L1 => averaged(case, (x - y).abs()),
        Op::Huber => {
            let error = (x - y).abs();
            let (near, far) = (0.5 * error.square(), 1.5 * (error - 0.75));
            averaged(case, error.lt(1.5).select(near, far))
        }
        Op::Bce => averaged(case, x.softplus() - x * y),
        Op::Labels(logits, options) => {
            let (targets, total) = no_grad!(targets(case, options));
            let log_probabilities = if logits {
                x.log_softmax::<3>()
            } else {
                x.clone()
            };
            let terms = -(log_probabilities * targets).sum_axis::<3>();
            if case.plain {
                return terms.reshape(axes([a, b, c, 1]));
            }
            let share = if total == 0.0 { 0.0 } else { 1.0 / total };
            (terms.sum() * share).reshape(single)
        }
    }
}

/// As [`outcome`](super::cases::outcome), for a case that has no empty axis.
pub fn expected(case: &Case) -> Result<[Vec<f64>; 4]> {
    let [x, y, z, upstream] = inputs(case, Layout::Contiguous, Cpu)?;
    let (result, (of_x, of_y, of_z)) = composed::vjp(*case, &x, &y, &z, &upstream)?;
    Ok([result, of_x, of_y, of_z].each_ref().map(values))
}
