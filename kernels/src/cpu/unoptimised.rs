//! Tells a user who is waiting on unoptimised kernels what to do. Cargo ignores a dependency's own
//! profile and hides its build warnings, so only the running program can.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

/// A program that loses less than this is not told.
const PATIENCE_NANOSECONDS: u64 = 1_000_000_000;

/// `tests/outside-crate/run` holds these lines to those of docs/install.md.
const NOTE: &str = r#"note: tapeless was compiled without optimisation, which makes it very slow.
Run with --release, or add this to the Cargo.toml of your workspace:

[profile.dev]
opt-level = 3

[profile.dev.package.tapeless-kernels]
debug-assertions = false
overflow-checks = false

"#;

/// Runs a kernel. In an optimised build that is all.
#[inline(always)]
pub fn watch(kernel: impl FnOnce()) {
    let start = cfg!(unoptimised).then(Instant::now);
    kernel();
    if let Some(start) = start {
        charge(start.elapsed().as_nanos() as u64);
    }
}

fn charge(nanoseconds: u64) {
    static SPENT: AtomicU64 = AtomicU64::new(0);
    let before = SPENT.fetch_add(nanoseconds, Ordering::Relaxed);
    if before < PATIENCE_NANOSECONDS && before + nanoseconds >= PATIENCE_NANOSECONDS {
        // `eprint!` would panic on a closed pipe, and a passing test would hide it.
        let _ = io::stderr().write_all(NOTE.as_bytes());
    }
}
