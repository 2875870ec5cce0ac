//! Truncated, corrupt and foreign files.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use tapeless::ErrorKind::InvalidFile;
use tapeless::prelude::*;

use super::Scratch;
use super::resuming::VERSION_1;
use super::run::Run;
use crate::support::Outcome;
use crate::training::assert_refused;

fn data_start() -> usize {
    8 + u64::from_le_bytes(*VERSION_1.first_chunk().unwrap()) as usize
}

fn below(limit: usize, rng: &mut Rng) -> usize {
    rng.next_u64() as usize % limit
}

fn load(run: &mut Run<Cpu>, bytes: &[u8], file: &Scratch) -> Outcome {
    fs::write(&file.path, bytes).unwrap();
    run.checkpoint().resume(&file.path).map(drop)
}

/// The committed checkpoint with other metadata, and the checksum that docs/checkpoints.md defines.
fn forged(change: impl FnOnce(&mut BTreeMap<String, String>)) -> Vec<u8> {
    let (header, data) = VERSION_1.split_at(data_start());
    let mut header: BTreeMap<String, Value> = serde_json::from_slice(&header[8..]).unwrap();
    let metadata = header.remove("__metadata__").unwrap();
    let mut metadata: BTreeMap<String, String> = serde_json::from_value(metadata).unwrap();
    metadata.remove("tapeless.checksum");
    change(&mut metadata);

    let mut crc = flate2::Crc::new();
    for (key, value) in &metadata {
        crc.update(format!("{key}={value}\n").as_bytes());
    }
    for (name, tensor) in &header {
        let sizes = tensor["shape"].to_string().replace(',', ", ");
        crc.update(format!("{name}={sizes}\n").as_bytes());
    }
    metadata.insert("tapeless.checksum".into(), format!("{:08x}", crc.sum()));
    header.insert(
        "__metadata__".into(),
        serde_json::to_value(metadata).unwrap(),
    );
    let header = serde_json::to_vec(&header).unwrap();
    [&(header.len() as u64).to_le_bytes(), &header[..], data].concat()
}

fn with_value(key: &str, value: &str) -> Vec<u8> {
    forged(|metadata| drop(metadata.insert(key.into(), value.into()).unwrap()))
}

#[test]
fn each_kind_of_damage_is_named() -> Outcome {
    let (mut run, file) = (Run::new(1, Cpu)?, Scratch::new());
    let before = run.bytes();
    let flipped = |position: usize| {
        let mut bytes = VERSION_1.to_vec();
        bytes[position] ^= 1;
        bytes
    };
    let rate = VERSION_1.windows(6).position(|it| it == b"\"0.01\"");
    tapeless::weights::save(&run.model, &file.path)?;
    for (bytes, words) in [
        (fs::read(&file.path).unwrap(), "is not a checkpoint"),
        (Vec::new(), "is truncated"),
        (VERSION_1[..100].to_vec(), "is truncated"),
        (VERSION_1[..VERSION_1.len() - 1].to_vec(), "is truncated"),
        ([VERSION_1, &[0]].concat(), "follow its last tensor"),
        (vec![0xff; 64], "past the limit"),
        (flipped(rate.unwrap() + 4), "header does not match"),
        (
            flipped(VERSION_1.len() - 1),
            "` does not match its checksum",
        ),
        (with_value("tapeless.version", "2"), "has format version 2,"),
        (with_value("tapeless.version", "0"), "version is not valid"),
        (with_value("noise", "1"), "no valid value for `noise`"),
        (with_value("optimizer.steps", "-1"), "`optimizer.steps`"),
    ] {
        assert_refused(load(&mut run, &bytes, &file), InvalidFile, words);
    }
    assert!(run.bytes() == before);
    load(&mut run, &forged(|_| {}), &file)
}

#[test]
fn no_flipped_bit_or_cut_goes_unnoticed() -> Outcome {
    let (mut run, file, rng) = (Run::new(1, Cpu)?, Scratch::new(), &mut Rng::new(0));
    let before = run.bytes();
    for trial in 0..300 {
        let mut bytes = VERSION_1.to_vec();
        // Most of the file is its header, so the data gets a third of the trials to itself.
        let start = if trial % 3 == 0 { data_start() } else { 0 };
        let position = start + below(bytes.len() - start, rng);
        match trial % 10 {
            0 => bytes.truncate(position),
            _ => bytes[position] ^= 1 << below(8, rng),
        }
        let outcome = load(&mut run, &bytes, &file);
        assert!(outcome.is_err(), "trial {trial}, at byte {position}");
    }
    assert!(run.bytes() == before);
    Ok(())
}

/// These get past the checksum. Each is refused whole, or loads as a run that does not panic.
#[test]
fn forged_values_cause_no_panic() -> Outcome {
    let huge = u64::MAX.to_string();
    let values = [
        "",
        " ",
        "0",
        "-1",
        "NaN",
        "1e999",
        "é",
        "f32 0",
        "10 0 0 99",
        "1 2",
    ];
    let values = [
        &values.map(String::from)[..],
        &[format!("10 1 {huge} 9"), huge],
    ]
    .concat();
    let (file, rng, mut loaded) = (Scratch::new(), &mut Rng::new(0), 0);
    let mut run = Run::new(1, Cpu)?;
    let mut before = run.bytes();
    for trial in 0..200 {
        let bytes = forged(|metadata| {
            // Half of the trials leave out the fingerprints, which are most of the keys.
            let keys = metadata
                .keys()
                .filter(|it| trial % 2 == 0 || !it.starts_with("tapeless"));
            let keys: Vec<_> = keys.cloned().collect();
            let key = keys[below(keys.len(), rng)].clone();
            match values.get(below(values.len() + 2, rng)) {
                Some(value) => metadata.insert(key, value.clone()),
                None => metadata.remove(&key),
            };
        });
        if load(&mut run, &bytes, &file).is_ok() {
            loaded += 1;
            if run.data.epoch() < u64::MAX {
                let _ = run.step();
            }
            before = run.bytes();
        } else if trial % 10 == 0 {
            assert!(run.bytes() == before, "by trial {trial}");
        }
    }
    assert!((1..100).contains(&loaded), "{loaded} were loaded");
    Ok(())
}
