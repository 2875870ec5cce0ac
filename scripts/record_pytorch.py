"""Records what PyTorch computes in f64, for the tests in tests/suite/pytorch.

Needs torch. The `records` of each module in scripts/fixtures go to a file of the module's name.
Each line there is a name, then a tensor's elements in row-major order.

Name some of the modules to record only those, and leave the other files as they are.
"""

import argparse
import importlib
import pkgutil
from pathlib import Path

import torch

SCRIPTS = Path(__file__).resolve().parent
FOLDER = SCRIPTS.parent / "tests/suite/pytorch"


def main() -> None:
    families = [module.name for module in pkgutil.iter_modules([str(SCRIPTS / "fixtures")])]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=", ".join(families))
    chosen = parser.parse_args().families or families
    if unknown := set(chosen) - set(families):
        parser.error(f"scripts/fixtures has no module {', '.join(sorted(unknown))}")

    torch.set_default_dtype(torch.float64)
    for family in chosen:
        torch.manual_seed(0)
        lines = [f"# Written by scripts/record_pytorch.py, with PyTorch {torch.__version__}."]
        for name, tensor in importlib.import_module(f"fixtures.{family}").records():
            numbers = (repr(number).removesuffix(".0") for number in tensor.flatten().tolist())
            lines.append(" ".join([name, *numbers]))
        (FOLDER / f"{family}.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
