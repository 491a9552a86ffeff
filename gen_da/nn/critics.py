"""Discriminators that score each patch of an image, or each row of features."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d
from torch.nn.utils.parametrizations import spectral_norm

from gen_da.nn.blocks import normal_weights
from gen_da.nn.norm import ImageNorm
from gen_da.nn.pixels import padded, signed
from gen_da.settings import Count, Options


@dataclass(frozen=True, kw_only=True)
class Critic(Options):
    # spectral: light and stable. patchgan: CycleGAN's 70x70. plain: no normalisation, as in UNIT.
    kind: Literal["spectral", "patchgan", "plain"] = "spectral"
    width: Count | None = None  # None: 32, and more with a larger budget
    downs: Count = 3
    scales: Count = 1
    variety: bool = False  # it also sees how much the images of a batch differ, which works against a single style


class PatchCritic(nn.Module):
    """Gives maps of logits at each scale. It halves the image no further than `size` allows."""

    def __init__(self, channels: int, settings: Critic, size: tuple[int, int], effort: int, outputs: int = 1) -> None:
        super().__init__()
        sides = [min(size) >> scale for scale in range(settings.scales)]
        width = settings.width or 32 * effort
        self.scales = nn.ModuleList(
            _patches(channels, width, settings, side, outputs)
            for side in sides[:1] + [side for side in sides[1:] if side >= 8]
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        x = signed(padded(images, 1, least=8))
        maps = [self.scales[0](x)]
        for network in list(self.scales)[1:]:
            x = avg_pool2d(x, 3, 2, 1, count_include_pad=False)
            maps.append(network(x))
        return maps


def row_critic(width: int, hidden: int = 256, outputs: int = 1) -> nn.Module:
    """Gives logits for each row of features."""
    layers = nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    return nn.Sequential(*layers)


class Variety(nn.Module):
    """Adds a channel that says how much the images' mean features differ over the batch (after Karras et al. 2018)."""

    def forward(self, x: Tensor) -> Tensor:
        deviation = (x.float().mean((2, 3)).var(0, correction=0) + 1e-6).sqrt().mean()
        return torch.cat([x, (4 * deviation).to(x.dtype).expand_as(x[:, :1])], 1)


def _patches(channels: int, width: int, settings: Critic, side: int, verdicts: int) -> nn.Module:
    patchgan = settings.kind == "patchgan"
    downs = min(settings.downs, int(math.log2(max(side, 8) / (3 if patchgan else 2))))
    layers: list[nn.Module] = []
    for level, stride in enumerate([2] * downs + [1] * patchgan):
        outputs = width * min(2**level, 8)
        norm = [ImageNorm()] if patchgan and level else []
        layers += [nn.Conv2d(channels, outputs, 4, stride, 1), *norm, nn.LeakyReLU(0.2)]
        channels = outputs
    kernel, padding = {"spectral": (3, 1), "patchgan": (4, 1), "plain": (1, 0)}[settings.kind]
    layers += [Variety()] * settings.variety
    network = nn.Sequential(*layers, nn.Conv2d(channels + settings.variety, verdicts, kernel, 1, padding))
    if settings.kind != "spectral":
        normal_weights(network)
        return network
    for layer in network:
        if isinstance(layer, nn.Conv2d):
            spectral_norm(layer)
    return network
