//! The time of one whole training step, for each workload on each device.
//!
//! `compare.py` runs these beside PyTorch and JAX, and steers them with three variables:
//!
//! | variable | effect |
//! |---|---|
//! | `TAPELESS_BENCH_SCALE` | multiplies the batch, the nodes and edges, or the elements |
//! | `TAPELESS_BENCH_RECORD` | a folder to write each workload that matches to, with its results |
//! | `TAPELESS_THREADS` | as for any program |

mod gpu;
mod workloads;

use std::path::Path;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};
use tapeless::prelude::*;
use tapeless::{Number, Result};

use workloads::{Scale, Workload, chain, cnn, gnn, gpt, gpt2, mlp, odd, odd_gpt, pendulum, pool};

type Make<M, X, E, D> = fn(Scale, D) -> Result<Workload<M, X, E, D>>;

fn time<M: Module, X: Module, E: Float<Host: Number>, D: Device>(
    group: &mut BenchmarkGroup<'_, WallTime>,
    (name, make): (&str, Make<M, X, E, D>),
    device: D,
) {
    // Made only if the filter lets it run, since one of them takes gigabytes.
    let mut made = None;
    let start = || -> Result<_> {
        let workload = make(Scale::from_environment(), device)?;
        if let Some(folder) = std::env::var_os("TAPELESS_BENCH_RECORD") {
            workload.record(&Path::new(&folder).join(name))?;
        }
        Ok(workload)
    };
    group.bench_function(name, |bencher| {
        let workload = made.get_or_insert_with(|| start().expect("the workload can be made"));
        bencher.iter(|| {
            // Reading the loss waits for all that the step queued on the device.
            let loss = device
                .replay(|| workload.step())
                .and_then(|loss| loss.item());
            let loss = loss.expect("the step runs").to_f64();
            assert!(loss.is_finite(), "{name} diverged");
        });
    });
}

fn time_all<D: Device>(criterion: &mut Criterion, name: &str, device: D) {
    let mut group = criterion.benchmark_group(format!("step/{name}"));
    group.sampling_mode(SamplingMode::Flat);
    time(&mut group, ("tiny", mlp::tiny), device);
    time(&mut group, ("mlp", mlp::wide), device);
    // Criterion would otherwise take a hundred steps of each.
    group.sample_size(10);
    time(&mut group, ("cnn", cnn::workload), device);
    time(&mut group, ("gpt", gpt::workload), device);
    time(&mut group, ("gnn", gnn::workload), device);
    time(&mut group, ("chain", chain::workload), device);
    time(&mut group, ("pool", pool::workload), device);
    time(&mut group, ("pendulum", pendulum::workload), device);
    group.finish();
}

/// For `scaling.py`.
fn time_variants(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("step/cpu");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    time(&mut group, ("odd_mlp", odd::mlp), Cpu);
    time(&mut group, ("odd_cnn", odd::cnn), Cpu);
    time(&mut group, ("odd_gpt", odd_gpt::workload), Cpu);
    time(&mut group, ("odd_gnn", odd::gnn), Cpu);
    time(&mut group, ("gnn_with_new_edges", gnn::with_new_edges), Cpu);
    group.finish();
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    time_all(&mut criterion, "cpu", Cpu);
    time_variants(&mut criterion);
    if let Some(gpu) = gpu::open() {
        time_all(&mut criterion, "cuda", gpu);
        let mut group = criterion.benchmark_group("step/cuda");
        group.sampling_mode(SamplingMode::Flat).sample_size(10);
        time(&mut group, ("gpt2", gpt2::workload), gpu);
    }
    criterion.final_summary();
}
