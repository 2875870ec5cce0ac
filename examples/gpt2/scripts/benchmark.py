"""Fine-tunes GPT-2 in tapeless and in PyTorch by turns, and prints the time and memory of each.

Needs torch and transformers, and Linux. Both sides take the same steps on the same batch, of 4
windows of 64 tokens in f32, and must report the same losses. Each run is a fresh process, measured
from outside: a step is the time between two of its lines, and memory is its peak resident set.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
BATCH, LENGTH = 4, 64
# Keeping freed memory, in huge pages, makes PyTorch faster and larger. So it runs both ways.
MALLOC = f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={1 << 36}:glibc.malloc.hugetlb=1"
# Writes a text of exactly one batch, so that shuffling changes nothing. It is a process of its own
# because a child's peak memory starts from its parent's.
PREPARE = """
import sys, pathlib, huggingface_hub, tokenizers
folder, source, count, text = sys.argv[1:]
if not folder:
    for name in ["config.json", "tokenizer.json", "model.safetensors"]:
        folder = pathlib.Path(huggingface_hub.hf_hub_download("openai-community/gpt2", name)).parent
tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
ids = tokenizer.encode(" ".join(pathlib.Path(source).read_text().split())).ids[: int(count)]
assert len(tokenizer.encode(tokenizer.decode(ids)).ids) == int(count)
pathlib.Path(text).write_text(tokenizer.decode(ids))
print(folder)
"""


@dataclass
class Run:
    step_seconds: float
    step_cpu_seconds: float
    whole_seconds: float
    peak_mib: float
    losses: list[float]


def output_of(command: list[str]) -> str:
    return subprocess.run(
        command, cwd=SCRIPTS, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def build() -> str:
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, output_of(command).splitlines())
    return next(str(path) for message in messages if (path := message.get("executable")))


def cpu_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(command: list[str], settings: dict[str, str]) -> Run:
    start, clocks, losses = time.perf_counter(), [], []
    with subprocess.Popen(
        command, env=os.environ | settings, stdout=subprocess.PIPE, text=True
    ) as child:
        for line in child.stdout or []:
            if line.startswith("step "):
                clocks.append((time.perf_counter(), cpu_seconds(child.pid)))
                losses.append(float(line.split()[3].rstrip(",")))
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    wall, cpu = (
        statistics.median(after - before for before, after in pairwise(clock))
        for clock in zip(*clocks, strict=True)
    )
    return Run(wall, cpu, time.perf_counter() - start, usage.ru_maxrss / 1024, losses)


def print_table(runs: dict[str, list[Run]], steps: int) -> None:
    print(f"| | step | its CPU time | tokens/s | load, {steps} steps and save | peak memory |")
    print("|---" * 6 + "|")
    for name, rounds in runs.items():
        step, cpu, whole, peak = (
            statistics.median(getattr(run, figure) for run in rounds)
            for figure in ["step_seconds", "step_cpu_seconds", "whole_seconds", "peak_mib"]
        )
        times = f"{step:.2f} s | {cpu:.2f} s | {BATCH * LENGTH / step:.0f} | {whole:.1f} s"
        print(f"| {name} | {times} | {peak:.0f} MiB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a folder; default: GPT-2 from the hub")
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    parser.add_argument("--steps", type=int, default=8, help="default: 8")
    args = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    if not 1 <= args.threads <= len(cores) or args.rounds < 1 or args.steps < 2:
        parser.error(f"it takes 1 to {len(cores)} threads, and at least 1 round and 2 steps")
    ours, theirs = [build(), "finetune", "--log-every=1"], [sys.executable, f"{SCRIPTS}/recipe.py"]
    sides = {
        "tapeless": (ours, {}),
        "PyTorch": (theirs, {}),
        "PyTorch, tuned malloc": (theirs, {"GLIBC_TUNABLES": MALLOC}),
    }
    os.sched_setaffinity(0, cores[: args.threads])
    threads = {f"{name}_THREADS": str(args.threads) for name in ["TAPELESS", "OMP_NUM", "MKL_NUM"]}

    runs: dict[str, list[Run]] = {name: [] for name in sides}
    with tempfile.TemporaryDirectory() as scratch:
        text, folder = f"{scratch}/text.txt", str(args.model.resolve()) if args.model else ""
        request = [folder, "../../../LICENSE-APACHE", str(BATCH * LENGTH + 1), text]
        folder = output_of([sys.executable, "-c", PREPARE, *request]).strip()
        job = [f"--model={folder}", f"--text={text}", f"--out={scratch}/out"]
        job += [f"--batch={BATCH}", f"--length={LENGTH}", f"--steps={args.steps}"]
        job += ["--learning-rate=5e-5", "--warm-up=1"]
        for number in range(1, args.rounds + 1):
            for name, (command, settings) in sides.items():
                runs[name].append(run := measure(command + job, threads | settings))
                print(f"round {number}, {name}: {run}", file=sys.stderr)
                pairs = zip(run.losses, runs["tapeless"][0].losses, strict=True)
                if not all(abs(loss - other) <= 1e-3 * max(loss, 1) for loss, other in pairs):
                    sys.exit("the two sides report different losses")
    print_table(runs, args.steps)


if __name__ == "__main__":
    main()
