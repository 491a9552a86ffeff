"""Histogram matching: each channel takes the distribution of values of a random target image."""

from collections.abc import Iterable

import torch
from torch import Tensor

from gen_da.nn.pixels import with_channels
from gen_da.settings import Options
from gen_da.translator import REFERENCES, Context, Noise, Translator

QUANTILES = 256
LEVELS = 4081  # 255 * 16 + 1: each 8-bit value falls on a level, and deeper images keep their gradations


class Histogram(Translator):
    code_size = 1
    quantiles: Tensor

    def __init__(self, settings: Options, context: Context) -> None:
        super().__init__(settings, context)
        self.register_buffer(
            "quantiles", torch.linspace(0, 1, QUANTILES).repeat(REFERENCES, context.target_channels, 1)
        )

    def prepare(self, references: Iterable[Tensor], sources: Iterable[Tensor]) -> None:
        for slot, image in zip(self.quantiles, references, strict=True):
            ordered = image.flatten(1).sort().values
            slot.copy_(ordered[:, torch.linspace(0, ordered.shape[1] - 1, QUANTILES).round().long()])

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        image = with_channels(image, self.context.target_channels)
        levels = (image.flatten(2) * (LEVELS - 1)).round().long()
        counts = levels.new_zeros(*levels.shape[:2], LEVELS).scatter_add(
            2, levels, levels.new_ones(()).expand_as(levels)
        )
        # Equal values share their middle rank, so a flat region stays flat.
        place = (counts.cumsum(2) - counts / 2) / levels.shape[2] * (QUANTILES - 1)
        below = place.long().clamp(max=QUANTILES - 2)
        wanted = self.quantiles[noise.choice(REFERENCES)]
        curve = torch.lerp(wanted.gather(2, below), wanted.gather(2, below + 1), place - below)
        return curve.gather(2, levels).reshape(image.shape)
