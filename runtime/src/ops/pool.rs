//! Pooling and upsampling.

use std::marker::PhantomData;

use tapeless_kernels::Sizes;
use tapeless_kernels::pool::{MaxPool, MaxPoolBackward, Pooling, Resample, Rule};

use super::formula::{Evaluate, formula};
use super::window_checks::{enforce, has_rank, misfit, swept};
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Pending, Pullback, Saved, Value};
use crate::executor::Executor;
use crate::expansion::{Verdict, formulas};
use crate::raw::{RawTensor, Unwritten};
use crate::shape::{ImageSize, Images, Message, Shape, SizeValue, WindowValue, Windows};
use crate::{Device, Dtype, ErrorKind, Float, Result, Tensor};

/// An [`Op`]. Its rule is a constant, so that the pullback knows it without saving it.
macro_rules! op {
    ($name:ident, $combine:ident, $rule:expr) => {
        Op {
            name: stringify!($name),
            combine: Combine::$combine,
            rule: $rule,
            pullback: |on, saved, upstream, _| backward(on, $rule, &saved, &upstream),
        }
    };
}

// The resulting shapes are parameters. If they were projections of `S`, rustc would say of a wrong
// `S` only that the method's bounds do not hold.
macro_rules! in_windows {
    ($($doc:literal $combine:ident: $($name:ident $twin:ident $n:literal),*;)*) => {
        /// Pooling in windows. A tuple gives each axis a window of its own.
        ///
        /// ```
        /// # use tapeless::prelude::*;
        /// let x = Tensor::new([[[[1.0_f32, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]]], Cpu)?; // [1, 1, 2, 4]
        /// assert_eq!(x.max_pool2d(Tiles::<2>).to_vec()?, [6.0, 8.0]);
        /// assert_eq!(x.avg_pool2d((Tiles::<1>, Tiles::<4>)).to_vec()?, [2.5, 6.5]);
        /// # Ok::<(), tapeless::Error>(())
        /// ```
        impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {$($(
            #[doc = $doc]
            #[track_caller]
            pub fn $name<W: Windows<$n>, Out>(&self, window: impl WindowValue<W, $n>) -> Tensor<Out, E, D>
            where
                S: Images<$n, Pooled<W> = Out>,
                E: Float,
            {
                let () = Fits::<S, W, $n>::ENFORCED;
                Tensor::or_panic(self.$twin(Call::plain(), window))
            }

            #[doc(hidden)]
            pub fn $twin<W: Windows<$n>>(
                &self,
                call: Call<'_, Builtin<Fits<S, W, $n>>>,
                _: impl WindowValue<W, $n>,
            ) -> Result<Value> {
                let op = op!($name, $combine, Rule::Windows(W::SWEEPS));
                op.apply(call.unchecked(), &self.value, &[])
            }
        )*)*}
    };
}

in_windows! {
    "The largest element in each window of `[batch, channels, ..]`. The first of equals gets the \
     gradient, a NaN wins over any number, and padding counts as `-inf`."
    Max: max_pool1d __1_max_pool1d 1, max_pool2d __1_max_pool2d 2, max_pool3d __1_max_pool3d 3;

    "The mean of each window of `[batch, channels, ..]`, in which padding counts as zeros."
    Sum: avg_pool1d __1_avg_pool1d 1, avg_pool2d __1_avg_pool2d 2, avg_pool3d __1_avg_pool3d 3;
}

macro_rules! to_size {
    ($($doc:literal $combine:ident $rule:ident: $($name:ident $twin:ident $n:literal),*;)*) => {
        /// Pooling and resizing to a given size.
        ///
        /// ```
        /// # use tapeless::prelude::*;
        /// let x = Tensor::new([[[[1.0_f32, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]]], Cpu)?; // [1, 1, 2, 4]
        /// assert_eq!(x.adaptive_avg_pool2d((Const::<1>, Const::<1>)).to_vec()?, [4.5]);
        /// assert_eq!(x.upsample_nearest2d((Dyn(4), Dyn(8))).sizes(), [1, 1, 4, 8]);
        /// # Ok::<(), tapeless::Error>(())
        /// ```
        impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {$($(
            #[doc = $doc]
            #[track_caller]
            pub fn $name<Size: ImageSize<$n>, Out>(&self, size: impl SizeValue<Size, $n>) -> Tensor<Out, E, D>
            where
                S: Images<$n, Resized<Size> = Out>,
                E: Float,
            {
                Tensor::or_panic(self.$twin(Call::plain(), size))
            }

            #[doc(hidden)]
            pub fn $twin<Size: ImageSize<$n>>(
                &self,
                call: Call<'_, Builtin>,
                size: impl SizeValue<Size, $n>,
            ) -> Result<Value> {
                op!($name, $combine, Rule::$rule).apply(call, &self.value, &size.value().to_sizes())
            }
        )*)*}
    };
}

to_size! {
    "Max-pools `[batch, channels, ..]` to `size`, with windows that share each axis out evenly."
    Max Adaptive:
        adaptive_max_pool1d __1_adaptive_max_pool1d 1,
        adaptive_max_pool2d __1_adaptive_max_pool2d 2,
        adaptive_max_pool3d __1_adaptive_max_pool3d 3;

    "Averages `[batch, channels, ..]` to `size`, with windows that share each axis out evenly."
    Sum Adaptive:
        adaptive_avg_pool1d __1_adaptive_avg_pool1d 1,
        adaptive_avg_pool2d __1_adaptive_avg_pool2d 2,
        adaptive_avg_pool3d __1_adaptive_avg_pool3d 3;

    "Resizes `[batch, channels, height, width]` to `size`, by repeating or skipping pixels."
    Sum Nearest: upsample_nearest2d __1_upsample_nearest2d 2;
}

impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// Resizes `[batch, channels, height, width]` to `size`, by interpolating between pixels.
    ///
    /// With `align_corners`, the centres of the corner pixels line up, in place of the images' edges.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[[[0.0_f32, 4.0]]]], Cpu)?;
    /// let wider = x.upsample_bilinear2d((Const::<1>, Dyn(3)), true);
    /// assert_eq!(wider.to_vec()?, [0.0, 2.0, 4.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn upsample_bilinear2d<Size: ImageSize<2>, Out>(
        &self,
        size: impl SizeValue<Size, 2>,
        align_corners: bool,
    ) -> Tensor<Out, E, D>
    where
        S: Images<2, Resized<Size> = Out>,
        E: Float,
    {
        Tensor::or_panic(self.__2_upsample_bilinear2d(Call::plain(), size, align_corners))
    }

    #[doc(hidden)]
    pub fn __2_upsample_bilinear2d<Size: ImageSize<2>>(
        &self,
        call: Call<'_, Builtin>,
        size: impl SizeValue<Size, 2>,
        align_corners: bool,
    ) -> Result<Value> {
        let op = match align_corners {
            true => op!(
                upsample_bilinear2d,
                Sum,
                Rule::Linear {
                    align_corners: true
                }
            ),
            false => op!(
                upsample_bilinear2d,
                Sum,
                Rule::Linear {
                    align_corners: false
                }
            ),
        };
        op.apply(call, &self.value, &size.value().to_sizes())
    }
}

/// The window fits each axis.
pub struct Fits<S, W, const N: usize>(PhantomData<(S, W)>);

impl<S: Shape, W: Windows<N>, const N: usize> Verdict for Fits<S, W, N> {
    const PROBLEM: Option<Message> = match has_rank(S::AXES, N) {
        true => misfit(S::AXES, &W::SWEEPS),
        false => None,
    };
}

enum Combine {
    Max,
    /// With the weights that the rule gives.
    Sum,
}

/// A call with its types erased.
struct Op {
    name: &'static str,
    combine: Combine,
    rule: Rule,
    pullback: Pullback,
}

impl Op {
    /// `size` is empty if windows decide it.
    fn apply(self, call: Call<'_, Builtin>, x: &Value, size: &[usize]) -> Result<Value> {
        let forward = |on: &Executor, needed: Needed| {
            let (x, rule, images) = (&x.raw, self.rule, *x.raw.sizes());
            let results = result_sizes(on, &rule, &images, size)?;
            let pooling = Pooling {
                rule,
                images,
                results,
            };
            let is_rectified = matches!(x.pending(), Some(Pending::Relu));
            let (result, winners) = match self.combine {
                Combine::Max if is_rectified => rectified_max_pool(on, pooling, x, needed[0])?,
                Combine::Max => max_pool(on, pooling, x, needed[0])?,
                Combine::Sum => (resample(on, pooling, x, false)?, None),
            };
            let saved = Saved {
                tensors: [winners, is_rectified.then(|| result.clone()), None],
                sizes: [images, results],
                ..Saved::default()
            };
            Ok((result, saved))
        };
        call.apply(self.name, &[x], forward, self.pullback)
    }
}

fn result_sizes(on: &Executor, rule: &Rule, images: &Sizes, size: &[usize]) -> Result<Sizes> {
    if let Rule::Windows(sweeps) = rule {
        enforce(on, [images], |[images]| misfit(images, sweeps))?;
        return Ok(swept(images, sweeps));
    }
    for (&from, &to) in images[2..].iter().zip(size) {
        let (kind, reason) = match from.max(1).checked_mul(to.max(1)) {
            Some(_) if from == 0 && to > 0 => (ErrorKind::InvalidArgument, "an axis is empty"),
            Some(product) if product <= isize::MAX as usize / 4 => continue,
            _ => (ErrorKind::SizeOverflow, "an axis is too long"),
        };
        return Err(on.error(
            kind,
            format!("cannot resize {images:?} to {size:?}: {reason}"),
        ));
    }
    Ok(images[..2].iter().chain(size).copied().collect())
}

/// The results, and if `keep_winners` which tap each came from, usually in one byte.
fn max_pool(
    on: &Executor,
    pooling: Pooling,
    x: &RawTensor,
    keep_winners: bool,
) -> Result<(RawTensor, Option<RawTensor>)> {
    on.admit_bound(pooling.taps())?;
    let mut result = on.allocate(pooling.results, x.dtype())?;
    let winners = keep_winners.then(|| on.allocate(pooling.results, pooling.tap_dtype()));
    let mut winners = winners.transpose()?;
    on.launch(MaxPool {
        pooling,
        input: x.input(),
        output: result.output(),
        winners: winners.as_mut().map(Unwritten::output),
    })?;
    Ok((result.written(), winners.map(Unwritten::written)))
}

formula!(Rectified(x;) -> 1 { [formulas::relu::value(x)] });
formula!(
    /// The operand is not kept. The result stands in for it, being positive in the same places.
    RectifiedGradient(upstream, result;) -> 1 { [formulas::relu::share_0(upstream, result, result)] }
);

/// [`max_pool`] of the `relu` of `x`. The two commute, unless a window can be all padding.
fn rectified_max_pool(
    on: &Executor,
    pooling: Pooling,
    x: &RawTensor,
    keep_winners: bool,
) -> Result<(RawTensor, Option<RawTensor>)> {
    let relu = |x: &RawTensor| Rectified::evaluate(on, [Some(x)], [], [x.dtype()]).map(|[y]| y);
    if pooling.may_have_empty_boxes() {
        return max_pool(on, pooling, &relu(x)?, keep_winners);
    }
    let (largest, winners) = max_pool(on, pooling, x, keep_winners)?;
    Ok((relu(&largest)?, winners))
}

fn resample(
    on: &Executor,
    pooling: Pooling,
    input: &RawTensor,
    backward: bool,
) -> Result<RawTensor> {
    let sizes = if backward {
        pooling.images
    } else {
        pooling.results
    };
    let mut result = on.allocate(sizes, input.dtype())?;
    on.launch(Resample {
        pooling,
        backward,
        input: input.input(),
        output: result.output(),
    })?;
    Ok(result.written())
}

fn backward(
    on: &Executor,
    rule: Rule,
    saved: &Saved,
    upstream: &RawTensor,
) -> Result<InputGradients> {
    let [images, results] = saved.sizes;
    let pooling = Pooling {
        rule,
        images,
        results,
    };
    let Some(winners) = &saved.tensors[0] else {
        return Ok([Some(resample(on, pooling, upstream, true)?), None, None]);
    };
    let [upstream] = match &saved.tensors[1] {
        Some(rectified) => {
            let operands = [upstream, rectified].map(Some);
            RectifiedGradient::evaluate(on, operands, [], [upstream.dtype()])?
        }
        None => [upstream.clone()],
    };
    let mut gradient = on.allocate(images, upstream.dtype())?;
    on.launch(MaxPoolBackward {
        pooling,
        winners: winners.input(),
        upstream: upstream.input(),
        output: gradient.output(),
    })?;
    Ok([Some(gradient.written()), None, None])
}
