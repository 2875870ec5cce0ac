//! The CUDA kernels against the CPU's.

mod api;
mod coverage;
mod launches;

use std::io::Write;

/// Says that a test was skipped, past the harness's capture of its output.
fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    _ = writeln!(std::io::stderr(), "SKIPPED {test}: {reason}");
}
