//! Convolutional layers.
//!
//! Each `forward` has a twin that is written out, as an op's is, and that names the op's check. A
//! derived twin names none, and `cargo check` would miss a window that is larger than its input.

use crate::__private::{Builtin, Call, Value, Verdict};
use crate::bounds::{AsTensor, TensorOf};
use crate::prelude::*;
use crate::shape::{Convolves, Grouping, ImagesOf, Reaches, SizeValue, Slide, Windows};
use crate::{Graph, Result};

/// The taps of a window along one axis.
type Kernel<W> = <W as Slide>::Kernel;

/// The axis `A` under a window.
type Over<W, A> = <W as Slide>::Over<A>;

/// A weight and a bias for `outputs` channels, uniform within `±1 / sqrt(fan in)`, as in PyTorch.
#[track_caller]
#[expect(clippy::type_complexity, reason = "it is a layer's two fields")]
fn initial<S: Shape, Out: Dim, E: Float, D: Device>(
    (shape, fan_in): (S, usize),
    outputs: Out,
    rng: &mut Rng,
    device: D,
) -> Result<(Param<S, E, D>, Option<Param<(Out,), E, D>>)> {
    let limit = (fan_in.max(1) as f64).sqrt().recip();
    let weight = Tensor::uniform(shape, -limit..limit, rng, device)?;
    let bias = match fan_in {
        0 => Tensor::zeros((outputs,), device)?,
        _ => Tensor::uniform((outputs,), -limit..limit, rng, device)?,
    };
    Ok((Param::new(weight), Some(Param::new(bias))))
}

/// The short form of a layer, its fields and its constructors. The weight's first axis is all of the
/// channels `$whole`, and its second is one group's share of `$shared`. `$order` arranges their values.
macro_rules! layer {
    ($(#[$doc:meta])* $short:ident $name:ident $n:literal [$whole:ident, $shared:ident, $($axis:ident),*] $order:expr) => {
        #[doc = concat!("A [`", stringify!($name), "`] whose channels are known at compile time.")]
        pub type $short<const IN: usize, const OUT: usize, W, E, D, G = Ungrouped> =
            $name<Const<IN>, Const<OUT>, W, E, D, G>;

        $(#[$doc])*
        ///
        /// `W` is the window, such as [`Same<3>`](Same), and `G` is [`Ungrouped`] or [`Groups`].
        /// Names, layout and initial values are PyTorch's.
        #[derive(Module)]
        pub struct $name<In: Dim, Out: Dim, W: Windows<$n>, E: Float, D: Device, G: Grouping = Ungrouped> {
            /// The filters.
            pub weight: Param<($whole, G::Share<$shared>, $(Kernel<W::$axis>),*), E, D>,
            /// Added to each output channel.
            pub bias: Option<Param<(Out,), E, D>>,
        }

        impl<const IN: usize, const OUT: usize, W: Windows<$n>, E: Float, D: Device, G: Grouping>
            $short<IN, OUT, W, E, D, G>
        {
            /// A layer with random weights and biases, uniform within `±1 / sqrt(size of a filter)`.
            #[track_caller]
            pub fn new(rng: &mut Rng, device: D) -> Result<Self> {
                Self::with_dims(Const, Const, rng, device)
            }
        }

        impl<In: Dim, Out: Dim, W: Windows<$n>, E: Float, D: Device, G: Grouping> $name<In, Out, W, E, D, G> {
            /// As [`new`](Self::new), with the channels given as values. Fails unless both divide
            /// into the groups.
            #[track_caller]
            pub fn with_dims(inputs: In, outputs: Out, rng: &mut Rng, device: D) -> Result<Self> {
                let (whole, shared): ($whole, $shared) = $order(inputs, outputs);
                G::share(whole)?;
                let share = G::share(shared)?;
                let shape = (whole, share, $(<Kernel<W::$axis>>::default()),*);
                let taps = [$(<Kernel<W::$axis>>::default().size()),*];
                let fan_in = taps.into_iter().fold(share.size(), usize::saturating_mul);
                let (weight, bias) = initial((shape, fan_in), outputs, rng, device)?;
                Ok(Self { weight, bias })
            }

            /// The same layer with no bias.
            #[must_use]
            pub fn without_bias(mut self) -> Self {
                self.bias = None;
                self
            }
        }
    };
}

/// The constant that `#[differentiable]` would define, for a `forward` that is the one op `$op`.
macro_rules! forward_graph {
    ($op:ident $more:literal) => {
        forward_graph!(@call concat!(
            "x.", stringify!($op), "(self.weight, self.bias, window, groups", $more, ")"
        ));
    };
    // A step is its line, its indent, its text, what it writes and what it reads. See `Graph`.
    (@call $call:expr) => {
        /// The graphs of [`forward`](Self::forward): one op, and its pullback.
        pub const FORWARD_GRAPH: Graph = Graph::new(
            "forward",
            concat!(
                line!(), "\x1e\x1eresult = ", $call,
                "\x1eresult\x1f\x1ex\x1fself.weight\x1fself.bias\x1f\x1d"
            ),
            concat!(
                line!(), "\x1e\x1e∂x, ∂self.weight, ∂self.bias += pullback of ", $call, " at ∂result",
                "\x1e∂x\x1f∂self.weight\x1f∂self.bias\x1f\x1e∂result\x1f\x1d"
            ),
        );
    };
}

macro_rules! convolutions {
    ($($short:ident $name:ident $op:ident $twin:ident $n:literal $axes:literal [$($axis:ident),*];)*) => {$(
        layer! {
            #[doc = concat!("A convolution of `[batch, In, ", $axes, "]`, which gives `Out` channels.")]
            ///
            /// ```
            /// use tapeless::prelude::*;
            ///
            /// let rng = &mut Rng::new(0);
            /// let halving = Conv2d::<3, 8, Strided<3, 2>, f32, Cpu>::new(rng, Cpu)?.without_bias();
            /// let images = Tensor::ones((Dyn(1), Const::<3>, Const::<28>, Const::<28>), Cpu)?;
            /// assert_eq!(halving.forward(&images).sizes(), [1, 8, 14, 14]);
            ///
            /// let unpadded = Conv1d::<2, 8, Window<5>, f32, Cpu, Groups<2>>::new(rng, Cpu)?;
            /// let signals = Tensor::ones((Dyn(1), Const::<2>, Dyn(20)), Cpu)?;
            /// assert_eq!(unpadded.forward(&signals).sizes(), [1, 8, 16]);
            /// # Ok::<(), tapeless::Error>(())
            /// ```
            $short $name $n [Out, In, $($axis),*] |inputs, outputs| (outputs, inputs)
        }

        impl<In: Dim, Out: Dim, W: Windows<$n>, E: Float, D: Device, G: Grouping> $name<In, Out, W, E, D, G> {
            /// Applies the layer.
            #[track_caller]
            pub fn forward<X, Convolved: Shape>(&self, x: X) -> Tensor<Convolved, E, D>
            where
                X: TensorOf<E, D, Shape: ImagesOf<In, $n, Under<W, Out> = Convolved>>,
            {
                let () = Convolves::<X::Shape, (Out, G::Share<In>, $(Kernel<W::$axis>),*), W, G, $n>::ENFORCED;
                Tensor::from_twin(self.__1_forward(Call::plain(), x))
            }

            // This also tells the impl of `Layer` that this `forward`, which hides its own, has a twin.
            forward_graph!($op "");

            #[doc(hidden)]
            pub fn __1_forward<X: AsTensor>(
                &self,
                call: Call<'_, Builtin<Convolves<X::Shape, (Out, G::Share<In>, $(Kernel<W::$axis>),*), W, G, $n>>>,
                x: X,
            ) -> Result<Value> {
                x.as_tensor().$twin(call, &self.weight, self.bias.as_deref(), W::default(), G::default())
            }
        }

        #[differentiable]
        impl<B: Axis, $($axis: Dim,)* In: Dim, Out: Dim, W: Windows<$n>, E: Float, D: Device, G: Grouping>
            Layer<Tensor<(B, In, $($axis),*), E, D>> for $name<In, Out, W, E, D, G>
        {
            type Output = Tensor<(B, Out, $(Over<W::$axis, $axis>),*), E, D>;

            #[track_caller]
            fn forward(&self, x: &Tensor<(B, In, $($axis),*), E, D>) -> Self::Output {
                self.forward(x)
            }
        }
    )*};
}

convolutions! {
    Conv1d Conv1dOf conv1d __4_conv1d 1 "length" [Width];
    Conv2d Conv2dOf conv2d __4_conv2d 2 "height, width" [Height, Width];
    Conv3d Conv3dOf conv3d __4_conv3d 3 "depth, height, width" [Depth, Height, Width];
}

layer! {
    /// A transposed convolution of `[batch, In, height, width]`, which gives `Out` channels.
    ///
    /// ```
    /// use tapeless::prelude::*;
    ///
    /// let layer = ConvTranspose2d::<8, 3, Tiles<2>, f32, Cpu>::new(&mut Rng::new(0), Cpu)?;
    /// let x = Tensor::ones((Dyn(1), Const::<8>, Const::<7>, Const::<7>), Cpu)?;
    /// assert_eq!(layer.forward(&x, (Const::<14>, Const::<14>)).sizes(), [1, 3, 14, 14]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    ConvTranspose2d ConvTranspose2dOf 2 [In, Out, Height, Width] |inputs, outputs| (inputs, outputs)
}

impl<In: Dim, Out: Dim, W: Windows<2>, E: Float, D: Device, G: Grouping>
    ConvTranspose2dOf<In, Out, W, E, D, G>
{
    /// Enlarges `x` to `size`, which the window must take back to the size of `x`.
    #[track_caller]
    pub fn forward<X, B: Axis, Height: Dim, Width: Dim>(
        &self,
        x: X,
        size: impl SizeValue<(Height, Width), 2>,
    ) -> Tensor<(B, Out, Height, Width), E, D>
    where
        X: TensorOf<E, D, Shape: ImagesOf<In, 2, Batch = B>>,
    {
        let () = Enlarges::<X::Shape, In, Out, W, G, (B, Out, Height, Width)>::ENFORCED;
        Tensor::from_twin(self.__2_forward(Call::plain(), x, size))
    }

    forward_graph!(conv_transpose2d ", target");

    #[doc(hidden)]
    #[expect(clippy::type_complexity, reason = "the check names all that it reads")]
    pub fn __2_forward<X, B: Axis, Height: Dim, Width: Dim>(
        &self,
        call: Call<'_, Builtin<Enlarges<X::Shape, In, Out, W, G, (B, Out, Height, Width)>>>,
        x: X,
        size: impl SizeValue<(Height, Width), 2>,
    ) -> Result<Value>
    where
        X: AsTensor<Shape: ImagesOf<In, 2, Batch = B>>,
    {
        let (x, (height, width)) = (x.as_tensor(), size.value());
        let outputs = Out::from_size(self.weight.sizes()[1] * G::COUNT);
        let target = (B::from_size(x.sizes()[0]), outputs, height, width);
        let (bias, window, groups) = (self.bias.as_deref(), W::default(), G::default());
        x.__5_conv_transpose2d(call, &self.weight, bias, window, groups, target)
    }
}

/// The check that a transposed layer can take the shape `S` to `Target`.
type Enlarges<S, In, Out, W, G, Target> = Reaches<
    S,
    (
        In,
        <G as Grouping>::Share<Out>,
        Kernel<<W as Windows<2>>::Height>,
        Kernel<<W as Windows<2>>::Width>,
    ),
    W,
    G,
    Target,
>;
