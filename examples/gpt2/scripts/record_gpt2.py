"""Records summaries of what PyTorch computes from the real GPT-2, for tests/gpt2.

Needs torch and transformers. Each line of the file is a name, then numbers. Gradients are
computed in f64, and all else in f32.
"""

# mypy: disable-error-code="import-not-found"

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from recipe import Recipe, load, loss_of
from torch import Tensor

REPOSITORY = "openai-community/gpt2"
TESTS = Path(__file__).resolve().parent.parent / "tests/gpt2"
BATCH, LENGTH, STEPS, LEARNING_RATE, WARM_UP = 2, 8, 10, 1e-4, 2
PROJECTIONS = 4


def signs(count: int, seed: int) -> Tensor:
    """Each 1 or -1, by a hash that the test repeats."""
    mixed = (torch.arange(count) + 65536 * seed + 1) * 2654435761 % 2**31
    mixed = (mixed ^ mixed >> 15) * 1597334677 % 2**31
    return (mixed >> 30).double() * 2 - 1


def sketch(tensor: Tensor) -> list[float]:
    """The norm, then sums under random signs. An error moves each sum by about its own norm."""
    matrix = tensor.detach().double().reshape(-1, tensor.shape[-1])
    rows, columns = matrix.shape
    sums = [signs(rows, 2 * n) @ matrix @ signs(columns, 2 * n + 1) for n in range(PROJECTIONS)]
    return [float(number) for number in [matrix.norm(), *sums]]


def gradients(model: Any, batch: Tensor) -> dict[str, list[float]]:
    """A sketch of each, with matrices in the layout of `torch.nn.Linear`."""
    names, parameters = zip(*model.transformer.named_parameters(), strict=True)
    found = zip(names, torch.autograd.grad(loss_of(model, batch), parameters), strict=True)
    return {
        f"gradient.{name}": sketch(it.T if ".c_" in name and it.ndim == 2 else it)
        for name, it in found
    }


def records() -> Iterator[tuple[str, list[float]]]:
    model, tokenizer = load(REPOSITORY), transformers.AutoTokenizer.from_pretrained(REPOSITORY)
    ids = tokenizer.encode((TESTS / "text.txt").read_bytes().decode())
    yield "tokens", ids
    tokens = torch.tensor([ids])
    with torch.no_grad():
        yield "text_loss", [float(model(tokens, labels=tokens).loss)]
        greedy = model.generate(tokens[:, :LENGTH], max_new_tokens=8, do_sample=False)
        yield "greedy", greedy[0, LENGTH:].tolist()

    batches = tokens[0].unfold(0, LENGTH + 1, LENGTH).split(BATCH)
    logits = model(batches[0][:, :-1]).logits
    yield "logits.sketch", sketch(logits)
    yield "logits.sample", logits.flatten()[::9973].tolist()
    yield "loss", [loss_of(model, batches[0]).item()]

    # In f32, the rounding of PyTorch's cross-entropy alone moves them by more than the test allows.
    exact, rounded = gradients(load(REPOSITORY).double(), batches[0]), gradients(model, batches[0])
    yield from exact.items()
    errors = [
        abs(a - b) / it[0]
        for name, it in exact.items()
        for a, b in zip(it, rounded[name], strict=True)
    ]
    print(f"PyTorch's gradients in f32 are up to {max(errors):.1e} from those in f64")

    recipe = Recipe(model, LEARNING_RATE, WARM_UP, STEPS)
    yield "losses", [recipe.step(batch) for batch in batches[:STEPS]]


def main() -> None:
    versions = f"PyTorch {torch.__version__} and transformers {transformers.__version__}"
    lines = [f"# Written by scripts/record_gpt2.py, with {versions}."]
    lines += [" ".join([name, *(f"{it:.8g}" for it in numbers)]) for name, numbers in records()]
    (TESTS / "pytorch.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
