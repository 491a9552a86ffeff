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
from torch.nn.functional import cross_entropy

from gen_da.data import ImageSet, write_mask
from gen_da.engine.feed import Focus
from gen_da.errors import InputError
from gen_da.nn.blocks import conv
from gen_da.nn.pixels import resize
from gen_da.sample import IGNORE, Sample
from gen_da.settings import Count, Share
from gen_da.task import Network, Reading, Task, TaskSettings

from .dense import Pyramid, rare_classes

WINDOW_OVERLAP = 0.25
SMALLEST_SHARE = 0.005  # classes rarer than this in a batch weigh no more for it


class Segmenter(Pyramid):
    """Its last layer gives 2 x 2 pixels per cell."""

    def __init__(self, task: "Segmentation", fetch: bool) -> None:
        super().__init__(task, fetch, finest=2)
        self.head = nn.Sequential(conv(self.width, 4 * task.outputs, 1), nn.PixelShuffle(2))

    def read(self, image: Tensor, pose: Tensor | None = None) -> Reading:
        x = self.decoded(grown := self.grown(image))
        return Reading(x, resize(self.head(x), grown.shape[-2:])[..., : image.shape[-2], : image.shape[-1]])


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
        assert images.class_pixels is not None
        return rare_classes(images.class_pixels, self.settings.rare)

    def exported(self, output: Tensor, seen: Sequence[int], size: Sequence[int]) -> Tensor:
        probabilities = output.float().softmax(1)
        return resize(probabilities, size) if self.problem.view.resolution else probabilities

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

    def write(self, out: Path, images: ImageSet, predictions: Iterable[Tensor]) -> None:
        names = images.names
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
