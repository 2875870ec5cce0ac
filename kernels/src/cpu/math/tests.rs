use super::*;
use crate::cpu::isa::Isa;

struct Function {
    name: &'static str,
    apply: fn(Isa, &mut [f32]),
    exact: fn(f64) -> f64,
    /// The bounds in the module's table: with fused multiply-adds, and without.
    bounds: [f64; 2],
}

macro_rules! function {
    ($name:ident, $exact:expr, $bounds:expr) => {
        Function {
            name: stringify!($name),
            apply: |isa, values| {
                isa.run(
                    #[inline(always)]
                    |isa| {
                        for x in values {
                            *x = if isa.has_fma() {
                                $name::<true>(*x)
                            } else {
                                $name::<false>(*x)
                            };
                        }
                    },
                )
            },
            exact: $exact,
            bounds: $bounds,
        }
    };
}

const FUNCTIONS: [Function; 7] = [
    function!(exp, f64::exp, [1.06, 1.04]),
    function!(expm1, f64::exp_m1, [1.61, 1.74]),
    function!(log, f64::ln, [1.27, 1.27]),
    function!(log1p, f64::ln_1p, [1.28, 1.34]),
    function!(tanh, f64::tanh, [2.52, 2.50]),
    function!(sigmoid, exact_sigmoid, [2.49, 2.49]),
    function!(erf, libm::erf, [1.47, 1.72]),
];

/// Zero from where the power of two in [`sigmoid`] overflows.
fn exact_sigmoid(x: f64) -> f64 {
    let overflow = 128.5 / f64::from(LOG2_E);
    if -x > overflow {
        0.0
    } else {
        1.0 / (1.0 + (-x).exp())
    }
}

/// The error in units in the last place. A wrong sign, NaN or infinity is infinitely wrong.
fn error(actual: f32, exact: f64) -> f64 {
    let nearest = exact as f32;
    if !nearest.is_finite() || !actual.is_finite() {
        let same = actual == nearest || (actual.is_nan() && nearest.is_nan());
        return if same { 0.0 } else { f64::INFINITY };
    }
    if actual.is_sign_negative() != exact.is_sign_negative() {
        return f64::INFINITY;
    }
    let binade = f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits());
    let unit = binade.max(f32::MIN_POSITIVE.into()) * f64::from(f32::EPSILON);
    (f64::from(actual) - exact).abs() / unit
}

/// Prints each function's largest error on each instruction set, and asserts the bounds.
fn check(inputs: impl Iterator<Item = f32> + Clone) {
    let isas = Isa::available();
    let mut within_bounds = true;
    for Function {
        name,
        apply,
        exact,
        bounds,
    } in FUNCTIONS
    {
        let mut worst = vec![(0.0, 0.0); isas.len()];
        let mut inputs = inputs.clone().peekable();
        while inputs.peek().is_some() {
            let batch: Vec<f32> = inputs.by_ref().take(1024).collect();
            let exact: Vec<f64> = batch.iter().map(|&x| exact(x.into())).collect();
            for (&isa, worst) in isas.iter().zip(&mut worst) {
                let mut actual = batch.clone();
                apply(isa, &mut actual);
                for ((&x, &actual), &exact) in batch.iter().zip(&actual).zip(&exact) {
                    let error = error(actual, exact);
                    if error > worst.0 {
                        *worst = (error, x);
                    }
                }
            }
        }
        for (isa, (error, x)) in isas.iter().zip(worst) {
            println!("{name} on {:?}: {error:.3} ULP at {x:e}", isa.level());
            within_bounds &= error <= bounds[usize::from(!isa.has_fma())];
        }
    }
    assert!(within_bounds);
}

#[test]
fn bounds_hold_on_a_dense_sample() {
    check((0..=u32::MAX).step_by(2039).map(f32::from_bits));
}

#[test]
fn bounds_hold_around_the_edges() {
    let (overflow, subnormal, underflow) = (f32::MAX.ln(), f32::MIN_POSITIVE.ln(), 150.0 * LN_2);
    let edges = [
        0.0,
        f32::MIN_POSITIVE,
        f32::EPSILON / 4.0,
        1.0,
        4.0,
        10.0,
        20.0,
        overflow,
        subnormal,
        underflow,
        128.5 * LN_2,
        176.0,
        f32::INFINITY,
    ];
    let around = |edge: f32| {
        (-64..=64).map(move |step| f32::from_bits(edge.to_bits().wrapping_add_signed(step)))
    };
    check(edges.into_iter().flat_map(around).flat_map(|x| [x, -x]));
}

#[test]
fn results_that_formulas_rely_on_are_exact() {
    fn check<const FMA: bool>() {
        assert_eq!([0.0, f32::NEG_INFINITY].map(exp::<FMA>), [1.0, 0.0]);
        assert_eq!([0.0, f32::NEG_INFINITY].map(expm1::<FMA>), [0.0, -1.0]);
        assert_eq!([log::<FMA>(1.0), log1p::<FMA>(0.0)], [0.0; 2]);
        assert_eq!(
            [f32::NEG_INFINITY, 0.0, f32::INFINITY].map(sigmoid::<FMA>),
            [0.0, 0.5, 1.0]
        );
        for saturating in [tanh::<FMA>, erf::<FMA>] {
            assert_eq!(
                [0.0, 10.0, f32::NEG_INFINITY].map(saturating),
                [0.0, 1.0, -1.0]
            );
        }
    }
    check::<true>();
    check::<false>();
}

#[test]
fn a_probability_is_the_exponential_until_that_is_negligible() {
    fn check<const FMA: bool>() {
        for x in (0..=u32::MAX).step_by(2039).map(f32::from_bits) {
            match x {
                ..-69.0 => assert_eq!(probability::<FMA>(x), 0.0),
                ..=88.0 => assert_eq!(probability::<FMA>(x), exp::<FMA>(x), "at {x}"),
                ..89.0 => {}
                _ => assert!(!probability::<FMA>(x).is_finite(), "at {x}"),
            }
        }
        assert_eq!(probability::<FMA>(f32::NEG_INFINITY), 0.0);
        assert!(probability::<FMA>(f32::NAN).is_nan());
    }
    check::<true>();
    check::<false>();
}

#[test]
#[ignore = "takes minutes"]
fn bounds_hold_on_every_input() {
    check((0..=u32::MAX).map(f32::from_bits));
}
