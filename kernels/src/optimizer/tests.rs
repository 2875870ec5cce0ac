use super::*;
use crate::DType;
use crate::cpu::testing::{Array, FLOATS, contiguous};

const RATE: f64 = 0.125;

const ADAMW: Rule = Rule::Adam {
    betas: (0.9, 0.999),
    epsilon: 1e-8,
    decoupled: true,
};

/// A parameter with the state of any optimizer.
struct State {
    weights: Array,
    master: Option<Array>,
    moments: [Array; MOST_MOMENTS],
    steps: u64,
}

impl State {
    fn new(weights: Array) -> Self {
        let (compute, layout) = (weights.dtype.compute(), weights.layout);
        Self {
            master: (compute != weights.dtype)
                .then(|| Array::new(compute, &layout.sizes, &weights.values())),
            moments: [(); MOST_MOMENTS].map(|()| Array::from_fn(compute, layout, |_| 0.0)),
            weights,
            steps: 0,
        }
    }

    /// The two factors of the gradient cancel.
    fn step(&mut self, isa: Isa, rule: Rule, gradient: &Array, weight_decay: f64) {
        self.steps += 1;
        let device_factor = Array::new(DType::F64, &[], &[0.25]);
        let launch = Update {
            weights: self.weights.output(),
            master: self.master.as_mut().map(Array::output),
            moments: self.moments.each_mut().map(|moment| Some(moment.output())),
            gradient: Gradient {
                values: gradient.input(),
                factor: 4.0,
                device_factor: Some(device_factor.input()),
            },
            rule,
            step: self.steps,
            learning_rate: RATE,
            weight_decay,
        };
        cpu::run(launch, isa);
    }
}

/// Runs three steps of `rule`, and of `reference` on each weight with its moments.
fn check(rule: Rule, weight_decay: f64, reference: impl Fn(&mut [f64; 4], f64, u64)) {
    for (count, dtype) in [0, 1, 77, 130_001]
        .into_iter()
        .flat_map(|count| FLOATS.map(|dtype| (count, dtype)))
    {
        let weights = Array::noise(dtype, contiguous(&[count]), 0);
        let gradients = [1, 2, 3].map(|step| (step, Array::noise(dtype, weights.layout, step)));
        let mut expected: Vec<_> = weights
            .values()
            .into_iter()
            .map(|weight| [weight, 0.0, 0.0, 0.0])
            .collect();
        for (step, gradient) in &gradients {
            for (element, gradient) in expected.iter_mut().zip(gradient.values()) {
                reference(element, gradient, *step);
            }
        }
        let expected: Vec<_> = expected.iter().map(|[weight, ..]| *weight).collect();
        for isa in Isa::available() {
            let mut state = State::new(weights.clone());
            for (_, gradient) in &gradients {
                state.step(isa, rule, gradient, weight_decay);
            }
            state.weights.assert_near(&expected, 8.0);
            state
                .master
                .inspect(|master| master.assert_near(&expected, 8.0));
        }
    }
}

#[test]
fn sgd_follows_pytorch() {
    for (momentum, nesterov, decay) in [(0.0, false, 0.0), (0.9, false, 0.1), (0.9, true, 0.1)] {
        let rule = Rule::Sgd { momentum, nesterov };
        check(rule, decay, |[weight, velocity, ..], gradient, _| {
            let gradient = gradient + decay * *weight;
            *velocity = momentum * *velocity + gradient;
            *weight -= match nesterov {
                true => RATE * (gradient + momentum * *velocity),
                false => RATE * *velocity,
            };
        });
    }
}

#[test]
fn adamw_follows_pytorch() {
    check(ADAMW, 0.1, |[weight, first, second, _], gradient, step| {
        *first = 0.9 * *first + 0.1 * gradient;
        *second = 0.999 * *second + (1.0 - 0.999) * gradient * gradient;
        let mean = *first / (1.0 - 0.9f64.powi(step as i32));
        let variance = *second / (1.0 - 0.999f64.powi(step as i32));
        *weight -= RATE * (0.1 * *weight + mean / (variance.sqrt() + 1e-8));
    });
}

fn rms_prop(momentum: f64, centered: bool) -> Rule {
    Rule::RmsProp {
        alpha: 0.75,
        epsilon: 1e-8,
        momentum,
        centered,
    }
}

#[test]
fn rms_prop_follows_pytorch() {
    for (momentum, centered) in [(0.0, false), (0.5, true)] {
        let rule = rms_prop(momentum, centered);
        check(rule, 0.0, |[weight, square, velocity, mean], slope, _| {
            *square = 0.75 * *square + 0.25 * slope * slope;
            *mean = 0.75 * *mean + 0.25 * slope;
            let variance = *square - if centered { *mean * *mean } else { 0.0 };
            *velocity = momentum * *velocity + slope / (variance.sqrt() + 1e-8);
            *weight -= RATE * *velocity;
        });
    }
}

#[test]
fn centered_rms_prop_survives_a_steady_gradient() {
    let gradient = Array::noise(DType::F32, contiguous(&[64]), 1);
    let mut state = State::new(gradient.clone());
    for _ in 0..200 {
        state.step(Isa::best(), rms_prop(0.0, true), &gradient, 0.0);
    }
    assert!(state.weights.values().into_iter().all(f64::is_finite));
}

#[test]
fn half_adam_survives_a_zero_gradient() {
    let mut state = State::new(Array::new(DType::F16, &[2], &[1.0, -2.0]));
    let gradient = Array::new(DType::F16, &[2], &[0.0, 0.5]);
    state.step(Isa::best(), ADAMW, &gradient, 0.0);
    state.weights.assert_near(&[1.0, -2.125], 0.0);
}

#[test]
fn moments_decay_to_zero_without_turning_subnormal() {
    let [first, later] = [1e-17, 0.0].map(|gradient| Array::new(DType::F32, &[1], &[gradient]));
    let mut state = State::new(first.clone());
    for step in 1..3000 {
        let gradient = if step == 1 { &first } else { &later };
        state.step(Isa::best(), ADAMW, gradient, 0.0);
        assert!(
            state
                .moments
                .iter()
                .all(|moment| !(moment.values()[0] as f32).is_subnormal())
        );
    }
    assert_eq!(state.moments.map(|moment| moment.values()[0]), [0.0; 3]);
}
