//! The tests, in one binary because linking is slow. `real` downloads GPT-2, unless the folder
//! `GPT2_MODEL` has it.

mod command_line;
mod real;
mod tiny;

use tapeless::prelude::*;

type Outcome = gpt2::Result<()>;

const TEXT: &str = include_str!("text.txt");

/// Fails unless each number is within `tolerance` of the one expected, relative to that one.
#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let errors = found.iter().zip(expected).map(|(a, b)| ((a - b) / b).abs());
    let worst = errors.max_by(f64::total_cmp).expect("there are numbers");
    println!("{what}: off by {worst:.1e}");
    assert!(worst <= tolerance, "{what}: {found:?}, not {expected:?}");
}

/// Rows of `length` inputs and one more token, which the next row starts with.
fn windows(tokens: &[u32], length: usize) -> Vec<&[u32]> {
    tokens.windows(length + 1).step_by(length).collect()
}

/// The stand-in driver, or a real GPU if `TAPELESS_REAL_GPU` is set.
fn gpu() -> Option<Cuda> {
    let promises = ["TAPELESS_SIMULATED_GPU", "TAPELESS_REAL_GPU"];
    if promises.iter().all(|name| std::env::var_os(name).is_none()) {
        let note = b"SKIPPED a test of CUDA: run it with tests/simulated-gpu\n";
        let _ = std::io::Write::write_all(&mut std::io::stderr(), note);
        return None;
    }
    Some(Cuda::open(0).expect("a GPU was promised"))
}
