//! Recovers a pendulum's constants from its swing, by differentiating through 1,000 steps of a
//! simulation in `f64`: `cargo run --release --example pendulum`.

#[path = "../common/mod.rs"]
mod common;
mod model;

use std::process::ExitCode;

use clap::Parser;
use tapeless::prelude::*;

use crate::common::DeviceName;
use crate::model::{Pendulum, misfit};

/// The stiffness is gravity over length, here of 1.5 m.
const TRUTH: [f64; 2] = [9.81 / 1.5, 0.3];
const FIRST_GUESS: [f64; 2] = [5.0, 0.8];

fn fit<D: Device>(steps: u64, device: D) -> tapeless::Result<()> {
    let release = Tensor::full((), 1.2, device)?;
    let observed = Pendulum::new(TRUTH, device)?.swing(&release);

    let mut pendulum = Pendulum::new(FIRST_GUESS, device)?;
    let mut optimizer = AdamW::new(0.05).weight_decay(0.0);
    for step in 0..steps {
        let (loss, gradients) = misfit::value_and_grad(&pendulum, &release, &observed)?;
        optimizer.step(&mut pendulum, &gradients)?;
        if step % 50 == 0 {
            println!("step {step:3}: loss {:.3e}", loss.item()?);
        }
    }

    let (stiffness, damping) = (pendulum.stiffness.item()?, pendulum.damping.item()?);
    println!("stiffness: fitted {stiffness:.5}, true {:.5}", TRUTH[0]);
    println!("damping: fitted {damping:.5}, true {:.5}", TRUTH[1]);
    Ok(())
}

/// Fits a damped pendulum's stiffness and damping to its simulated swing.
#[derive(Parser)]
struct Options {
    /// Where to compute.
    #[arg(long, value_enum, default_value_t = DeviceName::Cpu)]
    device: DeviceName,
    /// How many steps the optimizer takes.
    #[arg(long, default_value_t = 300)]
    steps: u64,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = match options.device {
        DeviceName::Cpu => fit(options.steps, Cpu),
        DeviceName::Cuda => Cuda::open(0).and_then(|gpu| fit(options.steps, gpu)),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
