"""Times tapeless against itself: on ten times the data, at odd sizes, and on other thread counts.

Each variant takes turns with the ordinary workload. Run it with the Python that setup.sh installs.
"""

import argparse
import statistics
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from compare import Contest, build_ours
from workload import BYTES, FLOPS


def dense(rows: int, *widths: int, first_has_gradient: bool = True) -> int:
    """The multiply-adds of a stack of linear layers, in both passes."""
    layers = [rows * inputs * outputs for inputs, outputs in pairwise(widths)]
    return 3 * sum(layers) - (0 if first_has_gradient else layers[0])


def work(workload: str, extra: int) -> int:
    """The multiply-adds of a workload, with each size `extra` larger as in odd.rs."""
    e = extra
    if workload == "mlp":
        return dense(128 + e, 784 + e, 512 + e, 512 + e, 10, first_has_gradient=False)
    if workload == "cnn":
        first = dense((28 + e) ** 2, 9, 32 + e, first_has_gradient=False)
        second = dense(14**2, 9 * (32 + e), 64 + e)
        return (64 + e) * (first + second + dense(1, 49 * (64 + e), 128 + e, 10))
    if workload == "gpt":
        length, width = 128 + e, 128 + 4 * e
        block = dense(1, width, 12 * width) + dense(1, width, length)
        return (8 + e) * length * (4 * block + dense(1, width, 256 + e))
    return (20_000 + e) * (64 + e) * (10 * (64 + e) + 3 * 10)


def variants(usual: Contest) -> dict[str, tuple[Contest, float]]:
    """Each variant, and its work over that of `usual`."""
    name = usual.workload
    # Ten times `pool` would take 26 GB, so it goes the other way.
    scale = 0.1 if name == "pool" else 10
    found = {
        "data": (replace(usual, scale=scale), 13 / 128 if name == "pool" else scale),
        "one thread": (replace(usual, threads=1), 1.0),
        "four times the threads": (replace(usual, threads=4 * usual.threads), 1.0),
    }
    if name in ("mlp", "cnn", "gpt", "gnn"):
        found["odd"] = replace(usual, workload=f"odd_{name}"), work(name, 1) / work(name, 0)
    else:
        # One more row, or for `chain` one more element.
        size = {"tiny": 32, "chain": 2**22, "pool": 128}[name]
        found["odd"] = replace(usual, scale=(size + 0.5) / size), (size + 1) / size
    if name == "gnn":
        found["new edges in each step"] = replace(usual, workload="gnn_with_new_edges"), 1.0
    return found


def main() -> None:
    workloads = (*FLOPS, *BYTES)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", action="append", choices=workloads, help="default: all")
    parser.add_argument("--threads", type=int, default=2, help="the cores; default: 2")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    parser.add_argument("--step", type=Path, help="step.rs, already built; default: build it")
    args = parser.parse_args()
    if min(args.threads, args.rounds) <= 0:
        parser.error("--threads and --rounds must be positive")
    executable = str(args.step.resolve()) if args.step else build_ours("step")

    print("| workload | variant | work | throughput | peak memory |\n|---|---|---|---|---|")
    for workload in args.workload or workloads:
        usual = Contest(executable, workload, "cpu", args.threads, 1, Path())
        for title, (variant, growth) in variants(usual).items():
            rounds = [(usual.time_ours(), variant.time_ours()) for _ in range(args.rounds)]
            speed = statistics.median(growth * before[0] / after[0] for before, after in rounds)
            memory = statistics.median(after[1] / before[1] for before, after in rounds)
            cells = f"{growth:.2f}x | {speed:.2f}x | {memory:.2f}x"
            print(f"| {workload} | {title} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
