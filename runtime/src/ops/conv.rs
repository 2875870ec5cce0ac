//! Convolutions. A transposed one is the pullback of an ordinary one, and the reverse.

use tapeless_kernels::conv::{Convolve, Direction, Geometry, WeightGradient};
use tapeless_kernels::{AxisSet, Sizes};

use super::sum::summed;
use super::window_checks::{Sweeps, enforce, has_rank, swept, unreachable_target, unsuited};
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Pullback, Saved, Value};
use crate::executor::Executor;
use crate::expansion::Verdict;
use crate::raw::RawTensor;
use crate::shape::{
    Axis, Convolves, Filters, Grouping, GroupingValue, Images, Message, Reaches, Shape, ShapeValue,
    WindowValue, Windows,
};
use crate::{AsTensor, Device, Dtype, ErrorKind, Float, Result, Tensor, TensorOf};

/// A bias for the channels `C`, with the dtype and device of `Weight`.
type Bias<C, Weight> = Tensor<(C,), <Weight as AsTensor>::Dtype, <Weight as AsTensor>::Device>;

macro_rules! convolutions {
    ($($name:ident $twin:ident $n:literal $axes:literal;)*) => {
        /// Convolutions. The window and the groups are values, so that they can decide the result's type.
        ///
        /// ```
        /// # use tapeless::prelude::*;
        /// let x = Tensor::new([[[[1.0_f32, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]]], Cpu)?; // [1, 1, 2, 4]
        /// let weight = Tensor::new([[[[1.0, 1.0], [1.0, 1.0]]]], Cpu)?;
        /// assert_eq!(x.conv2d(&weight, None, Window::<2>, Ungrouped).to_vec()?, [14.0, 18.0, 22.0]);
        /// assert_eq!(x.conv2d(&weight, None, Same::<2>, Ungrouped).shape(), x.shape());
        /// # Ok::<(), tapeless::Error>(())
        /// ```
        impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {$(
            #[doc = concat!("The convolution of `[batch, channels, ", $axes, "]`, padded with zeros.")]
            ///
            /// As in PyTorch, the weight is `[out channels, channels / groups, kernel..]`, and is
            /// not flipped.
            #[track_caller]
            pub fn $name<Weight, Count: Axis, W: Windows<$n>, G: Grouping, Out>(
                &self,
                weight: Weight,
                bias: Option<&Bias<Count, Weight>>,
                window: impl WindowValue<W, $n>,
                groups: impl GroupingValue<G>,
            ) -> Tensor<Out, E, D>
            where
                Weight: TensorOf<E, D, Shape: Filters<$n, Count = Count>>,
                S: Images<$n, Under<W, Count> = Out>,
                E: Float,
            {
                let () = Convolves::<S, Weight::Shape, W, G, $n>::ENFORCED;
                Tensor::or_panic(self.$twin(Call::plain(), weight, bias, window, groups))
            }

            #[doc(hidden)]
            pub fn $twin<Weight: AsTensor, Count, W: Windows<$n>, G: Grouping>(
                &self,
                call: Call<'_, Builtin<Convolves<S, Weight::Shape, W, G, $n>>>,
                weight: Weight,
                bias: Option<&Bias<Count, Weight>>,
                _: impl WindowValue<W, $n>,
                _: impl GroupingValue<G>,
            ) -> Result<Value> {
                let op = Op::new::<W, G, $n, false>(stringify!($name), None);
                let bias = bias.map(|bias| &bias.value);
                op.apply(call.unchecked(), &self.value, &weight.as_tensor().value, bias)
            }
        )*}
    };
}

convolutions! {
    conv1d __4_conv1d 1 "length";
    conv2d __4_conv2d 2 "height, width";
    conv3d __4_conv3d 3 "depth, height, width";
}

impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// The transpose of the [`conv2d`](Self::conv2d) that would take the shape `target` to this one.
    ///
    /// With a stride, several targets would, so naming one replaces PyTorch's `output_padding`. The
    /// weight is `[channels, target channels / groups, kernel..]`.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::<_, f32, _>::ones((Dyn(1), Const::<4>, Const::<3>, Const::<3>), Cpu)?;
    /// let weight = Tensor::ones((Const::<4>, Const::<2>, Const::<3>, Const::<3>), Cpu)?;
    /// let target = (Dyn(1), Const::<2>, Const::<5>, Const::<6>); // both 5 and 6 halve to 3
    /// let y = x.conv_transpose2d(&weight, None, Strided::<3, 2>, Ungrouped, target);
    /// assert_eq!(y.sizes(), [1, 2, 5, 6]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn conv_transpose2d<Weight, W: Windows<2>, G: Grouping, Target, C>(
        &self,
        weight: Weight,
        bias: Option<&Bias<C, Weight>>,
        window: impl WindowValue<W, 2>,
        groups: impl GroupingValue<G>,
        target: impl ShapeValue<Target>,
    ) -> Tensor<Target, E, D>
    where
        Weight: TensorOf<E, D, Shape: Filters<2>>,
        S: Images<2>,
        Target: Images<2, Channels = C>,
        E: Float,
    {
        let () = Reaches::<S, Weight::Shape, W, G, Target>::ENFORCED;
        let call = Call::plain();
        Tensor::or_panic(self.__5_conv_transpose2d(call, weight, bias, window, groups, target))
    }

    #[doc(hidden)]
    #[expect(clippy::type_complexity, reason = "the check names all that it reads")]
    pub fn __5_conv_transpose2d<Weight: AsTensor, W: Windows<2>, G: Grouping, Target: Shape, C>(
        &self,
        call: Call<'_, Builtin<Reaches<S, Weight::Shape, W, G, Target>>>,
        weight: Weight,
        bias: Option<&Bias<C, Weight>>,
        _: impl WindowValue<W, 2>,
        _: impl GroupingValue<G>,
        target: impl ShapeValue<Target>,
    ) -> Result<Value> {
        let op = Op::new::<W, G, 2, true>("conv_transpose2d", Some(target.value().to_sizes()));
        let bias = bias.map(|bias| &bias.value);
        op.apply(
            call.unchecked(),
            &self.value,
            &weight.as_tensor().value,
            bias,
        )
    }

    /// What a layer's twin gave. The layer vouches for the types.
    #[doc(hidden)]
    #[track_caller]
    pub fn from_twin(result: Result<Value>) -> Self {
        Self::or_panic(result)
    }
}

impl<S: Shape, Weight: Shape, W: Windows<N>, G: Grouping, const N: usize> Verdict
    for Convolves<S, Weight, W, G, N>
{
    const PROBLEM: Option<Message> = match has_rank(S::AXES, N) && has_rank(Weight::AXES, N) {
        true => unsuited("the input", S::AXES, Weight::AXES, &W::SWEEPS, G::COUNT),
        false => None,
    };
}

impl<S: Shape, Weight: Shape, W: Windows<2>, G: Grouping, Target: Shape> Verdict
    for Reaches<S, Weight, W, G, Target>
{
    const PROBLEM: Option<Message> =
        match has_rank(S::AXES, 2) && has_rank(Weight::AXES, 2) && has_rank(Target::AXES, 2) {
            true => unreachable_target(S::AXES, Weight::AXES, Target::AXES, &W::SWEEPS, G::COUNT),
            false => None,
        };
}

/// A call with its types erased.
struct Op {
    name: &'static str,
    sweeps: Sweeps,
    groups: usize,
    /// The sizes to give, if it is transposed.
    target: Option<Sizes>,
    pullback: Pullback,
}

impl Op {
    fn new<W: Windows<N>, G: Grouping, const N: usize, const TRANSPOSED: bool>(
        name: &'static str,
        target: Option<Sizes>,
    ) -> Self {
        Self {
            name,
            sweeps: W::SWEEPS,
            groups: G::COUNT,
            target,
            pullback: |on, saved, upstream, needed| {
                let geometry = Geometry {
                    images: saved.sizes[0],
                    results: saved.sizes[1],
                    sweeps: W::SWEEPS,
                    groups: G::COUNT,
                };
                backward(on, geometry, TRANSPOSED, &saved, &upstream, needed)
            },
        }
    }

    fn apply(
        self,
        call: Call<'_, Builtin>,
        x: &Value,
        weight: &Value,
        bias: Option<&Value>,
    ) -> Result<Value> {
        let forward = |on: &Executor, needed: Needed| {
            let (x, weight, bias) = (&x.raw, &weight.raw, bias.map(|bias| &bias.raw));
            let (geometry, direction) = self.geometry(on, x.sizes(), weight.sizes())?;
            let saved = Saved {
                tensors: [
                    needed[1].then(|| x.clone()),
                    needed[0].then(|| weight.clone()),
                    None,
                ],
                sizes: [geometry.images, geometry.results],
                ..Saved::default()
            };
            Ok((convolve(on, geometry, direction, x, weight, bias)?, saved))
        };
        match bias {
            Some(bias) => call.apply(self.name, &[x, weight, bias], forward, self.pullback),
            None => call.apply(self.name, &[x, weight], forward, self.pullback),
        }
    }

    fn geometry(&self, on: &Executor, x: &Sizes, weight: &Sizes) -> Result<(Geometry, Direction)> {
        let Self { sweeps, groups, .. } = *self;
        let (images, results, direction) = match self.target {
            Some(target) => {
                enforce(on, [x, weight, &target], |[x, weight, target]| {
                    unreachable_target(x, weight, target, &sweeps, groups)
                })?;
                (target, *x, Direction::Transposed)
            }
            None => {
                enforce(on, [x, weight], |[x, weight]| {
                    unsuited("the input", x, weight, &sweeps, groups)
                })?;
                (
                    *x,
                    swept(x, &sweeps).replaced(1, weight[0]),
                    Direction::Forward,
                )
            }
        };
        let geometry = Geometry {
            images,
            results,
            sweeps,
            groups,
        };
        Ok((geometry, direction))
    }
}

fn convolve(
    on: &Executor,
    geometry: Geometry,
    direction: Direction,
    input: &RawTensor,
    weight: &RawTensor,
    bias: Option<&RawTensor>,
) -> Result<RawTensor> {
    let sizes = match direction {
        Direction::Forward => geometry.results,
        Direction::Transposed => geometry.images,
    };
    if let Some(bias) = bias
        .map(RawTensor::sizes)
        .filter(|bias| bias[0] != sizes[1])
    {
        let (weight, channels) = (weight.sizes(), sizes[1]);
        let message = format!(
            "the bias has sizes {bias:?}, but the weight {weight:?} gives {channels} channels"
        );
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    let mut result = on.allocate(sizes, input.dtype())?;
    on.launch(Convolve {
        geometry,
        direction,
        input: input.input(),
        weight: weight.input(),
        bias: bias.map(RawTensor::input),
        output: result.output(),
    })?;
    Ok(result.written())
}

fn backward(
    on: &Executor,
    geometry: Geometry,
    transposed: bool,
    saved: &Saved,
    upstream: &RawTensor,
    needed: Needed,
) -> Result<InputGradients> {
    let back = if transposed {
        Direction::Forward
    } else {
        Direction::Transposed
    };
    let input = needed[0].then(|| convolve(on, geometry, back, upstream, saved.tensor(1), None));
    let weight = needed[1].then(|| match transposed {
        true => weight_gradient(on, geometry, upstream, saved.tensor(0)),
        false => weight_gradient(on, geometry, saved.tensor(0), upstream),
    });
    let bias = needed[2].then(|| {
        let sizes = upstream.sizes();
        let others: AxisSet = (0..sizes.len()).filter(|&axis| axis != 1).collect();
        summed(on, upstream, others, 1.0, Sizes::new(&[sizes[1]]))
    });
    Ok([input.transpose()?, weight.transpose()?, bias.transpose()?])
}

fn weight_gradient(
    on: &Executor,
    geometry: Geometry,
    images: &RawTensor,
    results: &RawTensor,
) -> Result<RawTensor> {
    let channels = [geometry.results[1], geometry.images[1] / geometry.groups];
    let sweeps = &geometry.sweeps[geometry.sweeps.len() + 2 - geometry.images.len()..];
    let sizes = channels
        .into_iter()
        .chain(sweeps.iter().map(|sweep| sweep.kernel));
    let mut gradient = on.allocate(sizes.collect(), images.dtype())?;
    on.launch(WeightGradient {
        geometry,
        images: images.input(),
        results: results.input(),
        output: gradient.output(),
    })?;
    Ok(gradient.written())
}
