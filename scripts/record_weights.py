"""Writes the files that tests/suite/weights loads, as PyTorch saves them.

Needs torch and safetensors. If tapeless's copy of the model is there, this also checks that PyTorch
loads it strictly. The tests hold `weights::save` to that file, byte for byte.
"""

# mypy: disable-error-code="import-not-found"

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

FOLDER = Path(__file__).resolve().parent.parent / "tests/suite/weights"


def network() -> nn.Sequential:
    return nn.Sequential(nn.Conv1d(2, 3, 2), nn.BatchNorm1d(3), nn.Linear(4, 4))


def main() -> None:
    torch.manual_seed(0)
    model = network()
    for _ in range(3):
        model(torch.randn(8, 2, 5))
    x = torch.randn(1, 2, 5)
    y = model.eval()(x).detach()
    save_file(model.state_dict(), FOLDER / "from_pytorch.safetensors")
    save_file({"0": x, "1": y}, FOLDER / "input_and_output.safetensors")

    ours = FOLDER / "from_tapeless.safetensors"
    if ours.exists():
        copy = network().eval()
        copy.load_state_dict(load_file(ours), strict=True)
        torch.testing.assert_close(copy(x), y, rtol=0, atol=0)
        print(f"PyTorch {torch.__version__} loads {ours.name}, and computes the same from it")


if __name__ == "__main__":
    main()
