//! Optimizer updates on the CPU.

use super::{Rule, Update};
use crate::Output;
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::scratch::{Scratch, TILE, tiles};
use crate::cpu::sink::{Sink, share_out};
use crate::cpu::source::Source;

pub(super) fn run(launch: Update<'_>, isa: Isa) {
    with_compute!(launch.weights.dtype, T => run_as::<T>(launch, isa));
}

fn run_as<T: Compute>(launch: Update<'_>, isa: Isa) {
    let rate = T::rounded(launch.learning_rate);
    match launch.rule {
        Rule::Sgd { momentum: 0.0, .. } => update(isa, launch, move |weight: T, gradient, []| {
            (weight - rate * gradient, [])
        }),
        Rule::Sgd { momentum, nesterov } => {
            let momentum = T::rounded(momentum);
            update(isa, launch, move |weight: T, gradient, [velocity]| {
                let velocity = momentum * velocity + gradient;
                let ahead = gradient + momentum * velocity;
                let direction = if nesterov { ahead } else { velocity };
                (weight - rate * direction, [velocity])
            });
        }
        Rule::Adam { betas, epsilon, .. } => {
            let [shrink, step_size, unbias, gain1, gain2, beta2, epsilon] =
                launch.adam_coefficients(betas, epsilon).map(T::rounded);
            update(isa, launch, move |weight: T, gradient, [first, second]| {
                let first = first + gain1 * (gradient - first);
                let second = beta2 * second + gain2 * gradient * gradient;
                let direction = first / (second.sqrt() * unbias + epsilon);
                (weight * shrink - step_size * direction, [first, second])
            });
        }
        Rule::RmsProp {
            alpha,
            epsilon,
            momentum,
            centered,
        } => {
            let coefficients = [launch.learning_rate, alpha, 1.0 - alpha, epsilon, momentum];
            let run = match (momentum != 0.0, centered) {
                (false, false) => rms_prop::<T, 1, false>,
                (true, false) => rms_prop::<T, 2, false>,
                (false, true) => rms_prop::<T, 2, true>,
                (true, true) => rms_prop::<T, 3, true>,
            };
            run(isa, launch, coefficients.map(T::rounded));
        }
    }
}

fn rms_prop<T: Compute, const N: usize, const CENTERED: bool>(
    isa: Isa,
    launch: Update<'_>,
    [rate, alpha, gain, epsilon, momentum]: [T; 5],
) {
    let rule = move |weight: T, gradient: T, mut moments: [T; N]| {
        moments[0] = alpha * moments[0] + gain * gradient * gradient;
        let mut variance = moments[0];
        if CENTERED {
            let mean = moments[N - 1] + gain * (gradient - moments[N - 1]);
            (moments[N - 1], variance) = (mean, variance - mean * mean);
            // Under a steady gradient, rounding takes the difference below zero.
            variance = if variance < T::ZERO {
                T::ZERO
            } else {
                variance
            };
        }
        let mut direction = gradient / (variance.sqrt() + epsilon);
        if let Some(velocity) = moments[1..N - usize::from(CENTERED)].first_mut() {
            *velocity = momentum * *velocity + direction;
            direction = *velocity;
        }
        (weight - rate * direction, moments)
    };
    update(isa, launch, rule);
}

/// Applies `rule`, from a weight, its gradient and its moments to the new weight and moments.
fn update<T: Compute, const N: usize>(
    isa: Isa,
    launch: Update<'_>,
    rule: impl Fn(T, T, [T; N]) -> (T, [T; N]) + Copy + Sync,
) {
    let decay = T::rounded(launch.coupled_decay());
    // Decay would take a weight that has no gradient down to the subnormal numbers, and leave it there.
    let least = match launch.weight_decay {
        0.0 => T::ZERO,
        _ => T::NEGLIGIBLE,
    };
    let Update {
        mut weights,
        master,
        mut moments,
        gradient,
        ..
    } = launch;
    assert_eq!(
        master.is_some(),
        weights.dtype != T::DTYPE,
        "only half types have a master"
    );
    let count = gradient.values.layout.sizes.count();
    assert_eq!(Sink::new(&mut weights).len(), count);
    if count == 0 {
        return;
    }
    let device_factor = gradient.device_factor.map_or(1.0, |one| one.host()[0]);
    let factor = T::rounded(gradient.factor * device_factor);
    let rule = move |weight: T, gradient: T, moments| {
        let gradient = factor * gradient;
        // Skipped at zero, where it would turn an infinite weight into NaN.
        let decayed = match decay == T::ZERO {
            true => gradient,
            false => gradient + decay * weight,
        };
        let (weight, moments) = rule(weight, decayed, moments);
        (zero_below(least, weight), moments)
    };

    let (exact, rounded) = match master {
        Some(master) => (exactly::<T>(master, count), Some(Sink::new(&mut weights))),
        None => (exactly(weights, count), None),
    };
    let moments: [_; N] = std::array::from_fn(|kind| {
        exactly::<T>(moments[kind].take().expect("the rule keeps it"), count)
    });
    let gradient = Source::new(gradient.values);
    let nanoseconds = count * (1 + N) / 6;
    share_out(
        &mut ((exact, rounded), moments),
        count,
        nanoseconds,
        |part, ((exact, rounded), moments)| {
            let mut spare = Scratch::new(TILE);
            for tile in tiles(0..part.len(), TILE) {
                let gradient = gradient.read(
                    isa,
                    part.start + tile.start..part.start + tile.end,
                    &mut spare,
                );
                let weights = &mut exact[tile.clone()];
                let moments = moments.each_mut().map(|values| &mut values[tile.clone()]);
                isa.run(
                    #[inline(always)]
                    |_| apply(weights, gradient, moments, rule),
                );
                if let Some(rounded) = rounded {
                    rounded.write(isa, tile.start, weights);
                }
            }
        },
    );
}

fn exactly<T: Compute>(output: Output<'_>, count: usize) -> &mut [T] {
    assert_eq!(output.dtype, T::DTYPE);
    let values = output.host();
    assert_eq!(values.len(), count);
    values
}

#[inline(always)]
fn apply<T: Compute, const N: usize>(
    weights: &mut [T],
    gradient: &[T],
    mut moments: [&mut [T]; N],
    rule: impl Fn(T, T, [T; N]) -> (T, [T; N]),
) {
    let len = weights.len();
    assert!(gradient.len() == len && moments.iter().all(|values| values.len() == len));
    for index in 0..len {
        let before = std::array::from_fn(|kind| moments[kind][index]);
        let (weight, after) = rule(weights[index], gradient[index], before);
        weights[index] = weight;
        for (values, value) in moments.iter_mut().zip(after) {
            // A decaying average would stick at a subnormal number, and slow every later step.
            values[index] = zero_below(T::MIN_POSITIVE, value);
        }
    }
}

#[inline(always)]
fn zero_below<T: Compute>(least: T, value: T) -> T {
    if value.abs() < least { T::ZERO } else { value }
}
