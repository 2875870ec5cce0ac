//! The program, as a user runs it.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Output};

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
use resnet::Result;
use resnet::model::{Classes, ResNet};
use resnet::pretrained::Pretrained;
use serde_json::{Value, json};
use tapeless::prelude::*;
use tempfile::{TempDir, tempdir};

use crate::against_timm::recorded;
use crate::{PICTURE, has_gpu};

fn resnet(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_resnet"));
    command.current_dir(folder).args(arguments.split(' '));
    command
}

/// What the program prints and what it complains of, if it ends with this status.
#[track_caller]
fn run(command: &mut Command, code: i32) -> [String; 2] {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    let texts = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(status.code(), Some(code), "{texts:?}");
    texts
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// 32 x 32 grey pixels, in stripes that lie or stand.
fn stripes(period: usize, is_upright: bool) -> Vec<u8> {
    let across = |pixel: usize| if is_upright { pixel % 32 } else { pixel / 32 };
    (0..32 * 32)
        .map(|pixel| (across(pixel) / period % 2 * 200) as u8)
        .collect()
}

fn png(grey: &[u8], width: u32, exif: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = PngEncoder::new(&mut bytes);
    encoder.set_exif_metadata(exif.into()).unwrap();
    (encoder.write_image(
        grey,
        width,
        grey.len() as u32 / width,
        ExtendedColorType::L8,
    ))
    .unwrap();
    bytes
}

fn jpeg(grey: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    (JpegEncoder::new(&mut bytes).encode(grey, 32, 32, ExtendedColorType::L8)).unwrap();
    bytes
}

fn config(features: usize, classes: usize) -> Value {
    json!({
        "architecture": "resnet18", "num_features": features, "num_classes": classes,
        "pretrained_cfg": {
            "input_size": [3, 32, 32], "crop_pct": 1.0, "interpolation": "bilinear",
            "mean": [0.5, 0.5, 0.5], "std": [0.25, 0.25, 0.25],
        },
    })
}

/// A folder with a model of random weights in `tiny`, and five images of each class in `data`.
fn workspace() -> Result<TempDir> {
    let folder = tempdir()?;
    let at = |name: &str| folder.path().join(name);
    write(at("tiny/config.json"), config(16, 3).to_string());
    let model = ResNet::new(2, Classes(3), &mut Rng::new(0), Cpu)?;
    tapeless::weights::save(&model, at("tiny/model.safetensors"))?;
    for period in 2..7 {
        write(
            at(&format!("data/lying/{period}.png")),
            png(&stripes(period, false), 32, &[]),
        );
        write(
            at(&format!("data/upright/{period}.JPG")),
            jpeg(&stripes(period, true)),
        );
    }
    Ok(folder)
}

#[test]
fn the_hubs_model_names_the_class_that_timm_finds() -> Result<()> {
    let [class, probability] = recorded("picture.best")[..] else {
        panic!()
    };
    let [printed, _] = run(resnet(Path::new("."), "classify --top 2").arg(PICTURE), 0);
    let [_, best, _] = printed.lines().collect::<Vec<_>>()[..] else {
        panic!("{printed}")
    };
    let (percent, name) = best.trim().split_once("%  ").unwrap();
    assert_eq!(name, resnet::pretrained::imagenet_names()?[class as usize]);
    assert!(
        (percent.parse::<f64>()? - 100.0 * probability).abs() < 0.5,
        "{best}"
    );
    Ok(())
}

#[test]
fn a_new_head_on_the_real_weights_is_saved_and_classifies() -> Result<()> {
    let folder = workspace()?;
    let at = |name: &str| folder.path().join(name);
    Pretrained::load(None, Cpu)?.save(&at("real"))?;
    write(at("real/config.json"), config(512, 1000).to_string());
    for litter in [
        "lying/._2.png",
        "lying/notes.txt",
        ".git/a.png",
        "__MACOSX/a.png",
    ] {
        write(at("data").join(litter), "litter");
    }
    let arguments = "finetune --model real --data data --output tuned";
    let [printed, notes] = run(&mut resnet(folder.path(), arguments), 0);
    assert_says(&printed, "2 classes, with 8 training and 2 test images");
    assert_says(&printed, "test accuracy: 1.0000");
    assert_says(&notes, "notes.txt (1 in all)");

    // The camera was on its side, and says so.
    let turned = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    write(at("plain.png"), png(&stripes(4, false), 32, &[]));
    write(at("turned.png"), png(&stripes(4, false), 32, turned));
    let arguments = "classify --model tuned --top 1 plain.png turned.png";
    let [printed, _] = run(&mut resnet(folder.path(), arguments), 0);
    let last_words: Vec<_> = printed
        .lines()
        .flat_map(|line| line.rsplit(' ').next())
        .collect();
    assert_eq!(last_words, ["plain.png", "lying", "turned.png", "upright"]);
    Ok(())
}

#[test]
fn fine_tuning_on_cuda_ends_at_the_cpus_loss() -> Result<()> {
    if has_gpu() {
        let folder = workspace()?;
        for period in 3..7 {
            fs::remove_file(folder.path().join(format!("data/lying/{period}.png")))?;
            fs::remove_file(folder.path().join(format!("data/upright/{period}.JPG")))?;
        }
        let [cpu, cuda] = ["cpu", "cuda"].map(|on| {
            let arguments =
                format!("finetune --model tiny --data data --device {on} --output {on}");
            let [printed, _] = run(resnet(folder.path(), &arguments).arg("--epochs=5"), 0);
            let mut lines = printed.lines();
            let loss = lines.find_map(|line| line.strip_prefix("train loss: "));
            loss.unwrap().parse::<f64>().unwrap()
        });
        assert!(
            cpu < 2f64.ln() - 1e-3 && (cpu - cuda).abs() < 1e-5,
            "{cpu} {cuda}"
        );
    }
    Ok(())
}

#[test]
fn a_bad_image_is_named_and_the_others_are_classified() -> Result<()> {
    let folder = workspace()?;
    let (photo, drawing) = (jpeg(&stripes(3, true)), png(&stripes(3, true), 32, &[]));
    let mut huge = photo.clone();
    let frame = huge
        .windows(2)
        .position(|pair| pair == [0xff, 0xc0])
        .unwrap();
    huge[frame + 5..frame + 9].fill(0x3f);
    let thumbnail = b"\xff\xd8\xff\xe1\0\x06\xff\xda\xff\xd9";
    let cut = [thumbnail, &photo[2..photo.len() - 20]].concat();
    let bad: [(&str, &[u8], &str); 5] = [
        ("empty.png", &[], "it is not a JPEG or PNG image"),
        ("page.jpg", b"<html>", "it is not a JPEG or PNG image"),
        ("cut.jpg", &cut, "the JPEG is damaged or cut short"),
        (
            "cut.png",
            &drawing[..drawing.len() / 2],
            "unexpected end of file",
        ),
        ("huge.jpg", &huge, "it has 16191 x 16191 pixels"),
    ];
    let good = [
        ("misnamed.png", [&photo[..], b"a trailer"].concat()),
        ("dot.png", png(&[9], 1, &[])),
        ("strip.png", png(&[9; 100_000], 100_000, &[])),
    ];
    let mut command = resnet(folder.path(), "classify --model tiny absent.png");
    let files = bad.iter().map(|&(name, bytes, _)| (name, bytes));
    for (name, bytes) in files.chain(good.iter().map(|(name, bytes)| (*name, &bytes[..]))) {
        write(folder.path().join(name), bytes);
        command.arg(name);
    }
    let [printed, errors] = run(&mut command, 1);
    assert_says(&errors, "error: absent.png: ");
    for (name, _, fault) in bad {
        assert_says(&errors, &format!("error: {name}: {fault}"));
    }
    assert_eq!(printed.matches("%  class ").count(), 3 * good.len());
    Ok(())
}

#[test]
fn a_bad_folder_or_model_is_refused_and_nothing_is_saved() -> Result<()> {
    let folder = workspace()?;
    let at = |name: &str| folder.path().join(name);
    let refuses = |arguments: &str, fault: &str| {
        let arguments = format!("finetune --model tiny {arguments}");
        assert_says(&run(&mut resnet(folder.path(), &arguments), 1)[1], fault);
        assert!(!at("out/model.safetensors").exists());
    };
    refuses("--data absent --output out", "cannot list absent");
    refuses(
        "--data data/lying --output out",
        "at least two classes, and has 0",
    );
    refuses(
        "--data . --output out",
        "data has no .jpg, .jpeg or .png file",
    );
    refuses(
        "--data data --output tiny",
        "already has a model.safetensors",
    );
    write(at("data/lying/9.png"), "damaged");
    refuses(
        "--data data --output out",
        "9.png: it is not a JPEG or PNG image",
    );

    let faults = [
        (
            "/architecture",
            json!("resnet50"),
            "`architecture` must be \"resnet18\", and is",
        ),
        (
            "/num_features",
            json!(1u64 << 40),
            "lacks the `fc.weight` of [3, 1099511627776]",
        ),
        (
            "/pretrained_cfg/input_size",
            json!([3, 9999, 9999]),
            "up to 2048",
        ),
        (
            "/pretrained_cfg/std",
            json!([1, 0, 1]),
            "`pretrained_cfg.std` must be",
        ),
    ];
    for (pointer, value, fault) in faults {
        let mut config = config(16, 3);
        *config.pointer_mut(pointer).unwrap() = value;
        write(at("tiny/config.json"), format!("\u{feff}{config}"));
        refuses("--data data --output out", fault);
    }
    Ok(())
}

#[test]
fn a_failed_download_says_so_and_names_the_option() -> Result<()> {
    let (cache, hub) = (tempdir()?, TcpListener::bind("127.0.0.1:0")?);
    let mut command = resnet(cache.path(), "classify image.png");
    command.env("HF_ENDPOINT", format!("http://{}", hub.local_addr()?));
    command.env("HF_HUB_CACHE", cache.path());
    std::thread::spawn(move || {
        let (mut stream, _) = hub.accept()?;
        let _ = stream.read(&mut [0; 4096])?;
        stream.write_all(b"HTTP/1.1 503 Service Unavailable\r\n\r\n")
    });
    let [_, error] = run(&mut command, 1);
    for part in ["the download of config.json", "503", "--model"] {
        assert_says(&error, part);
    }
    Ok(())
}
