"""Applies a trained translator to images of any size: at its training scale, in tiles where need be."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from gen_da.batches import equal_sizes
from gen_da.engine.hardware import Hardware
from gen_da.engine.seeds import derive
from gen_da.engine.view import shrunk
from gen_da.nn.norm import shared_statistics
from gen_da.nn.pixels import resize, with_channels
from gen_da.translator import Noise, Translator

SURVEY_PIXELS = 2**20
SURVEY_BLOCK = 64

Key = tuple[int, int]  # the digest of an image, and the number of the copy


@dataclass(frozen=True)
class Restyler:
    """An image's result depends on its pixels, its key and `seed`, and never on what it is processed with."""

    translator: Translator
    hardware: Hardware
    resolution: int | None = None
    seed: int = 0
    tile: int | None = None
    reverse: bool = False
    style: int | None = None  # among the translator's named ones; None leaves it to the noise

    @property
    def channels(self) -> tuple[int, int]:
        """Of the input and of the output."""
        context = self.translator.context
        channels = context.source_channels, context.target_channels
        return (channels[1], channels[0]) if self.reverse else channels

    def group(self, height: int, width: int) -> int:
        """How many images of this size go through the network at once.

        Kernels round differently for different batch sizes, so this depends on the size alone, and a short group is
        filled up.
        """
        return max(1, min(256, 2**21 // (height * width)) if self.hardware.gpu else min(32, 2**15 // (height * width)))

    @torch.no_grad()
    def __call__(self, images: Tensor, keys: Sequence[Key]) -> tuple[Tensor, dict[str, Tensor]]:
        """Up to a group of images, restyled, and the translator's scores for them; all on the host."""
        count, _, height, width = images.shape
        filled = torch.arange(self.group(height, width)).clamp(max=count - 1)
        full = self.hardware.images(with_channels(images, self.channels[0]))
        small = resize(full, shrunk(height, width, self.resolution))
        drawn = [
            self.translator.noise(small[:1], torch.Generator().manual_seed(derive(self.seed, *key))) for key in keys
        ]
        noise = Noise(*(self.hardware.sent(torch.cat(part)[filled]) for part in zip(*drawn, strict=True)))
        noise = self.translator.asking(noise, self.style)
        batch = self.hardware.images(small[filled]) if len(filled) > count else small
        with self.hardware.autocast():
            result = self._tiled(batch, noise)[:count].float()
            scores = {} if self.reverse else self.translator.assess(batch, noise)
        if small is not full:
            result = with_detail(result, small, full)
        return result.clamp(0, 1).cpu(), {name: values[:count].float().cpu() for name, values in scores.items()}

    @torch.no_grad()
    def afresh(self, images: Tensor, scale: float, styles: Tensor | None = None) -> Tensor:
        """A training batch restyled on its device, with new noise. The translator meets it `scale` times as large."""
        full = with_channels(images, self.channels[0])
        seen = self.hardware.images(resize(full, [max(1, round(side * scale)) for side in full.shape[-2:]]))
        with self.hardware.autocast():
            apply = self.translator.reverse if self.reverse else self.translator
            result = apply(seen, self.translator.asking(self.translator.noise(seen), styles)).float()
        return (with_detail(result, seen, full) if scale < 1 else resize(result, full.shape[-2:])).clamp(0, 1)

    def each(self, images: Sequence[Tensor], keys: Sequence[Key]) -> list[Tensor]:
        """A few images of any sizes, restyled."""
        results: dict[int, Tensor] = {}
        for batch in equal_sizes([image.shape[1:] for image in images], range(len(images)), self.group):
            restyled, _ = self(torch.stack([images[at] for at in batch]), [keys[at] for at in batch])
            results |= zip(batch, restyled, strict=True)
        return [results[at] for at in range(len(images))]

    def _tiled(self, images: Tensor, noise: Noise) -> Tensor:
        translator = self.translator
        apply = translator.reverse if self.reverse else translator
        tile = self.tile or (2048 if self.hardware.gpu else 1024)
        if translator.reach is None or max(images.shape[-2:]) <= tile:
            return apply(images, noise)
        margin = translator.multiple * math.ceil(translator.reach / translator.multiple)
        core = max(tile - 2 * margin, margin, translator.multiple) // translator.multiple * translator.multiple

        def part(cut: Callable[[Tensor], Tensor]) -> Tensor:
            return apply(self.hardware.images(cut(images)), Noise(noise.code, cut(noise.field)))

        def one_tile(top: int, left: int) -> Tensor:
            above, before = min(top, margin), min(left, margin)
            rows, columns = slice(top - above, top + core + margin), slice(left - before, left + core + margin)
            return part(lambda x: x[..., rows, columns])[..., above : above + core, before : before + core]

        result = images.new_empty(len(images), self.channels[1], *images.shape[-2:])
        with shared_statistics(translator, survey=lambda: part(_mosaic)):
            for top in range(0, images.shape[-2], core):
                for left in range(0, images.shape[-1], core):
                    result[..., top : top + core, left : left + core] = one_tile(top, left)
        return result


def _mosaic(images: Tensor) -> Tensor:
    """Evenly spread blocks, joined into about SURVEY_PIXELS. Unlike a thumbnail, it keeps the fine texture."""
    share = math.sqrt(SURVEY_PIXELS / (images.shape[-2] * images.shape[-1]))
    if share >= 1:
        return images
    for axis in (-2, -1):
        side = images.shape[axis]
        blocks = max(1, round(side * share / SURVEY_BLOCK))
        if blocks * SURVEY_BLOCK < side:
            starts = ((torch.arange(blocks) + 0.5) * side / blocks - SURVEY_BLOCK / 2).long()
            kept = (starts[:, None] + torch.arange(SURVEY_BLOCK)).flatten()
            images = images.index_select(axis, kept.to(images.device))
    return images


def with_detail(restyled: Tensor, small: Tensor, full: Tensor) -> Tensor:
    """Enlarge a translation, and give back the detail that shrinking took, at the contrast it now has locally."""

    def local(values: Tensor) -> Tensor:
        return avg_pool2d(values, 5, 1, 2, count_include_pad=False)

    small, full = (with_channels(images, restyled.shape[1]) for images in (small, full))
    prior = 1e-4  # where the image is flat the gain cannot be measured, and tends to 1
    covariance, variance = (local(small * other) - local(small) * local(other) for other in (restyled, small))
    gain = local((covariance + prior) / (variance + prior))
    size = full.shape[-2:]
    return resize(restyled, size).addcmul_(resize(gain, size), full - resize(small, size))
