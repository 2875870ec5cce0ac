//! Each op as a value, so that tests can loop over them.

use tapeless::Result;
use tapeless::prelude::*;
use tapeless::shape::{Grouping, Windows};
use tapeless_kernels::pool::Rule;

use super::reference::{Combine, Definition};
use crate::support::{Precision, Vector, values};
use crate::trials::Layout;

/// Sizes, and elements in row-major order.
#[derive(Clone)]
pub struct Array(pub Vec<usize>, pub Vec<f64>);

/// The result, and then the gradient of each operand.
pub type Outputs = Result<Vec<Vec<f64>>>;

pub struct Op<D> {
    pub definition: Definition,
    run: fn(Inputs<'_, D>) -> Outputs,
}

impl<D: Device> Op<D> {
    /// Both passes. `arrays` are the upstream gradient and then the operands.
    pub fn run(&self, arrays: &[Array], layout: Layout, device: D) -> Outputs {
        (self.run)(Inputs {
            arrays,
            layout,
            rule: self.definition.rule,
            device,
        })
    }
}

struct Inputs<'a, D> {
    arrays: &'a [Array],
    layout: Layout,
    rule: Rule,
    device: D,
}

impl<D: Device> Inputs<'_, D> {
    fn tensor<S: Shape, E: Precision>(&self, position: usize) -> Result<Tensor<S, E, D>> {
        let (Array(sizes, elements), layout) = (&self.arrays[position], self.layout.of(position));
        layout.floats(elements, S::from_sizes(sizes), self.device)
    }
}

type Rank3 = (Dyn, Dyn, Dyn);
type Rank4 = (Dyn, Dyn, Dyn, Dyn);
type Rank5 = (Dyn, Dyn, Dyn, Dyn, Dyn);

macro_rules! convolutions {
    ($($op:ident $n:literal $shape:ident $combine:ident $(, $target:ident)?;)*) => {$(
        pub fn $op<E: Precision, D: Device, W: Windows<$n>, G: Grouping>(_: W, _: G) -> Op<D> {
            #[differentiable(wrt(x, weight, bias))]
            fn apply<W: Windows<$n>, G: Grouping, E: Float, D: Device>(
                x: &Tensor<$shape, E, D>,
                weight: &Tensor<$shape, E, D>,
                bias: &Vector<E, D>,
                $($target: $shape,)?
            ) -> Tensor<$shape, E, D> {
                x.$op(weight, Some(bias), W::default(), G::default() $(, $target)?).retype()
            }

            Op {
                definition: Definition::new($n, Rule::Windows(W::SWEEPS), Combine::$combine(G::COUNT)),
                run: |inputs| {
                    let (upstream, x) = (inputs.tensor(0)?, inputs.tensor(1)?);
                    let (weight, bias) = (inputs.tensor(2)?, inputs.tensor(3)?);
                    $(let $target = Tensor::shape(&upstream);)?
                    let (y, of) = apply::vjp::<W, G, E, D>(&x, &weight, &bias, $($target,)? &upstream)?;
                    Ok(vec![values(&y), values(&of.0), values(&of.1), values(&of.2)])
                },
            }
        }
    )*};
}

convolutions! {
    conv1d 1 Rank3 Convolve;
    conv2d 2 Rank4 Convolve;
    conv3d 3 Rank5 Convolve;
    conv_transpose2d 2 Rank4 Transposed, target;
}

macro_rules! in_windows {
    ($($op:ident $n:literal $shape:ident $combine:ident;)*) => {$(
        pub fn $op<E: Precision, D: Device, W: Windows<$n>>(_: W) -> Op<D> {
            #[differentiable(wrt(x))]
            fn apply<W: Windows<$n>, E: Float, D: Device>(x: &Tensor<$shape, E, D>) -> Tensor<$shape, E, D> {
                x.$op(W::default()).retype()
            }

            Op {
                definition: Definition::new($n, Rule::Windows(W::SWEEPS), Combine::$combine),
                run: |inputs| {
                    let (y, gradient) = apply::vjp::<W, E, D>(&inputs.tensor(1)?, &inputs.tensor(0)?)?;
                    Ok(vec![values(&y), values(&gradient)])
                },
            }
        }
    )*};
}

in_windows! {
    max_pool1d 1 Rank3 Max;
    max_pool2d 2 Rank4 Max;
    max_pool3d 3 Rank5 Max;
    avg_pool1d 1 Rank3 Sum;
    avg_pool2d 2 Rank4 Sum;
    avg_pool3d 3 Rank5 Sum;
}

/// These resize to the size of the upstream gradient.
macro_rules! to_size {
    ($($op:ident $shape:ident [$($axis:tt)*] $combine:ident $rule:ident $($option:ident)?;)*) => {$(
        pub fn $op<E: Precision, D: Device>($($option: bool)?) -> Op<D> {
            #[differentiable(wrt(x))]
            fn apply<E: Float, D: Device>(
                x: &Tensor<$shape, E, D>,
                to: $shape,
                $($option: bool)?
            ) -> Tensor<$shape, E, D> {
                x.$op(($(to.$axis,)*) $(, $option)?)
            }

            Op {
                definition: Definition::new([$($axis),*].len(), Rule::$rule $({ $option })?, Combine::$combine),
                run: |inputs| {
                    $(let $option = matches!(inputs.rule, Rule::Linear { align_corners: true });)?
                    let upstream = inputs.tensor::<$shape, E>(0)?;
                    let (y, gradient) = apply::vjp(&inputs.tensor(1)?, upstream.shape(), $($option,)? &upstream)?;
                    Ok(vec![values(&y), values(&gradient)])
                },
            }
        }
    )*};
}

to_size! {
    adaptive_max_pool1d Rank3 [2] Max Adaptive;
    adaptive_max_pool2d Rank4 [2 3] Max Adaptive;
    adaptive_max_pool3d Rank5 [2 3 4] Max Adaptive;
    adaptive_avg_pool1d Rank3 [2] Sum Adaptive;
    adaptive_avg_pool2d Rank4 [2 3] Sum Adaptive;
    adaptive_avg_pool3d Rank5 [2 3 4] Sum Adaptive;
    upsample_nearest2d Rank4 [2 3] Sum Nearest;
    upsample_bilinear2d Rank4 [2 3] Sum Linear align_corners;
}

/// An op, under the name of its case in scripts/fixtures/windows.py.
pub type Case<D> = (&'static str, Op<D>);

/// Between them, these run every kernel.
#[rustfmt::skip]
pub fn each_kernel<E: Precision, D: Device>() -> Vec<Case<D>> {
    vec![
        ("conv2d_grouped", conv2d::<E, _, _, _>((Window::<2, 3, 1>, Window::<3, 1, 2, 2>), Groups::<2>)),
        ("transposed", conv_transpose2d::<E, _, _, _>(Strided::<3, 2>, Ungrouped)),
        ("max_pool2d_overlapping", max_pool2d::<E, _, _>(Strided::<3, 2>)),
        ("avg_pool2d", avg_pool2d::<E, _, _>(Strided::<3, 2>)),
        ("adaptive_avg_pool2d", adaptive_avg_pool2d::<E, _>()),
        ("bilinear", upsample_bilinear2d::<E, _>(false)),
    ]
}

/// One case of every op.
#[rustfmt::skip]
pub fn each_op<E: Precision, D: Device>() -> Vec<Case<D>> {
    let others = [
        ("conv1d", conv1d::<E, _, _, _>(Window::<3, 2, 3, 2>, Ungrouped)),
        ("conv3d", conv3d::<E, _, _, _>((Window::<2>, Same::<3>, Strided::<1, 2>), Ungrouped)),
        ("max_pool1d", max_pool1d::<E, _, _>(Tiles::<5>)),
        ("max_pool3d_dilated", max_pool3d::<E, _, _>(Same::<2, 2>)),
        ("avg_pool1d", avg_pool1d::<E, _, _>(Tiles::<5>)),
        ("avg_pool3d", avg_pool3d::<E, _, _>(Tiles::<2>)),
        ("adaptive_max_pool1d", adaptive_max_pool1d::<E, _>()),
        ("adaptive_max_pool2d", adaptive_max_pool2d::<E, _>()),
        ("adaptive_max_pool3d", adaptive_max_pool3d::<E, _>()),
        ("adaptive_avg_pool1d", adaptive_avg_pool1d::<E, _>()),
        ("adaptive_avg_pool3d", adaptive_avg_pool3d::<E, _>()),
        ("nearest", upsample_nearest2d::<E, _>()),
    ];
    each_kernel::<E, D>().into_iter().chain(others).collect()
}

/// Every case, in `f32`.
#[rustfmt::skip]
pub fn each_case<D: Device>() -> Vec<Case<D>> {
    let others = [
        ("conv1d_even", conv1d::<f32, _, _, _>(Same::<4>, Ungrouped)),
        ("conv2d_same", conv2d::<f32, _, _, _>(Same::<3>, Ungrouped)),
        ("conv2d_strided", conv2d::<f32, _, _, _>(Strided::<3, 2>, Ungrouped)),
        ("conv2d_depthwise", conv2d::<f32, _, _, _>(Window::<3>, Groups::<2>)),
        ("transposed_grouped", conv_transpose2d::<f32, _, _, _>(Window::<2, 3, 0, 2>, Groups::<2>)),
        ("max_pool1d_edges", max_pool1d::<f32, _, _>(Tiles::<2>)),
        ("max_pool1d_padded_edges", max_pool1d::<f32, _, _>(Strided::<3, 3>)),
        ("max_pool2d_tiles", max_pool2d::<f32, _, _>(Tiles::<2>)),
        ("max_pool2d_remainder", max_pool2d::<f32, _, _>(Tiles::<2>)),
        ("bilinear_aligned", upsample_bilinear2d::<f32, _>(true)),
        ("bilinear_from_and_to_one", upsample_bilinear2d::<f32, _>(true)),
    ];
    each_op::<f32, D>().into_iter().chain(others).collect()
}
