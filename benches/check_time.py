"""Times `cargo check` of one differentiable function as it grows, in a crate of its own.

The library is already checked, and nothing is cached for the function.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
CRATE = TARGET / "check-time"

# A residual block: calls of a layer, built-in ops, and elementwise ops with and without numbers.
OPS_IN_BLOCK = 10
BLOCK = """\
    let a = layer.forward(h).gelu();
    let b = (a.matmul(w) * 0.5 + bias).tanh();
    let h = h + (a * b).softmax::<1>() / 3.0;
"""
FUNCTION = """\
use tapeless::prelude::*;

type Hidden<D> = Tensor<shape![Dyn, 8], f32, D>;

#[differentiable]
pub fn blocks<D: Device>(
    layer: &Linear<8, 8, f32, D>,
    w: &Tensor<shape![8, 8], f32, D>,
    bias: &Tensor<shape![8], f32, D>,
    h: &Hidden<D>,
) -> Hidden<D> {{
{body}    h
}}
"""
MANIFEST = f"""\
[package]
name = "check-time"
edition = "2024"

[dependencies]
tapeless = {{ path = "{ROOT.as_posix()}" }}

[workspace]
"""


def check(ops: int) -> tuple[float, float]:
    """Checks a function of this many ops, and returns the seconds elapsed and those of CPU."""
    (CRATE / "src/lib.rs").write_text(FUNCTION.format(body=BLOCK * (ops // OPS_IN_BLOCK)))
    for cache in (TARGET / "debug/incremental").glob("check_time-*"):
        shutil.rmtree(cache)
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = ["cargo", "check", "--quiet", "--target-dir", str(TARGET)]
    subprocess.run(command, cwd=CRATE, check=True)
    elapsed, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return elapsed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", type=int, nargs="*", default=[100, 200, 400, 800, 1600])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    (CRATE / "src").mkdir(parents=True, exist_ok=True)
    (CRATE / "Cargo.toml").write_text(MANIFEST)
    shutil.copy(ROOT / "Cargo.lock", CRATE)
    check(OPS_IN_BLOCK)
    print(f"{'ops':>5} {'seconds':>8} {'of CPU':>8} {'ms an op':>9}")
    for ops in options.ops:
        rounds = [check(ops) for _ in range(options.rounds)]
        elapsed, cpu = (statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{ops:>5} {elapsed:>8.2f} {cpu:>8.2f} {1000 * elapsed / ops:>9.1f}")


if __name__ == "__main__":
    main()
