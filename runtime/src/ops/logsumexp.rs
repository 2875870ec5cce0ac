//! The logarithm of a sum of exponentials, without their overflow.

use tapeless_kernels::Sizes;
use tapeless_kernels::reduce::{Extreme, Term};

use super::extreme::find;
use super::formula::{Evaluate, formula};
use super::reshape::reshaped;
use super::sum::{Over, reduction, summed_unrounded};
use crate::Result;
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Saved, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;

reduction! {
    /// If every term is `-inf`, or there is none, the result is `-inf` and the gradient is 0.
    "logarithm of the summed exponentials": logsumexp __logsumexp,
        logsumexp_axis __logsumexp_axis, logsumexp_keep __logsumexp_keep => reduce
}

fn reduce(call: Call<'_, Builtin>, op: &'static str, x: &Value, over: Over) -> Result<Value> {
    let forward = |on: &Executor, _| {
        let (x, sizes, real) = (&x.raw, x.raw.sizes(), x.raw.dtype().compute());
        let kept = over.kept_sizes(sizes);
        let top = match over {
            _ if over.terms(sizes) == 0 => on.filled(kept, x.dtype(), f64::NEG_INFINITY)?,
            Over::Everything => {
                find(
                    on,
                    &reshaped(on, x, Sizes::new(&[sizes.count()]))?,
                    0,
                    Extreme::Max,
                )?
                .0
            }
            Over::Axis(axis) | Over::KeptAxis(axis) => find(on, x, axis, Extreme::Max)?.0,
        };
        let top = on.in_dtype(reshaped(on, &top, kept)?, real)?;
        let total = summed_unrounded(on, x, over, Some((Term::Exponential, &top)), 1)?;
        let [result] = Logarithm::evaluate(on, [&total, &top].map(Some), [], [x.dtype()])?;
        // A large result has rounded away digits that the gradient needs, so its parts are saved.
        let saved = Saved {
            tensors: [Some(x.clone()), Some(top), Some(total)],
            ..Saved::default()
        };
        Ok((reshaped(on, &result, over.result_sizes(sizes))?, saved))
    };
    call.apply(op, &[x], forward, backward)
}

fn backward(on: &Executor, saved: Saved, upstream: RawTensor, _: Needed) -> Result<InputGradients> {
    let [x, top, total] = [0, 1, 2].map(|position| saved.tensor(position));
    let upstream = reshaped(on, &upstream, *top.sizes())?;
    let [gradient] = Gradient::evaluate(on, [x, top, total, &upstream].map(Some), [], [x.dtype()])?;
    Ok([Some(gradient), None, None])
}

formula!(Logarithm(total, top;) -> 1 { [total.log() + top] });
formula!(Gradient(x, top, total, upstream;) -> 1 {
    [top.eq(f64::NEG_INFINITY).select(0.0, (x - top).exp() / total * upstream)]
});
