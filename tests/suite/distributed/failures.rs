//! One rank goes wrong. The job must end, say which rank it was, and leave its checkpoint whole.

use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs, thread};

use tapeless::cuda::{CudaKernel, Grid};
use tapeless::prelude::*;

use super::job::{Ending, Job, OfRank, from_each};
use super::training::{Run, saved_steps};
use super::{gains, gradients_of};
use crate::support::{Outcome, Vector, gpu, on_each_device, vector};

on_each_device!(
    a_rank_that_fails_tells_the_others_why,
    a_rank_that_runs_out_of_batches_is_named,
    a_killed_rank_ends_the_job,
    a_stalled_rank_is_named_after_the_timeout,
    a_rank_that_stops_in_a_transfer_is_named,
);

const SHORT: Duration = Duration::from_secs(1);

/// Three ranks take two steps and save. Then rank 1 does `mistake`, while the others train on.
fn with_mistake<D: OfRank>(
    (options, timeout): (&[&'static str], Option<Duration>),
    mistake: impl FnOnce(&mut Run<D>, D) -> Outcome,
) -> Ending {
    let mut job = Job::new(|world, folder| {
        let device = D::of(world)?;
        let mut run = Run::new(world, 0.0, device)?;
        run.train(2)?;
        run.checkpoint().save(folder.join("run"))?;
        if world.rank() == 1 {
            return mistake(&mut run, device);
        }
        timeout.inspect(|&timeout| world.set_timeout(timeout));
        run.train(2)?;
        run.checkpoint().save(folder.join("run"))
    });
    job.options.extend(options);
    let ending = job.launch(3);
    assert_eq!(saved_steps(job.folder.path()).unwrap(), 2);
    ending
}

const USUAL: (&[&str], Option<Duration>) = (&[], None);

fn signal_self(name: &str) {
    let line = format!("kill -{name} {}", process::id());
    Command::new("sh").args(["-c", &line]).status().unwrap();
}

fn a_rank_that_fails_tells_the_others_why<D: OfRank>(_: D) -> Outcome {
    let ending = with_mistake::<D>(USUAL, |_, _| {
        Tensor::<_, Index<Const<2>>, _>::from_indices(&[5], (Dyn(1),), Const, Cpu).map(drop)
    });
    ending.failed().says(&[
        "`World::average` failed at",
        "rank 1 failed: `",
        "from_indices`",
    ]);
    Ok(())
}

#[test]
fn nothing_is_saved_once_a_rank_has_failed() {
    let ending = with_mistake::<Cpu>(USUAL, |run, _| {
        run.train(2)?;
        Dropout::new(2.0, &mut Rng::new(0)).map(drop)
    });
    ending.failed().says(&[
        "`Checkpoint::save` failed at",
        "rank 1 failed: `Dropout::new`",
    ]);
}

#[test]
fn a_rank_that_panics_tells_the_others_why() {
    let ending = with_mistake::<Cpu>(USUAL, |_, _| panic!("no luck"));
    ending
        .failed()
        .says(&["rank 1 failed: it panicked: no luck"]);
}

fn a_rank_that_runs_out_of_batches_is_named<D: OfRank>(_: D) -> Outcome {
    let ending = with_mistake::<D>(USUAL, |run, _| run.train(1).map(drop));
    ending.failed().says(&[
        "ranks 0, 2 called `World::average` at",
        ", while rank 1 finished",
    ]);
    Ok(())
}

fn be_killed<D: Device>(_: &mut Run<D>, _: D) -> Outcome {
    signal_self("KILL");
    unreachable!("the signal cannot be caught")
}

fn a_killed_rank_ends_the_job<D: OfRank>(_: D) -> Outcome {
    with_mistake(USUAL, be_killed::<D>)
        .failed()
        .says(&["rank 1", "signal 9"]);
    Ok(())
}

#[test]
fn a_killed_rank_ends_the_others_though_the_launcher_lets_them_run() {
    let ending = with_mistake((&["--enable-recovery"], Some(SHORT)), be_killed::<Cpu>);
    ending.says(&["error: ", "rank 1", "did not come within the timeout of 1s"]);
}

fn a_stalled_rank_is_named_after_the_timeout<D: OfRank>(_: D) -> Outcome {
    let ending = with_mistake::<D>((&[], Some(SHORT)), |_, _| {
        loop {
            thread::park();
        }
    });
    ending
        .failed()
        .says(&["rank 1 did not come within the timeout of 1s"]);
    Ok(())
}

/// Stops the process once this thread has sent its answer, and naps until the others send theirs.
fn stop_in_next_roll_call() {
    let status = fs::canonicalize("/proc/thread-self/status").unwrap();
    let naps = move || -> u64 {
        let text = fs::read_to_string(&status).unwrap();
        let count = text
            .lines()
            .find_map(|it| it.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse().unwrap()
    };
    let before = naps();
    thread::spawn(move || {
        while naps() < before + 200 {
            thread::sleep(SHORT / 100);
        }
        signal_self("STOP");
    });
}

fn a_rank_that_stops_in_a_transfer_is_named<D: OfRank>(_: D) -> Outcome {
    let mut job = Job::new(|world, _| {
        let model = gains(1, D::of(world)?)?;
        let gradients = gradients_of(&model, 0, &[1.0f32])?;
        world.average(&model, &mut gradients.clone(), 1)?;
        let status = format!("/proc/{}/status", from_each(world, process::id())?[1]);
        if world.rank() == 1 {
            stop_in_next_roll_call();
        } else {
            while !fs::read_to_string(&status).unwrap().contains("(stopped)") {
                thread::sleep(SHORT / 100);
            }
            world.set_timeout(SHORT / 2);
        }
        world.average(&model, &mut gradients.clone(), 1)
    });
    // With memory that is reused, as users have it.
    job.options.extend(["-x", "TAPELESS_CUDA_EXACT_MEMORY=0"]);
    job.launch(2)
        .failed()
        .says(&["rank 1 stopped in a transfer"]);
    Ok(())
}

#[test]
fn a_rank_that_never_starts_ends_the_job() {
    while env::var("OMPI_COMM_WORLD_RANK").is_ok_and(|rank| rank == "1") {
        thread::park();
    }
    let mut job = Job::new(|_, _| Ok(()));
    job.options.extend(["-x", "TAPELESS_TIMEOUT=0.1"]);
    let words = "the wait for the other ranks to start passed the timeout of 100ms";
    job.launch(2).failed().says(&[words]);
}

#[test]
fn ranks_that_mpi_does_not_know_are_refused() {
    let mut job = Job::new(|_, _| Ok(()));
    job.options.extend(["env", "OMPI_COMM_WORLD_SIZE=2"]);
    job.launch(1)
        .failed()
        .says(&["there are 2 ranks, but MPI found 1"]);
}

const PEEK: CudaKernel = CudaKernel::new(
    "peek",
    r#"extern "C" __global__ void peek(const float* x, float* y) { *y = x[size_t(1) << 44]; }"#,
);

#[test]
fn a_fault_is_blamed_on_its_kernel_and_not_on_the_reduction() {
    if gpu().is_none() {
        return;
    }
    let mut job = Job::new(|world, _| {
        let gpu = Cuda::of(world)?;
        let (model, x) = (gains(1, gpu)?, vector(&[1.0f32], gpu));
        let mut gradients = gradients_of(&model, 0, &[1.0f32])?;
        world.average(&model, &mut gradients, 1)?;
        // SAFETY: it is not, but the process uses nothing that the kernel reads, and then ends.
        let peek = || unsafe { PEEK.launch(gpu, Grid::covering(1), &[&x], x.shape()) };
        let _queued: Option<Vector<f32, Cuda>> = (world.rank() == 1).then(peek).transpose()?;
        let error = world.average(&model, &mut gradients, 1).unwrap_err();
        // Neither rank exits before both have reported.
        let line = format!("on rank {}: {error}\n", world.rank());
        eprint!("{line}");
        world.any(true)?;
        Err(error)
    });
    // Otherwise a free would meet the fault before the reduction does.
    job.options.extend(["-x", "TAPELESS_CUDA_EXACT_MEMORY=0"]);
    let ending = job.launch(2).failed();
    let fault = [
        "distributed/failures.rs",
        "this kernel faulted",
        "came to light in `World::average`",
    ];
    for start in [
        "on rank 1: `peek` failed at",
        "rank 1 failed: `peek` failed at",
    ] {
        ending.says(&[&[start][..], &fault].concat());
    }
}

#[test]
fn two_ranks_on_one_gpu_are_refused() {
    let Some(gpu) = gpu() else { return };
    let job = Job::new(|world, _| {
        let model = gains(1, gpu)?;
        world.average(&model, &mut gradients_of(&model, 0, &[1.0f32])?, 1)
    });
    job.launch(2)
        .failed()
        .says(&["NCCL answered: invalid usage"]);
}

#[test]
fn a_missing_nccl_is_explained() {
    let Some(_) = gpu() else { return };
    let job = Job::new(|world, folder| {
        let model = gains(1, Cuda::of(world)?)?;
        if world.rank() == 1 {
            // SAFETY: the other threads of this process are idle, and read no variable.
            unsafe { env::set_var("TAPELESS_CUDA_LIBRARIES", folder) };
        }
        world.average(&model, &mut gradients_of(&model, 0, &[1.0f32])?, 1)
    });
    job.launch(2).failed().says(&[
        "NCCL was not found in",
        "); install NCCL",
        "nvidia-nccl-cu13",
    ]);
}
