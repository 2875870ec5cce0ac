"""What `gpt2 finetune` does, in PyTorch. As a program, it is the other side of benchmark.py."""

# mypy: disable-error-code="import-not-found"

import argparse
import math
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor


def load(model: str) -> Any:
    """The model in `eval` mode, which only turns its dropout off."""
    return transformers.GPT2LMHeadModel.from_pretrained(model, dtype=torch.float32).eval()


def loss_of(model: Any, windows: Tensor) -> Tensor:
    logits = model(windows[:, :-1], use_cache=False).logits
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())


class Recipe:
    """Fused AdamW with decay on the matrices, clipping, a warm-up and a cosine."""

    def __init__(self, model: Any, learning_rate: float, warm_up: int, steps: int) -> None:
        def share(step: int) -> float:
            if step < warm_up:
                return (step + 1) / warm_up
            return 0.1 + 0.45 * (1 + math.cos(math.pi * (step - warm_up) / (steps - warm_up)))

        groups = [
            {"params": [it for it in model.parameters() if it.ndim == rank], "weight_decay": decay}
            for rank, decay in [(1, 0.0), (2, 0.01)]
        ]
        self.model = model
        self.optimizer = torch.optim.AdamW(groups, lr=learning_rate, fused=True)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimizer, share)

    def step(self, windows: Tensor) -> float:
        loss = loss_of(self.model, windows)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.schedule.step()
        return float(loss.item())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["--model", "--text", "--out"]:
        parser.add_argument(name, required=True)
    for name in ["--batch", "--length", "--steps", "--warm-up"]:
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--learning-rate", type=float, required=True)
    args = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    tokens = torch.tensor(tokenizer.encode(Path(args.text).read_text()))
    windows = tokens.unfold(0, args.length + 1, args.length)
    recipe = Recipe(load(args.model), args.learning_rate, args.warm_up, args.steps)
    for step in range(1, args.steps + 1):
        loss = recipe.step(windows[torch.randperm(len(windows))[: args.batch]])
        print(f"step {step}: loss {loss:.4f}", flush=True)
    recipe.model.save_pretrained(args.out)


if __name__ == "__main__":
    main()
