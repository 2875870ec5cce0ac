//! Damages sound files at random. A reader may accept or refuse the result, but never panic.
//!
//! `TAPELESS_MUTATIONS=1000000` makes a longer run.

use std::fs;
use std::panic::catch_unwind;
use std::path::Path;

use tapeless::data::{Array, Table};
use tapeless::{ErrorKind, Result, Rng};

use super::arrays::{idx, npy};
use super::tables::{contents, variants};
use super::{file, gzipped};

/// What means something to one of the parsers.
const TOKENS: &[&str] = &[
    "\"",
    ",",
    ";",
    "\t",
    "\n",
    "\r",
    "\0",
    " ",
    ".",
    "-",
    "#",
    "é",
    "\u{feff}",
    "sep=",
    "0",
    "1",
    "1,234",
    "e99",
    "(",
    ")",
    ":",
    "'",
    "True",
    "4294967296",
    "18446744073709551615",
];

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let mut below = |bound: usize| rng.next_u64() as usize % bound;
    let start = below(bytes.len() + 1);
    let end = bytes.len().min(start + below(8));
    let replacement = match below(8) {
        0 => return bytes.truncate(start),
        1 => Vec::new(),
        2 => bytes[start..end].repeat(2),
        3 | 4 => (bytes[start..end].iter().map(|byte| byte ^ 1 << below(8))).collect(),
        _ => TOKENS[below(TOKENS.len())].into(),
    };
    bytes.splice(start..end, replacement);
}

fn survives(sound: &[Vec<u8>], read: fn(&Path) -> Result<()>) {
    let runs = std::env::var("TAPELESS_MUTATIONS").map_or(2000, |runs| runs.parse().unwrap());
    let (scratch, mut accepted) = (file(&[]), 0);
    for seed in 0..runs {
        let mut rng = Rng::new(seed);
        let mut bytes = sound[seed as usize % sound.len()].clone();
        (0..=rng.next_u64() % 3).for_each(|_| mutate(&mut bytes, &mut rng));
        // A new file each time, since some file systems flush one that is truncated.
        let path = scratch.path();
        fs::remove_file(path).unwrap();
        fs::write(path, &bytes).unwrap();
        match catch_unwind(|| read(path)) {
            Ok(Ok(())) => accepted += 1,
            Ok(Err(error)) if error.kind() == ErrorKind::InvalidFile => {}
            outcome => panic!("seed {seed}, \"{}\": {outcome:?}", bytes.escape_ascii()),
        }
    }
    assert!(
        (runs / 50..runs).contains(&accepted),
        "{accepted} were accepted"
    );
}

#[test]
fn damaged_tables() {
    let mut sound = variants("x,mass,kind\n5.1,1400,oak\n-0.25,12000.5,oak\n6,870,elm\n");
    sound.extend(variants("0,1.5\n2,3\n"));
    survives(&sound, |path| contents(&Table::read(path)?).map(drop));
}

#[test]
fn damaged_arrays() {
    let by_rows = npy("<f4", "(2, 3)", &[0x3f; 24]);
    let mut by_columns = by_rows.clone();
    let flag = by_rows
        .windows(5)
        .position(|word| word == b"False")
        .unwrap();
    by_columns[flag..flag + 5].copy_from_slice(b"True ");
    let sound = [
        gzipped(&by_rows),
        by_rows,
        by_columns,
        idx(0x0b, &[2, 1, 3], &[7; 12]),
    ];
    survives(&sound, |path| {
        let array = Array::read(path)?;
        let count =
            (array.sizes().iter()).fold(1, |count: usize, &size| count.saturating_mul(size));
        assert_eq!(array.to_vec::<f64>()?.len(), count);
        Ok(())
    });
}
