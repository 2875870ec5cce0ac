//! Schedules and groups, and settings that are out of range.

use tapeless::ErrorKind::InvalidArgument;
use tapeless::prelude::*;

use super::{PYTORCH, assert_refused, gradients, weights};
use crate::support::{Outcome, assert_close, values};

#[test]
fn schedules_follow_pytorch() {
    for (name, schedule) in [
        ("cosine", Schedule::cosine(10)),
        ("warm_cosine", Schedule::cosine(10).warm_up(3).floor(0.1)),
        ("warm_linear", Schedule::linear(10).warm_up(3)),
        ("warm_constant", Schedule::constant().warm_up(4)),
        ("step", Schedule::step(3, 0.5)),
    ] {
        let found: Vec<_> = (0..=10).map(|step| schedule.factor(step)).collect();
        let expected = PYTORCH.numbers(&format!("schedule.{name}"));
        assert_close(&found, &expected, 1e-15, name);
    }
}

#[test]
fn a_schedule_stays_at_its_floor() {
    for schedule in [
        Schedule::cosine(10),
        Schedule::linear(10).warm_up(10),
        Schedule::cosine(2).warm_up(5),
        Schedule::step(1, 0.5),
    ] {
        let late = [10, 15, u64::MAX].map(|step| schedule.floor(0.25).factor(step));
        assert_eq!(late, [0.25; 3], "{schedule:?}");
    }
}

#[test]
fn the_last_group_with_a_setting_decides_it() -> Outcome {
    let mut weights = weights::<f32, _>(&[8.0], Cpu);
    let group = || ParamGroup::of(&weights);
    let mut sgd = Sgd::new(1.0)
        .weight_decay(9.0)
        .group(group().rate_factor(9.0).weight_decay(0.25))
        .group(group().rate_factor(0.5));
    let gradients = gradients(&weights, &[4.0])?;
    sgd.step(&mut weights, &gradients)?;
    assert_eq!(values(&weights), [5.0]);
    Ok(())
}

#[test]
fn a_bad_setting_changes_no_weight_and_is_no_step() -> Outcome {
    let mut weights = weights::<f32, _>(&[1.0], Cpu);
    let gradients = gradients(&weights, &[1.0])?;
    let (base, all) = (|| RmsProp::new(0.1), || ParamGroup::of(&weights));
    let none = ParamGroup::matching(&weights, |name, _| name == "wieght");
    let foreign = ParamGroup::of(&weights.clone());
    let scheduled = |schedule| base().schedule(schedule);
    for (mut optimizer, words) in [
        (base().alpha(1.0), "alpha is 1,"),
        (base().eps(-1.0), "eps is -1"),
        (base().momentum(f64::NAN), "momentum is NaN"),
        (base().group(all()).group(none), "number 2 has no param"),
        (base().group(foreign), "that this model does not"),
        (base().group(all().rate_factor(-1.0)), "of a group is -1"),
        (base().group(all().weight_decay(-2.0)), "of a group is -2"),
        (scheduled(Schedule::cosine(0)), "steps is 0"),
        (scheduled(Schedule::step(0, 0.5)), "steps is 0"),
        (scheduled(Schedule::step(1, -0.5)), "factor is -0.5"),
        (scheduled(Schedule::linear(9).floor(2.0)), "floor is 2"),
    ] {
        let outcome = optimizer.step(&mut weights, &gradients);
        assert_refused(outcome, InvalidArgument, words);
        assert_eq!((optimizer.steps(), values(&weights)), (0, vec![1.0]));
    }
    Ok(())
}
