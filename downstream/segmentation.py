"""One class per pixel, scored by mean intersection over union."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, interpolate

from gen_da.data import ImageSet, write_mask
from gen_da.engine.feed import Focus
from gen_da.errors import InputError
from gen_da.nn.backbones import SmallNet
from gen_da.nn.blocks import activated, conv
from gen_da.nn.pixels import padded, resize
from gen_da.sample import IGNORE, Sample
from gen_da.settings import Count, Share
from gen_da.task import Network, Reading, Task, TaskSettings

WINDOW_OVERLAP = 0.25
SMALLEST_SHARE = 0.005  # classes rarer than this in a batch weigh no more for it


class Segmenter(Network):
    """A backbone and a top-down decoder that narrows as it grows. Its last layer gives 2 x 2 pixels per cell."""

    def __init__(self, task: "Segmentation", fetch: bool) -> None:
        super().__init__()
        if task.settings.backbone == "small":
            self.backbone = SmallNet(task.problem.channels, task.problem.widen)
            widths, strides = self.backbone.widths[1:], [2, 4]
        else:
            self.backbone = task.timm(fetch, features_only=True, out_indices=_levels(task))
            widths, strides = self.backbone.model.feature_info.channels(), self.backbone.model.feature_info.reduction()
        self.multiple = strides[-1]
        wide = task.settings.width or round(64 * task.problem.widen)
        inner = [wide if stride > 2 else max(wide // 2, 1) for stride in strides]
        self.laterals = nn.ModuleList(conv(a, b, 1) for a, b in zip(widths, inner, strict=True))
        outputs = [inner[0], *inner[:-1]]
        self.merges = nn.ModuleList(activated(conv(a, b), nn.BatchNorm2d) for a, b in zip(inner, outputs, strict=True))
        self.width = inner[0]
        self.head = nn.Sequential(conv(inner[0], 4 * task.outputs, 1), nn.PixelShuffle(2))

    def read(self, image: Tensor, pose: Tensor | None = None) -> Reading:
        grown = padded(image, self.multiple, least=2 * self.multiple)
        levels = self.backbone(grown)[-len(self.laterals) :]
        x = self.merges[-1](self.laterals[-1](levels[-1]))
        for level, lateral, merge in reversed(list(zip(levels, self.laterals, self.merges, strict=True))[:-1]):
            detail = lateral(level)
            x = merge(detail + interpolate(x, detail.shape[-2:]).to(detail.dtype))
        return Reading(x, resize(self.head(x), grown.shape[-2:])[..., : image.shape[-2], : image.shape[-1]])


def _levels(task: "Segmentation") -> list[int]:
    """The backbone's feature levels down to the deepest stride that the settings allow."""
    info = task.timm(fetch=False, features_only=True).model.feature_info
    strides = info.reduction()
    deepest = max(task.settings.stride, strides[0])
    return [level for level, stride in zip(info.out_indices, strides, strict=True) if stride <= deepest]


def window_starts(side: int, window: int) -> list[int]:
    count = math.ceil((side - window) / (window * (1 - WINDOW_OVERLAP))) + 1
    return np.linspace(0, side - window, count).round().astype(int).tolist()


class Segmentation(Task):
    @dataclass(frozen=True, kw_only=True)
    class Settings(TaskSettings):
        width: Count | None
        stride: Count
        rare: Share
        balance: Share

    metric = "miou"

    def network(self, fetch: bool = True) -> Network:
        return Segmenter(self, fetch)

    def class_weights(self, shares: Tensor) -> Tensor:
        return (shares + SMALLEST_SHARE) ** -self.settings.balance

    def loss(self, output: Tensor, batch: Sample) -> Tensor:
        assert batch.mask is not None
        mask = batch.mask.long()
        pixels = output.new_zeros(IGNORE + 1, dtype=torch.float32)
        pixels = pixels.index_add(0, mask.flatten(), pixels.new_ones(()).expand(mask.numel()))[: self.outputs]
        weights = self.class_weights(pixels / mask.numel())
        total = cross_entropy(output.float(), mask, weights, ignore_index=IGNORE, reduction="sum")
        return total / (weights * pixels).sum().clamp(min=1)

    def pseudo_labelled(self, output: Tensor, batch: Sample) -> Sample:
        return replace(batch, mask=output.argmax(1).byte())

    def focus(self, images: ImageSet) -> Focus | None:
        """Rare-class sampling: draw a class, the rarer the likelier, then an image by how much of it that shows."""
        assert images.class_pixels is not None
        pixels = images.class_pixels.astype(float)
        present = np.flatnonzero(pixels.sum(0))
        odds = pixels.sum(0)[present] ** -0.5
        by_image = pixels[:, present].cumsum(0).T

        def draw(random: np.random.Generator) -> tuple[int, int] | None:
            if random.random() >= self.settings.rare:
                return None
            kind = random.choice(len(present), p=odds / odds.sum())
            index = np.searchsorted(by_image[kind], random.random() * by_image[kind, -1], side="right")
            return int(index), int(present[kind])

        return draw if len(present) else None

    def predict(self, network: Network, batch: Sample, sizes: Sequence[tuple[int, int]]) -> list[Tensor]:
        """Slides the training crop over the image, trusting each window most at its centre."""
        (height, width), image = self.problem.view.size, batch.image
        tall, wide = (torch.hann_window(side + 2, False, device=image.device)[1:-1] + 1e-3 for side in (height, width))
        votes = image.new_zeros(len(image), self.outputs, *image.shape[-2:])
        for top in window_starts(image.shape[-2], height):
            for left in window_starts(image.shape[-1], width):
                window = (..., slice(top, top + height), slice(left, left + width))
                votes[window] += network(image[window]).float().softmax(1) * (tall[:, None] * wide)
        votes /= votes.sum(1, keepdim=True)
        return [_likeliest(one, size).cpu() for one, size in zip(votes, sizes, strict=True)]

    def score(self, results: Iterable[tuple[Tensor, Sample]]) -> dict[str, Any]:
        count = self.outputs
        confusion = torch.zeros(count, count, dtype=torch.long)
        for predicted, truth in results:
            assert truth.mask is not None
            known = truth.mask != IGNORE
            pairs = truth.mask[known].long() * count + predicted[known]
            confusion += pairs.bincount(minlength=count * count).view(count, count)
        hits, both = confusion.diag().tolist(), (confusion.sum(0) + confusion.sum(1)).tolist()
        per_class = {
            name: {"iou": 100 * hit / (total - hit), "dice": 200 * hit / total}
            for name, hit, total in zip(self.problem.labels.classes, hits, both, strict=True)
            if total  # a class that is neither present nor predicted has no score
        }
        if not per_class:
            raise InputError("Every pixel of the test set is marked as ignored, so there is nothing to score.")
        return {
            "score": float(np.mean([scores["iou"] for scores in per_class.values()])),
            "classes_averaged": list(per_class),
            "per_class": per_class,
        }

    def write(self, out: Path, names: Sequence[str], predictions: Iterable[Tensor]) -> None:
        plain = [str(PurePosixPath(name).with_suffix(".png")) for name in names]
        taken = Counter(name.casefold() for name in plain)
        for name, file, mask in zip(names, plain, predictions, strict=True):
            # a.jpg and a.png would share a.png, so each keeps its own ending in front.
            write_mask(out / (file if taken[file.casefold()] == 1 else f"{name}.png"), mask)


def _likeliest(probabilities: Tensor, size: tuple[int, int]) -> Tensor:
    """The argmax at `size`, a class at a time so that a large image needs no map per class."""
    best = probabilities.new_full(size, -1.0)
    classes = torch.zeros(size, dtype=torch.uint8, device=best.device)
    for kind, values in enumerate(probabilities):
        values = resize(values[None, None], size)[0, 0]
        classes.masked_fill_(values > best, kind)
        best = torch.maximum(best, values)
    return classes
