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


def _waves(side: int, band: int, device: torch.device) -> Tensor:
    """The rows of the Fourier matrix for frequencies -band to band: far less work than a whole transform."""
    turns = torch.outer(torch.arange(-band, band + 1, device=device), torch.arange(side, device=device)) % side
    return torch.exp(-2j * math.pi * turns / side)


def _spectrum(image: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    across = torch.complex(image @ columns.real.T, image @ columns.imag.T)
    return rows @ across / (image.shape[-2] * image.shape[-1])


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
            slot.copy_(_spectrum(image, rows, columns).abs())

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        image = with_channels(image, self.context.target_channels)
        band = min(self.band, (min(image.shape[-2:]) - 1) // 2)
        kept = slice(self.band - band, self.band + band + 1)
        with torch.autocast("cuda" if image.is_cuda else "cpu", enabled=False):
            rows, columns = (_waves(side, band, image.device) for side in image.shape[-2:])
            spectrum = _spectrum(image, rows, columns)
            wanted = self.amplitudes[noise.choice(REFERENCES)][..., kept, kept]
            change = rows.mH @ (torch.polar(wanted, spectrum.angle()) - spectrum)
            return image + change.real @ columns.real + change.imag @ columns.imag
