//! Views, joins, copies that rearrange, and reductions beyond sums.

use tapeless::Result;
use tapeless::prelude::*;

use super::Recording;
use crate::support::{Outcome, Precision, Vector, assert_close, on_each_device, values, vector};

const RECORDING: Recording = Recording(include_str!("shapes.txt"));

on_each_device!(
    in_f64,
    in_f32,
    in_half_types,
    strided_inputs_and_upstream_gradients,
    empty_long_and_ragged_axes,
    edge_points,
);

type Block<E, D> = Tensor<shape![Dyn, Dyn, Dyn], E, D>;

/// A result's elements, and its sizes.
type Flat<E, D> = (Vector<E, D>, Vec<usize>);

/// Defines `apply`, which runs a case by its name, and the list `CASES`.
macro_rules! cases {
    (|$x:ident, $a:ident, $b:ident, $c:ident| $($name:literal => $result:expr,)*) => {
        const CASES: &[&str] = &[$($name),*];

        #[differentiable(wrt($x))]
        fn apply<E: Float, D: Device>(name: &str, $x: &Block<E, D>) -> Flat<E, D> {
            let (Dyn($a), Dyn($b), Dyn($c)) = $x.shape();
            match name {
                $($name => {
                    let result = $result;
                    (result.reshape_as::<shape![Dyn]>(), no_grad!(result.sizes().to_vec()))
                })*
                _ => panic!("there is no case {name}"),
            }
        }
    };
}

cases! { |x, a, b, c|
    "narrow0" => x.narrow::<0, _>(a / 3, Dyn(a / 2)),
    "narrow1" => x.narrow::<1, _>(b / 3, Dyn(b / 2)),
    "narrow2" => x.narrow::<-1, _>(c / 3, Dyn(c / 2)),
    "overlapping" => x.narrow::<1, _>(0, Dyn(2)) + x.narrow::<1, _>(1, Dyn(2)),
    "split" => reversed(x.split::<2, _>(Dyn(4))).concat_all::<2, Dyn>(),
    "halves" => reversed(x.pad::<1, Dyn>(1, 0, 0.0).split::<1, _>(Dyn(b / 2 + 1))).concat_all::<1, Dyn>(),
    "split_in_part" => x.split::<2, _>(Const::<2>).remove(1),
    "unbind" => x.unbind::<1>().stack::<0, Const<3>>(),
    "unbind_pair" => [x.clone(), -x].stack::<1, Dyn>().unbind::<1>().remove(1),
    "unbind_in_part" => x.unbind::<2>().remove(4),
    "concat0" => x.narrow::<0, _>(a / 3, Dyn(a / 2)).concat::<0, Dyn, _>(x),
    "concat1" => x.concat::<1, Dyn, _>(x.narrow::<1, _>(b / 3, Dyn(b / 2))),
    "concat2" => x.concat::<-1, Dyn, _>(x.narrow::<2, _>(c / 3, Dyn(c / 2))),
    "stack_last" => [x.clone(), -x].stack::<-1, Dyn>(),
    "pad1" => x.pad::<1, Dyn>(2, 1, -1.5),
    "pad2" => x.pad::<2, Const<9>>(0, 3, 0.0),
    "permute" => x.permute::<2, 0, -2>(),
    "squeeze" => x.narrow::<1, _>(1, Dyn(1)).squeeze::<1>(),
    "squeeze_new" => x.t().unsqueeze::<1>().squeeze::<1>(),
    "flatten_any" => x.t().flatten::<1, Dyn>(),
    "two_heads" => x.concat::<2, Dyn, _>(-x).split_heads(Dyn(2)).flip::<1>().merge_heads(),
    "flatten" => x.t().flatten::<1, Const<18>>(),
    "broadcast" => x.unsqueeze::<1>().broadcast_to((Dyn(2), Dyn(a), Dyn(2), Dyn(b), Dyn(c))),
    "split_heads" => x.split_heads(Const::<2>),
    "merge_heads" => x.split_heads(Dyn(3)).flip::<1>().merge_heads(),
    "flip0" => x.flip::<0>(),
    "flip1" => x.flip::<1>(),
    "flip2" => x.flip::<-1>(),
    "tril" => x.tril(0),
    "tril_above" => x.tril(2),
    "tril_far" => x.tril(isize::MIN),
    "triu" => x.triu(1),
    "triu_below" => x.triu(-1),
    "cumsum0" => x.cumsum::<0>(),
    "cumsum1" => x.cumsum::<1>(),
    "cumsum2" => x.cumsum::<-1>(),
    "var" => x.var(1),
    "var1" => x.var_axis::<1>(0),
    "var_keep" => x.var_keep::<2>(2),
    "std" => x.std(0),
    "std1" => x.std_axis::<1>(0),
    "std2" => x.std_axis::<2>(1),
    "norm" => x.norm(),
    "norm1" => x.norm_axis::<1>(),
    "norm_keep" => x.norm_keep::<0>(),
    "logsumexp" => x.logsumexp(),
    "logsumexp1" => x.logsumexp_axis::<1>(),
    "logsumexp_keep" => x.logsumexp_keep::<2>(),
}

#[differentiable]
fn reversed<E: Float, D: Device>(pieces: Vec<Block<E, D>>) -> Vec<Block<E, D>> {
    pieces.into_iter().rev().collect()
}

fn upstream<E: Precision, D: Device>(name: &str, device: D) -> Vector<E, D> {
    vector(&RECORDING.elements(&format!("{name}.upstream")), device)
}

/// Checks every case, with its operands laid out by the two functions.
fn check_all<E: Precision, D: Device>(
    device: D,
    input: fn(Block<E, D>) -> Block<E, D>,
    gradient: fn(Vector<E, D>) -> Vector<E, D>,
) -> Outcome {
    let x = input(RECORDING.tensor("x", (Dyn(2), Dyn(3), Dyn(6)), device)?);
    for name in CASES {
        let ((result, _), gradient) = apply::vjp(name, &x, &gradient(upstream(name, device)))?;
        RECORDING.assert_accurate::<E>(name, &[values(&result), values(&gradient)], 4.0);
    }
    Ok(())
}

fn in_f64<D: Device>(device: D) -> Outcome {
    check_all::<f64, D>(device, |x| x, |upstream| upstream)
}

/// The census of kernels finds this test by its name.
fn in_f32<D: Device>(device: D) -> Outcome {
    check_all::<f32, D>(device, |x| x, |upstream| upstream)
}

fn in_half_types<D: Device>(device: D) -> Outcome {
    check_all::<f16, D>(device, |x| x, |upstream| upstream)?;
    check_all::<bf16, D>(device, |x| x, |upstream| upstream)
}

fn strided_inputs_and_upstream_gradients<D: Device>(device: D) -> Outcome {
    // Reversed in memory, misaligned, and with NaN in the gaps.
    let scattered = |x: Block<f32, D>| {
        let padded = x.transpose::<0, 2>().pad::<2, Dyn>(1, 2, f64::NAN);
        padded.narrow::<2, _>(1, Dyn(2)).transpose::<0, 2>()
    };
    let spaced = |upstream: Vector<f32, D>| {
        let padded = upstream.unsqueeze::<1>().pad::<1, Dyn>(1, 0, f64::NAN);
        padded.unbind::<1>().remove(1)
    };
    check_all(device, scattered, spaced)
}

/// As `pattern` in the script.
fn pattern(count: usize, step: usize) -> Vec<f64> {
    let element = |position| ((position * step % 67) as f64 - 33.0) / 16.0;
    (0..count).map(element).collect()
}

fn digest(elements: &[f64]) -> f64 {
    let terms = elements.iter().zip(pattern(elements.len(), 7));
    terms
        .map(|(element, weight)| element * (weight + 3.0))
        .sum()
}

fn empty_long_and_ragged_axes<D: Device>(device: D) -> Outcome {
    let labels = RECORDING
        .0
        .lines()
        .filter_map(|line| line.split(' ').next());
    let mut checked = 0;
    for (label, (name, sizes)) in labels.filter_map(|label| Some((label, label.split_once('@')?))) {
        let sizes: Vec<usize> = sizes.split(',').map(|size| size.parse().unwrap()).collect();
        let shape = (Dyn(sizes[0]), Dyn(sizes[1]), Dyn(sizes[2]));
        let x = Tensor::from_slice(&pattern(sizes.iter().product(), 29), shape, device)?;
        let expected = RECORDING.numbers(label);
        let count = expected[2..].iter().product::<f64>() as usize;
        let ((result, sizes), gradient) =
            apply::vjp(name, &x, &vector(&pattern(count, 13), device))?;
        assert_eq!(sizes, RECORDING.indices(label)[2..], "{label}");
        assert_eq!(gradient.sizes(), x.sizes(), "{label}");
        let found = [digest(&result.to_vec()?), digest(&gradient.to_vec()?)];
        assert_close(&found, &expected[..2], 1e-10, label);
        checked += 1;
    }
    assert!(checked > 100);
    Ok(())
}

fn edge_points<D: Device>(device: D) -> Result<()> {
    let x: Block<f64, D> = RECORDING.tensor("edges", (Dyn(1), Dyn(6), Dyn(3)), device)?;
    for case in ["std2", "norm_keep", "logsumexp_keep", "cumsum2", "tril"] {
        let name = format!("edges.{case}");
        let ((result, _), gradient) = apply::vjp(case, &x, &upstream(&name, device))?;
        assert_close(&values(&result), &RECORDING.numbers(&name), 1e-12, &name);
        let name = format!("{name}.gradient0");
        assert_close(&values(&gradient), &RECORDING.numbers(&name), 1e-12, &name);
    }
    Ok(())
}
