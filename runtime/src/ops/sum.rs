//! Sums and means.

use tapeless_kernels::reduce::{Sum, SumAround, Term};
use tapeless_kernels::{AxisSet, Layout, Sizes};

use super::formula::{Evaluate, formula};
use super::reshape;
use crate::Result;
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Pending, Saved, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;

/// What a reduction covers.
#[derive(Clone, Copy)]
pub(crate) enum Over {
    Everything,
    /// One axis, which is then removed.
    Axis(usize),
    /// One axis, which then has size 1.
    KeptAxis(usize),
}

impl Over {
    pub(super) fn result_sizes(self, input: &Sizes) -> Sizes {
        match self {
            Self::Everything => Sizes::default(),
            Self::Axis(axis) => input.removed(axis),
            Self::KeptAxis(axis) => input.replaced(axis, 1),
        }
    }

    /// The sizes of the result, with 1 for each axis that is reduced.
    pub(super) fn kept_sizes(self, input: &Sizes) -> Sizes {
        match self {
            Self::Everything => input.iter().map(|_| 1).collect(),
            Self::Axis(axis) | Self::KeptAxis(axis) => input.replaced(axis, 1),
        }
    }

    /// How many elements go into each result.
    pub(super) fn terms(self, input: &Sizes) -> usize {
        match self {
            Self::Everything => input.count(),
            Self::Axis(axis) | Self::KeptAxis(axis) => input[axis],
        }
    }

    fn axes(self, rank: usize) -> AxisSet {
        match self {
            Self::Everything => AxisSet::all(rank),
            Self::Axis(axis) | Self::KeptAxis(axis) => AxisSet::NONE.with(axis),
        }
    }
}

/// The three methods of a reduction and their twins. `$run` takes the call, the op's name, the
/// input, an [`Over`] and the option, if there is one.
macro_rules! reduction {
    (
        $(#[$doc:meta])*
        $noun:literal: $all:ident $all_twin:ident, $axis:ident $axis_twin:ident,
        $keep:ident $keep_twin:ident $(, $option:ident: $type:ty)? => $run:expr
    ) => {
        const _: () = {
            use $crate::shape::{HasAxis, Shape, from_front};
            use $crate::{Device, Dtype, Float, Tensor};

            impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
                #[doc = concat!("The ", $noun, " of all elements.")]
                $(#[$doc])*
                #[track_caller]
                pub fn $all(&self $(, $option: $type)?) -> Tensor<(), E, D>
                where
                    E: Float,
                {
                    Tensor::or_panic(self.$all_twin(Call::plain() $(, $option)?))
                }

                #[doc = concat!("The ", $noun, " along the axis at `AT`, which is removed.")]
                #[track_caller]
                pub fn $axis<const AT: isize>(&self $(, $option: $type)?) -> Tensor<S::Removed, E, D>
                where
                    S: HasAxis<AT>,
                    E: Float,
                {
                    Tensor::or_panic(self.$axis_twin::<AT>(Call::plain() $(, $option)?))
                }

                #[doc = concat!("The ", $noun, " along the axis at `AT`, which stays as a")]
                /// stretchable [`One`](crate::shape::One).
                #[track_caller]
                pub fn $keep<const AT: isize>(&self $(, $option: $type)?) -> Tensor<S::Kept, E, D>
                where
                    S: HasAxis<AT>,
                    E: Float,
                {
                    Tensor::or_panic(self.$keep_twin::<AT>(Call::plain() $(, $option)?))
                }

                #[doc(hidden)]
                pub fn $all_twin(&self, call: Call<'_, Builtin> $(, $option: $type)?) -> Result<Value> {
                    $run(call, stringify!($all), &self.value, Over::Everything $(, $option)?)
                }

                #[doc(hidden)]
                pub fn $axis_twin<const AT: isize>(&self, call: Call<'_, Builtin> $(, $option: $type)?) -> Result<Value> {
                    let over = Over::Axis(from_front(AT, S::RANK));
                    $run(call, stringify!($axis), &self.value, over $(, $option)?)
                }

                #[doc(hidden)]
                pub fn $keep_twin<const AT: isize>(&self, call: Call<'_, Builtin> $(, $option: $type)?) -> Result<Value> {
                    let over = Over::KeptAxis(from_front(AT, S::RANK));
                    $run(call, stringify!($keep), &self.value, over $(, $option)?)
                }
            }
        };
    };
}
pub(super) use reduction;

reduction! {
    /// The sum of nothing is 0.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// assert_eq!(x.sum().item()?, 21.0);
    /// assert_eq!(x.sum_axis::<0>().to_vec()?, [5.0, 7.0, 9.0]);
    /// assert_eq!(x.sum_keep::<-1>().shape(), (Const::<2>, One));
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    "sum": sum __sum, sum_axis __sum_axis, sum_keep __sum_keep => reduce::<false>
}

reduction! {
    /// The mean of nothing is NaN.
    "mean": mean __mean, mean_axis __mean_axis, mean_keep __mean_keep => reduce::<true>
}

fn reduce<const MEAN: bool>(
    call: Call<'_, Builtin>,
    op: &'static str,
    x: &Value,
    over: Over,
) -> Result<Value> {
    let sizes = *x.raw.sizes();
    let saved = Saved {
        sizes: [sizes, Sizes::default()],
        axes: over.axes(sizes.len()),
        ..Saved::default()
    };
    let forward = |on: &Executor, _| {
        let divisor = if MEAN { terms(&saved) } else { 1.0 };
        let terms = match x.raw.pending() {
            Some(Pending::Total) => &x.raw.view(Layout::contiguous(over.kept_sizes(&sizes))),
            _ => &x.raw,
        };
        let result = summed(on, terms, saved.axes, divisor, over.result_sizes(&sizes))?;
        Ok((result, saved))
    };
    call.apply(op, &[x], forward, backward::<MEAN>)
}

/// How many elements go into each result.
fn terms(saved: &Saved) -> f64 {
    saved
        .positions()
        .map(|axis| saved.sizes[0][axis])
        .product::<usize>() as f64
}

formula!(Divided(x; divisor) -> 1 { [x / divisor] });

/// The gradient is a view that repeats `upstream`, so no memory is written for it.
fn backward<const MEAN: bool>(
    on: &Executor,
    saved: Saved,
    mut upstream: RawTensor,
    _: Needed,
) -> Result<InputGradients> {
    if MEAN {
        [upstream] = Divided::evaluate(on, [Some(&upstream)], [terms(&saved)], [upstream.dtype()])?;
    }
    let kept = saved
        .positions()
        .fold(saved.sizes[0], |sizes, axis| sizes.replaced(axis, 1));
    let upstream = reshape::reshaped(on, &upstream, kept)?;
    let repeated = upstream.layout().broadcast_to(saved.sizes[0]);
    Ok([Some(upstream.view(repeated)), None, None])
}

/// The sum of `tensor` over `axes`, over `divisor`. `sizes` holds as many elements as the other
/// axes do.
pub(super) fn summed(
    on: &Executor,
    tensor: &RawTensor,
    axes: AxisSet,
    divisor: f64,
    sizes: Sizes,
) -> Result<RawTensor> {
    let mut result = on.allocate(sizes, tensor.dtype())?;
    on.launch(Sum {
        input: tensor.input(),
        axes,
        divisor,
        output: result.output(),
    })?;
    Ok(result.written())
}

/// The sum of `tensor` as `over` says, over `divisor`, with the kept sizes and in the dtype that it
/// computes in. `around` gives terms other than the elements, and their centres in that same form.
pub(crate) fn summed_unrounded(
    on: &Executor,
    tensor: &RawTensor,
    over: Over,
    around: Option<(Term, &RawTensor)>,
    divisor: usize,
) -> Result<RawTensor> {
    let sizes = tensor.sizes();
    let mut result = on.allocate(over.kept_sizes(sizes), tensor.dtype().compute())?;
    let sum = Sum {
        input: tensor.input(),
        axes: over.axes(sizes.len()),
        divisor: divisor as f64,
        output: result.output(),
    };
    match around.map(|(term, centres)| (term, centres.input())) {
        Some((term, centres)) => on.launch(SumAround { sum, term, centres }),
        None => on.launch(sum),
    }?;
    Ok(result.written())
}
