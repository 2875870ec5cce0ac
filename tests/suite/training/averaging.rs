//! The moving average of a model.

use tapeless::ErrorKind::{InvalidArgument, SizeMismatch};
use tapeless::Mode;
use tapeless::prelude::*;

use super::{Weights, assert_refused, rounded, weights};
use crate::support::{Outcome, alone, on_each_device, values, vector};

on_each_device!(
    the_average_follows_parameters_and_copies_buffers,
    a_half_average_moves_by_less_than_its_last_digit,
    an_unchanged_parameter_takes_no_memory,
    a_refused_update_leaves_the_average,
);

#[derive(Module)]
struct Network<D: Device> {
    gain: Weights<f32, D>,
    statistic: Buffer<shape![Dyn], f32, D>,
    mode: Mode,
}

fn the_average_follows_parameters_and_copies_buffers<D: Device>(device: D) -> Outcome {
    let mut model = Network {
        gain: weights(&[0.0], device),
        statistic: Buffer::new(vector(&[0.0], device)),
        mode: Mode::Train,
    };
    let mut ema = Ema::new(&model, 0.75);
    model.gain.set(vector(&[16.0], device))?;
    model.statistic.set(vector(&[5.0], device))?;
    ema.update(&model)?;
    let taken = ema.model().gain.detach();
    ema.update(&model)?;
    assert_eq!(values(&taken), [4.0]);
    assert_eq!(values(&ema.model().gain), [7.0]);
    assert_eq!(values(&ema.model().statistic.get()), [5.0]);
    assert_eq!((ema.model().mode, model.mode), (Mode::Eval, Mode::Train));
    assert_eq!(values(&model.gain), [16.0]);
    Ok(())
}

/// In `bf16`, 1 + 0.001 is 1.
fn a_half_average_moves_by_less_than_its_last_digit<D: Device>(device: D) -> Outcome {
    let mut model = weights::<bf16, D>(&[1.0], device);
    let mut ema = Ema::new(&model, 0.999);
    model.set(rounded(&[2.0], device))?;
    (0..50).try_for_each(|_| ema.update(&model))?;
    let expected = bf16::from_f64(2.0 - 0.999f64.powi(50));
    assert_eq!(values(ema.model()), [expected.to_f64()]);
    Ok(())
}

fn an_unchanged_parameter_takes_no_memory<D: Device>(device: D) -> Outcome {
    alone(|| {
        let model = weights::<bf16, D>(&[1.0; 1000], device);
        let before = device.memory().live_bytes;
        let mut ema = Ema::new(&model, 0.9);
        ema.update(&model)?;
        assert_eq!(device.memory().live_bytes, before);
        assert_eq!(values(ema.model()), [1.0; 1000]);
        Ok(())
    })
}

fn a_refused_update_leaves_the_average<D: Device>(device: D) -> Outcome {
    let mut ema = Ema::new(&weights::<f32, D>(&[2.0], device), 1.0);
    let (fitting, longer) = (weights(&[4.0], device), weights(&[4.0; 2], device));
    assert_refused(ema.update(&fitting), InvalidArgument, "decay is 1");
    ema.decay = 0.5;
    assert_refused(ema.update(&longer), SizeMismatch, "started with");
    ema.update(&fitting)?;
    assert_eq!(values(ema.model()), [3.0]);
    Ok(())
}
