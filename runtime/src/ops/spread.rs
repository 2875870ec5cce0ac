//! Variances, standard deviations and norms: sums of squared distances from a centre.
//!
//! The mean is found first, so a large offset cancels no digits. Half types work in `f32`.

use tapeless_kernels::Sizes;
use tapeless_kernels::reduce::Term;

use super::formula::{Evaluate, formula};
use super::reshape::reshaped;
use super::sum::{Over, reduction, summed_unrounded};
use crate::Result;
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Saved, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;

reduction! {
    /// Squared deviations are divided by their number less `correction`: 1 gives PyTorch's default,
    /// and 0 the variance that normalisation layers use.
    "variance": var __1_var, var_axis __1_var_axis, var_keep __1_var_keep, correction: usize
        => |call, op, x, over, correction| reduce(call, op, x, over, Spread::Variance(correction))
}

reduction! {
    /// It is the root of [`var`](Self::var). Where it is 0, so is its gradient.
    "standard deviation": std __1_std, std_axis __1_std_axis, std_keep __1_std_keep, correction: usize
        => |call, op, x, over, correction| reduce(call, op, x, over, Spread::Deviation(correction))
}

reduction! {
    /// Where it is 0, so is its gradient.
    "Euclidean norm": norm __norm, norm_axis __norm_axis, norm_keep __norm_keep
        => |call, op, x, over| reduce(call, op, x, over, Spread::Norm)
}

/// The first two hold their correction.
#[derive(Clone, Copy)]
enum Spread {
    Variance(usize),
    Deviation(usize),
    Norm,
}

fn reduce(
    call: Call<'_, Builtin>,
    op: &'static str,
    x: &Value,
    over: Over,
    spread: Spread,
) -> Result<Value> {
    let forward = |on: &Executor, _| {
        let (x, sizes, real) = (&x.raw, x.raw.sizes(), x.raw.dtype().compute());
        let (kept, terms) = (over.kept_sizes(sizes), over.terms(sizes));
        let (centre, divisor) = match spread {
            Spread::Variance(correction) | Spread::Deviation(correction) => (
                summed_unrounded(on, x, over, None, terms)?,
                terms.saturating_sub(correction),
            ),
            Spread::Norm => (on.filled(kept, real, 0.0)?, 1),
        };
        let variance = summed_unrounded(on, x, over, Some((Term::Square, &centre)), divisor)?;
        let root = match spread {
            Spread::Variance(_) => None,
            _ => Root::evaluate(on, [Some(&variance)], [], [real]).map(|[root]| Some(root))?,
        };
        let result = on.in_dtype(root.clone().unwrap_or(variance), x.dtype())?;
        let saved = Saved {
            tensors: [Some(x.clone()), Some(centre), root],
            sizes: [kept, Sizes::new(&[divisor])],
            ..Saved::default()
        };
        Ok((reshaped(on, &result, over.result_sizes(sizes))?, saved))
    };
    call.apply(op, &[x], forward, backward)
}

fn backward(on: &Executor, saved: Saved, upstream: RawTensor, _: Needed) -> Result<InputGradients> {
    let (x, centre) = (saved.tensor(0), saved.tensor(1));
    let upstream = &reshaped(on, &upstream, saved.sizes[0])?;
    let scale = (saved.sizes[1][0] as f64).recip();
    let [gradient] = match &saved.tensors[2] {
        None => {
            VarianceGradient::evaluate(on, [x, centre, upstream].map(Some), [scale], [x.dtype()])?
        }
        Some(root) => {
            let operands = [x, centre, upstream, root].map(Some);
            RootGradient::evaluate(on, operands, [scale], [x.dtype()])?
        }
    };
    Ok([Some(gradient), None, None])
}

formula!(Root(variance;) -> 1 { [variance.sqrt()] });
formula!(VarianceGradient(x, centre, upstream; scale) -> 1 {
    [(x - centre) * upstream * (2.0 * scale)]
});
formula!(RootGradient(x, centre, upstream, root; scale) -> 1 {
    [root.eq(0.0).select(0.0, (x - centre) / root * upstream * scale)]
});
