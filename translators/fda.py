"""Fourier domain adaptation (Yang and Soatto 2020): low frequencies take a random target image's amplitudes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from gen_da.nn.pixels import with_channels
from gen_da.settings import Options
from gen_da.translator import REFERENCES, Context, Noise, Translator

Complex = tuple[Tensor, Tensor]  # the real and the imaginary part, since ONNX has no complex numbers


def _waves(side: int, band: int, device: torch.device) -> Complex:
    """The rows of the Fourier matrix for frequencies -band to band: far less work than a whole transform."""
    turns = torch.outer(torch.arange(-band, band + 1, device=device), torch.arange(side, device=device)) % side
    angles = -2 * math.pi * turns / side
    return angles.cos(), angles.sin()


def _product(first: Complex, second: Complex) -> Complex:
    return first[0] @ second[0] - first[1] @ second[1], first[0] @ second[1] + first[1] @ second[0]


def _spectrum(image: Tensor, rows: Complex, columns: Complex) -> Complex:
    pixels = image.shape[-2] * image.shape[-1]
    return _product(rows, (image @ columns[0].T / pixels, image @ columns[1].T / pixels))


class FDA(Translator):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Options):
        beta: Annotated[float, Field(ge=0, le=0.25)]

    code_size = 1
    amplitudes: Tensor

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.band = int(settings.beta * min(context.frame))
        side = 2 * self.band + 1
        self.register_buffer("amplitudes", torch.zeros(REFERENCES, context.target_channels, side, side))

    def prepare(self, references: Iterable[Tensor], sources: Iterable[Tensor]) -> None:
        for slot, image in zip(self.amplitudes, references, strict=True):
            rows, columns = (_waves(side, self.band, image.device) for side in image.shape[-2:])
            slot.copy_(torch.hypot(*_spectrum(image, rows, columns)))

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        image = with_channels(image, self.context.target_channels)
        band = min(self.band, (min(image.shape[-2:]) - 1) // 2)
        kept = slice(self.band - band, self.band + band + 1)
        with torch.autocast("cuda" if image.is_cuda else "cpu", enabled=False):
            rows, columns = (_waves(side, band, image.device) for side in image.shape[-2:])
            real, imaginary = _spectrum(image, rows, columns)
            real = real + 1e-12  # which gives a frequency that is absent a phase
            wanted = self.amplitudes[noise.choice(REFERENCES)][..., kept, kept]
            growth = wanted / (real.square() + imaginary.square()).sqrt() - 1
            change = _product((rows[0].T, -rows[1].T), (growth * real, growth * imaginary))
            return image + change[0] @ columns[0] + change[1] @ columns[1]
