//! Classifies images with ResNet-18, and fine-tunes it.

use std::io::{self, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use resnet::Result;
use resnet::finetune::Encoded;
use resnet::folder::Folder;
use resnet::model::Classes;
use resnet::pretrained::{self, Pretrained};
use tapeless::data::Batches;
use tapeless::prelude::*;

/// Classifies images with ResNet-18, and fine-tunes it.
#[derive(Parser)]
struct Options {
    #[command(subcommand)]
    command: Command,
    /// A folder with config.json and model.safetensors [default: timm/resnet18.a1_in1k, downloaded]
    #[arg(long, global = true, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Where to compute.
    #[arg(long, global = true, value_enum, default_value_t = Target::Cpu)]
    device: Target,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    Cpu,
    Cuda,
}

#[derive(Subcommand)]
enum Command {
    /// Print the likeliest classes of each image.
    Classify(Classify),
    /// Train a new head on your own classes, and save the model.
    Finetune(Finetune),
}

#[derive(Args)]
struct Classify {
    /// JPEG or PNG files.
    #[arg(required = true)]
    images: Vec<PathBuf>,
    /// How many classes to print.
    #[arg(long, value_name = "N", default_value = "5")]
    top: NonZeroUsize,
}

#[derive(Args)]
struct Finetune {
    /// A folder that has a folder of images for each class.
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Where to save the model, for --model.
    #[arg(long, value_name = "DIR")]
    output: PathBuf,
    /// How many passes to make over the images.
    #[arg(long, value_name = "N", default_value = "50")]
    epochs: NonZeroU64,
    /// How many images a step takes.
    #[arg(long, value_name = "N", default_value = "32")]
    batch_size: NonZeroUsize,
    /// AdamW's learning rate.
    #[arg(long, value_name = "RATE", default_value_t = 0.01, value_parser = positive)]
    learning_rate: f64,
    /// Seeds the order of the images.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn positive(text: &str) -> Result<f64> {
    let number = Some(text.parse::<f64>()?).filter(|number| number.is_finite() && *number > 0.0);
    Ok(number.ok_or("it must be a positive number")?)
}

/// A bad image is reported, and does not hold up the rest.
fn classify<D: Device>(options: &Options, task: &Classify, device: D) -> Result<ExitCode> {
    let mut pretrained = Pretrained::load(options.model.as_deref(), device)?;
    if options.model.is_none() {
        let names = pretrained::imagenet_names();
        let warn = |error: &_| eprintln!("note: classes are shown by number, since {error}");
        pretrained.config.names = names.inspect_err(warn).ok();
    }
    let (mut out, mut status) = (io::stdout(), ExitCode::SUCCESS);
    for path in &task.images {
        let ranked = pretrained.classify(path);
        let Ok(ranked) = ranked.inspect_err(|error| eprintln!("error: {error}")) else {
            status = ExitCode::FAILURE;
            continue;
        };
        writeln!(out, "{}", path.display())?;
        for &(class, probability) in ranked.iter().take(task.top.get()) {
            let name = pretrained
                .config
                .names
                .as_ref()
                .and_then(|names| names.get(class));
            let name = name.cloned().unwrap_or_else(|| format!("class {class}"));
            writeln!(out, "{:7.2}%  {name}", 100.0 * probability)?;
        }
    }
    Ok(status)
}

fn finetune<D: Device>(options: &Options, task: &Finetune, device: D) -> Result<ExitCode> {
    let folder = Folder::scan(&task.data)?;
    if let Some(first) = folder.skipped.first() {
        let (count, first) = (folder.skipped.len(), first.display());
        eprintln!("note: skipped as not a JPEG or PNG of a class: {first} ({count} in all)");
    }
    let mut pretrained = Pretrained::load(options.model.as_deref(), device)?;
    pretrained::reserve(&task.output)?;
    let classes = Classes(folder.names.len());
    let (trained, tested) = (folder.train.len(), folder.test.len());
    println!(
        "{} classes, with {trained} training and {tested} test images",
        classes.0
    );

    let progress = ProgressBar::new((trained + tested) as u64)
        .with_style(ProgressStyle::with_template(
            "{bar:40} {pos}/{len} images, {eta} left",
        )?)
        .with_finish(ProgressFinish::AndClear);
    let train = Encoded::new(&pretrained, &folder.train, classes, &progress)?;
    let test = Encoded::new(&pretrained, &folder.test, classes, &progress)?;
    drop(progress);

    let batches = Batches::new(trained, task.batch_size.get())?;
    let batches = batches.shuffled(task.seed).epochs(task.epochs.get());
    let (head, _) = train.fit(classes, batches, task.learning_rate)?;
    let (loss, _) = train.score(&head)?;
    if !loss.is_finite() {
        return Err(format!("the loss is {loss}; try a lower --learning-rate").into());
    }
    println!("train loss: {loss:.6}");
    if tested > 0 {
        println!("test accuracy: {:.4}", test.score(&head)?.1);
    }

    pretrained.model.fc = head;
    (pretrained.config.classes, pretrained.config.names) = (classes.0, Some(folder.names));
    pretrained.save(&task.output)?;
    println!("saved; classify with --model {}", task.output.display());
    Ok(ExitCode::SUCCESS)
}

fn run<D: Device>(options: &Options, device: tapeless::Result<D>) -> Result<ExitCode> {
    match &options.command {
        Command::Classify(task) => classify(options, task, device?),
        Command::Finetune(task) => finetune(options, task, device?),
    }
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = match options.device {
        Target::Cpu => run(&options, Ok(Cpu)),
        Target::Cuda => run(&options, Cuda::open(0)),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}
