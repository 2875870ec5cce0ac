//! Every elementwise op at ordinary and edge points: values in each float type, gradients in `f64`.

use std::any::type_name;

use tapeless::prelude::*;

use super::{Recording, tolerance};
use crate::support::{Outcome, Precision, Vector, on_each_device, values, vector};

const RECORDING: Recording = Recording(include_str!("elementwise.txt"));

fn operands<const ARITY: usize, E: Precision, D: Device>(device: D) -> [Vector<E, D>; ARITY] {
    let elements = |position| RECORDING.elements(&format!("operands{ARITY}.{position}"));
    std::array::from_fn(|position| vector(&elements(position), device))
}

/// Fails unless each element is within [`tolerance`] of the recorded one, relative to at least
/// `least_scale`. It lists every point that is not.
fn assert_recorded<E: Precision>(found: &[f64], name: &str, arity: usize, least_scale: f64) {
    let operand = |position| RECORDING.numbers(&format!("operands{arity}.{position}"));
    let operands: Vec<_> = (0..arity).map(operand).collect();
    let expected = RECORDING.elements::<E>(name);
    assert_eq!(found.len(), expected.len(), "{name}: lengths");
    let mut misses = String::new();
    for (point, (&found, expected)) in found.iter().zip(expected).enumerate() {
        let expected = expected.to_f64();
        let allowed = tolerance::<E>() * expected.abs().max(least_scale).max(E::MIN_POSITIVE);
        let same = found == expected || (found.is_nan() && expected.is_nan());
        if !(same || expected.is_finite() && (found - expected).abs() <= allowed) {
            let at: Vec<_> = operands.iter().map(|operand| operand[point]).collect();
            misses += &format!("\n  at {at:?}: {found:?}, not {expected:?}");
        }
    }
    assert!(misses.is_empty(), "{name} in {}:{misses}", type_name::<E>());
}

/// One test per line: `name(operands) = body;`. The error of a value is relative to that value,
/// unless `scale` names something larger for a formula that cancels.
macro_rules! recorded {
    ($($name:ident $operands:tt = $body:expr $(, scale $scale:literal)?;)*) => {
        $(recorded!(@test $name $operands $operands $body, 0.0 $(+ $scale)?);)*
        on_each_device!($($name),*);
    };
    (@test $name:ident $wrt:tt ($($operand:ident),+) $body:expr, $scale:expr) => {
        fn $name<D: Device>(device: D) -> Outcome {
            const ARITY: usize = [$(stringify!($operand)),+].len();

            fn check_values<E: Precision, D: Device>(device: D) {
                let [$($operand),+] = &operands::<ARITY, E, D>(device);
                assert_recorded::<E>(&values(&$body), stringify!($name), ARITY, $scale);
            }

            #[differentiable(wrt $wrt)]
            fn function<D: Device>($($operand: &Vector<f64, D>),+) -> Vector<f64, D> {
                $body
            }

            check_values::<f64, D>(device);
            check_values::<f32, D>(device);
            check_values::<f16, D>(device);
            check_values::<bf16, D>(device);

            let [$($operand),+] = &operands(device);
            let upstream = vector(&RECORDING.numbers(&format!("upstream{ARITY}")), device);
            #[allow(unused_parens)]
            let (_, ($($operand),+)) = function::vjp($($operand,)+ &upstream)?;
            for (position, gradient) in [$($operand),+].iter().enumerate() {
                // Many derivatives cancel, as `1 - tanh²` does, so their errors are relative to
                // the upstream gradient.
                let name = format!("{}.gradient{position}", stringify!($name));
                let scale = values(&upstream).into_iter().fold(0.0, f64::max);
                assert_recorded::<f64>(&values(gradient), &name, ARITY, scale);
            }
            Ok(())
        }
    };
}

recorded! {
    neg(x) = -x;
    abs(x) = x.abs();
    sign(x) = x.sign();
    floor(x) = x.floor();
    ceil(x) = x.ceil();
    square(x) = x.square();
    sqrt(x) = x.sqrt();
    rsqrt(x) = x.rsqrt();
    recip(x) = x.recip();
    exp(x) = x.exp();
    expm1(x) = x.expm1();
    log(x) = x.log();
    log1p(x) = x.log1p();
    sin(x) = x.sin();
    cos(x) = x.cos();
    tanh(x) = x.tanh();
    erf(x) = x.erf();
    sigmoid(x) = x.sigmoid();
    logsigmoid(x) = x.logsigmoid();
    relu(x) = x.relu();
    leaky_relu(x) = x.leaky_relu(0.2);
    elu(x) = x.elu();
    softplus(x) = x.softplus();
    silu(x) = x.silu();
    gelu(x) = x.gelu(), scale 1.0;
    gelu_tanh(x) = x.gelu_tanh(), scale 1.0;
    cube(x) = x.pow(3);
    with_numbers(x) = 3.0 - 2.0 / x * 0.25;
    clamp_to_numbers(x) = x.clamp(-2, 0.75);
    add(x, y) = x + y;
    sub(x, y) = x - y;
    mul(x, y) = x * y;
    div(x, y) = x / y;
    pow(x, y) = x.pow(y);
    maximum(x, y) = x.maximum(y);
    minimum(x, y) = x.minimum(y);
    select(x, y) = x.gt(0).select(x, y);
    clamp(x, low, high) = (x + 0.25).clamp(low, high);
}
