//! Files that are truncated, corrupt, too large, or something else.

use tapeless::weights;

use super::shards::{INDEX, sharded};
use super::*;
use crate::support::{Outcome, alone};

fn with_header(header: &str, data: &[u8]) -> Vec<u8> {
    [
        &(header.len() as u64).to_le_bytes(),
        header.as_bytes(),
        data,
    ]
    .concat()
}

/// A file with one tensor, `weight`, and no data.
fn claiming(dtype: &str, sizes: &str, offsets: &str) -> Vec<u8> {
    let tensor = format!(r#"{{"dtype":"{dtype}","shape":{sizes},"data_offsets":{offsets}}}"#);
    with_header(&format!(r#"{{"weight":{tensor}}}"#), &[])
}

#[test]
fn the_cause_is_named() {
    let (folder, sound) = (Folder::new(), serialized(&square_tensors()));
    for (bytes, text) in [
        (vec![], "is truncated: it has only 0 bytes"),
        (sound[..20].to_vec(), "but only 12 are there"),
        (
            sound[..sound.len() - 1].to_vec(),
            "its tensors have 24 bytes, but only 23",
        ),
        (
            [&sound[..], &[0; 3]].concat(),
            "3 bytes follow its last tensor",
        ),
        (vec![0xff; 64], "past the limit of 16777216"),
        (vec![0; 64], "has a corrupt header: EOF"),
        (
            b"PK\x03\x04\0\0\x08\x08\0\0".to_vec(),
            "the work of `torch.save`",
        ),
        (b"version https://git-lfs".to_vec(), "a Git LFS pointer"),
        (b"<!DOCTYPE html>".to_vec(), "a web page"),
        (
            with_header(&format!("{{\"a\":{}", "[".repeat(99_999)), &[]),
            "recursion limit",
        ),
        (claiming("F31", "[0]", "[0,0]"), "unknown variant `F31`"),
        (claiming("F32", "[2,2]", "[0,0]"), "invalid shape"),
        (
            claiming("F32", "[2,2]", "[4,20]"),
            "invalid offset for tensor `weight`",
        ),
        (
            claiming("F32", "[4294967296,4294967296]", "[0,0]"),
            "overflow",
        ),
        (
            claiming("U8", "[1000000000000]", "[0,1000000000000]"),
            "but only 0 are there",
        ),
    ] {
        let outcome = weights::load(&mut square(Cpu), folder.write("file", bytes));
        assert_refused(outcome, ErrorKind::InvalidFile, text);
    }
    let outcome = weights::load(&mut square(Cpu), folder.path("absent"));
    assert_refused(outcome, ErrorKind::Io, "absent: ");
}

#[test]
fn a_vast_file_is_refused_without_being_read() -> Outcome {
    alone(|| {
        let (folder, mut layer) = (Folder::new(), square(Cpu));
        let vast = |name, start: &[u8]| {
            let path = folder.write(name, start);
            let file = fs::File::options().write(true).open(&path).unwrap();
            file.set_len(start.len() as u64 + (1 << 28)).unwrap();
            path
        };
        let before = Cpu.memory();
        let tensor = vast("file", &claiming("F32", "[8192,8192]", "[0,268435456]"));
        assert_refused(
            weights::load(&mut layer, tensor),
            ErrorKind::WeightMismatch,
            "misshapen",
        );
        let outcome = weights::load(&mut layer, vast("index.json", b"{"));
        assert_refused(outcome, ErrorKind::InvalidFile, "past the limit");
        assert_eq!(Cpu.memory(), before);
        Ok(())
    })
}

/// A few edits of the kinds that reach deep into a parser.
fn mutated(sound: &[u8], rng: &mut Rng) -> Vec<u8> {
    const WORDS: [&str; 12] = [
        "0",
        "-1",
        "4",
        "1e9",
        "18446744073709551615",
        "[]",
        "null",
        ",",
        "\"",
        "I32",
        "F4",
        "..",
    ];
    let mut below = |limit: usize| (rng.next_u64() % limit as u64) as usize;
    let mut bytes = sound.to_vec();
    for _ in 0..1 + below(2) {
        let start = below(bytes.len());
        let end = bytes.len().min(start + below(4));
        match below(4) {
            0 => bytes[start] ^= 1 << below(8),
            1 => bytes[start] = b'0' + below(10) as u8,
            2 => drop(bytes.splice(start..end, WORDS[below(WORDS.len())].bytes())),
            _ => bytes.truncate(start + 1),
        }
    }
    bytes
}

/// A load either changes nothing, or gives what the `safetensors` crate finds in the whole file.
#[test]
fn mutated_files_load_rightly_or_not_at_all() {
    let (folder, sound) = (sharded(), serialized(&square_tensors()));
    let (header, data) = sound[8..].split_at(sound.len() - 8 - 24);
    let untouched = all_values(&square(Cpu));
    let mut loads = 0;
    for seed in 0..6000 {
        let (rng, mut layer) = (&mut Rng::new(seed), square(Cpu));
        let path = match seed % 3 {
            0 => folder.write("file", mutated(&sound, rng)),
            1 => {
                let header = mutated(header, rng);
                folder.write("file", with_header(&String::from_utf8_lossy(&header), data))
            }
            _ => folder.write("index.json", mutated(INDEX.as_bytes(), rng)),
        };
        if weights::load(&mut layer, &path).is_err() {
            assert_eq!(all_values(&layer), untouched, "seed {seed}");
            continue;
        }
        let whole = if seed % 3 == 2 {
            folder.path("both")
        } else {
            path
        };
        let expected: Vec<_> = contents(&whole).into_iter().flat_map(|it| it.3).collect();
        assert_eq!(
            bytemuck::cast_slice::<_, u8>(&all_values(&layer)),
            expected,
            "seed {seed}"
        );
        loads += 1;
    }
    assert!((100..3000).contains(&loads), "{loads} of the files loaded");
}
