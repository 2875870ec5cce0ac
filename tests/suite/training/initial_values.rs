//! The initialisers.

use std::f64::consts::SQRT_2;

use tapeless::ErrorKind::InvalidArgument;
use tapeless::prelude::*;

use super::{PYTORCH, assert_refused, gradients, weights};
use crate::classifier::Classifier;
use crate::support::{Outcome, assert_close, on_each_device, values};

on_each_device!(
    each_scheme_has_the_spread_of_pytorch,
    orthogonal_weights_are_orthogonal,
    only_the_chosen_parameters_change,
    new_values_replace_the_masters,
);

fn each_scheme_has_the_spread_of_pytorch<D: Device>(device: D) -> Outcome {
    let (gain, shape) = (SQRT_2, (Dyn(48), Dyn(16), Dyn(3), Dyn(3)));
    let (low, high) = (-1.0, 3.0);
    for (name, init) in [
        ("uniform", Init::Uniform { low, high }),
        ("normal", Init::Normal { std: 0.02 }),
        ("truncated_normal", Init::TruncatedNormal { std: 0.5 }),
        ("xavier_uniform", Init::XavierUniform { gain: 2.0 }),
        ("xavier_normal", Init::XavierNormal { gain: 1.0 }),
        (
            "kaiming_uniform",
            Init::KaimingUniform { gain, fan: Fan::In },
        ),
        (
            "kaiming_normal",
            Init::KaimingNormal {
                gain,
                fan: Fan::Out,
            },
        ),
        ("orthogonal", Init::Orthogonal { gain: 2.0 }),
    ] {
        let found = values(&init.tensor::<_, f32, D>(shape, &mut Rng::new(0), device)?);
        let mean = |of: fn(f64) -> f64| found.iter().map(|&it| of(it)).sum::<f64>() / 6912.0;
        let expected = PYTORCH.numbers(&format!("init.{name}"));
        let ratios = [
            mean(|it| it * it).sqrt() / expected[0],
            mean(f64::abs) / expected[1],
        ];
        // Three standard errors of 6,912 values. Normal and uniform differ by 8% in the second.
        assert_close(&ratios, &[1.0; 2], 0.027, name);
        if let Init::TruncatedNormal { .. } = init {
            let largest = found.iter().fold(0.0, |largest, it| it.abs().max(largest));
            assert!((0.99..=1.0).contains(&largest), "{largest}");
        }
    }
    Ok(())
}

fn orthogonal_weights_are_orthogonal<D: Device>(device: D) -> Outcome {
    for (rows, columns) in [(3, 7), (7, 3), (3, 3)] {
        let (init, shape) = (Init::Orthogonal { gain: 2.0 }, (Dyn(rows), Dyn(columns)));
        let matrix = init.tensor::<_, f64, D>(shape, &mut Rng::new(0), device)?;
        let wide = if rows > columns { matrix.t() } else { matrix };
        let identity = [4.0, 0.0, 0.0, 0.0, 4.0, 0.0, 0.0, 0.0, 4.0];
        assert_close(&values(&wide.matmul(wide.t())), &identity, 1e-14, "product");
    }
    let empty = Init::Orthogonal { gain: 1.0 };
    let empty = empty.tensor::<_, f64, D>((Dyn(0), Dyn(3)), &mut Rng::new(0), device)?;
    assert_eq!(empty.sizes(), [0, 3]);
    Ok(())
}

fn only_the_chosen_parameters_change<D: Device>(device: D) -> Outcome {
    let rng = &mut Rng::new(0);
    let mut model = Classifier::<f32, D>::new([2, 3, 2], rng, device)?;
    let (before, stream) = (model.weights(), rng.clone());
    let xavier = Init::XavierNormal { gain: 1.0 };
    let outcome = xavier.apply(&mut model, rng);
    assert_refused(outcome, InvalidArgument, "`hidden.bias` has sizes [3]");
    let outcome = xavier.apply_matching(&mut model, rng, |name, _| name == "wieght");
    assert_refused(outcome, InvalidArgument, "no parameter");
    let outcome = Init::Normal { std: -1.0 }.apply(&mut model, rng);
    assert_refused(outcome, InvalidArgument, "not negative");
    assert_eq!((&model.weights(), &*rng), (&before, &stream));

    xavier.apply_matching(&mut model.hidden, rng, |_, sizes| sizes.len() == 2)?;
    Init::Constant(0.5).apply_matching(&mut model, rng, |name, _| name == "out.bias")?;
    let after = model.weights();
    assert!(after[0] != before[0] && after[1..3] == before[1..3] && *rng != stream);
    assert_eq!(after[3], [0.5; 2]);
    Ok(())
}

fn new_values_replace_the_masters<D: Device>(device: D) -> Outcome {
    let (mut weights, mut sgd) = (weights::<bf16, D>(&[1.0], device), Sgd::new(0.5));
    let gradients = gradients(&weights, &[1.0])?;
    sgd.step(&mut weights, &gradients)?;
    Init::Constant(8.0).apply(&mut weights, &mut Rng::new(0))?;
    sgd.step(&mut weights, &gradients)?;
    assert_eq!(values(&weights), [7.5]);
    Ok(())
}
