"""Records summaries of what timm's ResNet-18 computes on PyTorch in f32, for tests/resnet.

Needs torch and timm. Each line of the file is a name, then numbers.
"""

# mypy: disable-error-code="import-not-found"

from collections.abc import Iterator
from pathlib import Path

import timm
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import cross_entropy

TESTS = Path(__file__).resolve().parent.parent / "tests/resnet"
PROBES = 4

# Where a ReLU's input is within rounding of zero, or two in a pool are that near each other,
# PyTorch's own gradients in f32 and f64 differ by 1e-3. This start keeps the images clear of that.
IMAGES_START = 20


def waves(start: int, *sizes: int) -> Tensor:
    """Values within 1 of zero that never repeat, which the tests compute too."""
    places = start + torch.arange(torch.Size(sizes).numel(), dtype=torch.float64)
    return (places * places / 1000).sin().reshape(sizes)


def summary(tensor: Tensor) -> Tensor:
    """The norm, then weighted sums. An error moves each of those by about its own norm."""
    matrix = tensor.detach().double().reshape(len(tensor), -1)
    left, right = (waves(4000, size, PROBES) for size in matrix.shape)
    return torch.cat([matrix.norm()[None], 2 * (left * (matrix @ right)).sum(0)])


def picture() -> Image.Image:
    """Smooth colours and a sharp disc, of a size that is resized to an odd one."""
    y, x = torch.meshgrid(torch.arange(250), torch.arange(301), indexing="ij")
    disc = (x - 170) ** 2 + (y - 100) ** 2 < 60**2
    channels = [torch.where(disc, 230, x // 2), torch.where(disc, 120, y), 40 + 60 * (x // 16 % 2)]
    return Image.fromarray(torch.stack(channels, dim=-1).byte().numpy())


def records() -> Iterator[tuple[str, Tensor]]:
    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    picture().save(TESTS / "picture.png", optimize=True)
    pixels = timm.data.create_transform(**timm.data.resolve_model_data_config(model))(picture())
    yield "picture.pixels", pixels.flatten()[::499]
    best = model(pixels[None])[0].softmax(0).max(0)
    yield "picture.best", torch.stack([best.indices, best.values])

    x, labels = waves(IMAGES_START, 4, 3, 40, 36).float(), torch.tensor([1, 0, 2, 1])
    yield "logits", model(x).flatten()[::13]
    yield "logits.summary", summary(model(x))

    features = model.forward_head(model.forward_features(x), pre_logits=True).detach()
    head = torch.nn.Linear(512, 3)
    for parameter in head.parameters():
        torch.nn.init.zeros_(parameter)
    adamw, losses = torch.optim.AdamW(head.parameters(), lr=0.01), []
    for chosen in torch.arange(4).split(3) * 5:
        losses.append(cross_entropy(head(features[chosen]), labels[chosen]))
        adamw.zero_grad()
        losses[-1].backward()
        adamw.step()
    yield "head.losses", torch.stack(losses)

    for mode in ["eval", "train"]:
        model.train(mode == "train").zero_grad()
        loss = cross_entropy(model(x), labels)
        loss.backward()
        yield f"{mode}.loss", loss
        for name, parameter in model.named_parameters():
            yield f"{mode}.{name}", summary(parameter.grad)

    # On the statistics of so small a batch, PyTorch's own losses in f32 and f64 drift 1e-2 apart.
    model.eval()
    sgd, losses = torch.optim.SGD(model.parameters(), lr=1e-5, momentum=0.9), []
    for _ in range(10):
        losses.append(cross_entropy(model(x), labels))
        sgd.zero_grad()
        losses[-1].backward()
        sgd.step()
    yield "whole.losses", torch.stack(losses)
    yield "whole.logits.summary", summary(model(x))


def main() -> None:
    with (TESTS / "timm.txt").open("w") as file:
        versions = f"timm {timm.__version__} and PyTorch {torch.__version__}"
        print(f"# Written by scripts/record_timm.py, with {versions}.", file=file)
        for name, tensor in records():
            print(name, *(f"{number:.7g}" for number in tensor.flatten().tolist()), file=file)


if __name__ == "__main__":
    main()
