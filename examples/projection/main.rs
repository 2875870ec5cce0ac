//! Projects five camera views into a grid of voxels, max-pools over the views, and fits the views'
//! features to a target: `cargo run --release --example projection`.
//!
//! It comes from a model whose backward pass ended in "an illegal memory access was encountered",
//! for two separate reasons. One was the projection's own backward pass: see `project.rs`. The other
//! was the pooling of `[128, 442368, 5]`, which `--full-size` runs.

#[path = "../common/mod.rs"]
mod common;
mod mistakes;
mod project;

use std::process::ExitCode;

use clap::Parser;
use tapeless::prelude::*;
use tapeless::{Result, gradcheck};

use crate::common::DeviceName;
use crate::mistakes::Mistake;
use crate::project::{Channels, Pixels, View, Volume, Voxels, custom, derived};

const VIEWS: usize = 5;

/// The features of each view.
#[derive(Module)]
struct Scene<D: Device>(Vec<Param<shape![Channels, Pixels], f32, D>>);

#[derive(Clone, Copy, Debug)]
enum Backward {
    Derived,
    Custom,
}

#[differentiable]
impl<D: Device> Scene<D> {
    fn fused(&self, views: &[View<D>], backward: Backward) -> Result<Volume<f32, D>> {
        let mut volumes = Vec::new();
        for (features, view) in self.0.iter().zip(views) {
            volumes.push(match backward {
                Backward::Derived => derived(features, view)?,
                Backward::Custom => custom(features, view)?,
            });
        }
        let stacked = volumes.stack::<2, Const<VIEWS>>();
        volumes.clear();
        // The voxels are this pooling's channels. The kernel that failed put them on an axis of the
        // launch grid that stops at 65,535. Here every grid is flat, whatever the shape.
        let pooled = stacked.max_pool1d(Tiles::<VIEWS>);
        Ok(pooled.squeeze::<2>())
    }
}

#[differentiable(wrt(scene))]
fn loss<D: Device>(
    scene: &Scene<D>,
    views: &[View<D>],
    target: &Volume<f32, D>,
    backward: Backward,
) -> Result<Tensor<shape![], f32, D>> {
    Ok(scene.fused(views, backward)?.mse(target))
}

/// Cameras that see more and more of the voxels. The first sees none.
fn cameras<D: Device>(
    voxels: Voxels,
    pixels: Pixels,
    rng: &mut Rng,
    device: D,
) -> Result<Vec<View<D>>> {
    let mut order: Vec<_> = (0..voxels.0).collect();
    let camera = |number| {
        rng.shuffle(&mut order);
        let seen = order[..number * voxels.0 / 64].iter().copied();
        let pairs: Vec<_> = seen.zip((0..pixels.0).cycle()).collect();
        View::new(&pairs, voxels, pixels, device)
    };
    (0..VIEWS).map(camera).collect()
}

fn check_gradients<D: Device>(device: D) -> Result<()> {
    let (features, view) = mistakes::small_case(device)?;
    gradcheck!(derived(&features, &view), wrt(features))?;
    gradcheck!(custom(&features, &view), wrt(features))?;
    println!("gradcheck accepts the derived and the custom backward pass");
    for mistake in [
        Mistake::StartsFromTheUpstream,
        Mistake::AssignsWhereItShouldAdd,
    ] {
        match mistakes::check(mistake, device) {
            Err(error) => println!("{mistake:?}: {error}"),
            Ok(()) => println!("{mistake:?} went unnoticed"),
        }
    }
    Ok(())
}

fn run<D: Device>(options: &Options, device: D) -> Result<()> {
    check_gradients(device)?;
    let (shape, voxels, steps) = match options.full_size {
        true => ((Channels(128), Pixels(32 * 41)), Voxels(96 * 48 * 96), 3),
        false => ((Channels(4), Pixels(30)), Voxels(1000), 200),
    };
    let (steps, mut rng) = (options.steps.unwrap_or(steps), Rng::new(0));
    let views = cameras(voxels, shape.1, &mut rng, device)?;
    let mut random_scene = || {
        let features = |_| Tensor::uniform(shape, 0.5..1.5, &mut rng, device).map(Param::new);
        (0..VIEWS).map(features).collect::<Result<_>>().map(Scene)
    };
    let target = random_scene()?.fused(&views, Backward::Derived)?;
    let start = random_scene()?;

    println!(
        "pooling [{}, {}, {VIEWS}] on {device:?}",
        shape.0.0, voxels.0
    );
    for backward in [Backward::Derived, Backward::Custom] {
        // A mean over so many voxels has tiny gradients, which a larger epsilon would drown.
        let (mut scene, mut optimizer) = (start.clone(), AdamW::new(0.02).eps(1e-12));
        let before = loss(&scene, &views, &target, backward)?.item()?;
        for _ in 0..steps {
            let (_, gradients) = loss::value_and_grad(&scene, &views, &target, backward)?;
            optimizer.step(&mut scene, &gradients)?;
        }
        let after = loss(&scene, &views, &target, backward)?.item()?;
        println!(
            "{backward:?} backward pass: loss {before:.6}, and {after:.6} after {steps} steps"
        );
    }
    Ok(())
}

/// Fits image features to a volume, through a projection and a max-pool.
#[derive(Parser)]
struct Options {
    /// Use 128 channels and 442,368 voxels, which takes about 3 GB.
    #[arg(long)]
    full_size: bool,
    /// How many steps to train for [default: 200, or 3 at full size]
    #[arg(long)]
    steps: Option<u64>,
    /// Where to run.
    #[arg(long, value_enum, default_value_t = DeviceName::Cpu)]
    device: DeviceName,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = match options.device {
        DeviceName::Cpu => run(&options, Cpu),
        DeviceName::Cuda => Cuda::open(0).and_then(|gpu| run(&options, gpu)),
    };
    let outcome = outcome.inspect_err(|error| eprintln!("error: {error}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
