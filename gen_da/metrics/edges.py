"""Compares the edges of images and of their translations, whatever their tone, colour, polarity and grain."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize, pad

from gen_da.nn.pixels import padded, softened

CELL = 4  # pixels. Agreement is measured in windows of 3 x 3 cells
FAINT = 0.004  # a slope of one grey level per pixel
AGREES = 0.35  # the least correlation in a window whose structure is still there
NOISE_GAIN = 2 * (10 / 64) * (6 / 16)  # the squared strength of white noise of deviation 1
NUDGE = 2  # pixels by which an edge counts as moved


def cells(values: Tensor) -> Tensor:
    return avg_pool2d(values, CELL, ceil_mode=True)


def _windows(values: Tensor) -> Tensor:
    return avg_pool2d(pad(cells(values), (1, 1, 1, 1)), 3, 1)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum((2, 3), keepdim=True) / (weights.sum((2, 3), keepdim=True) + 1e-8)


def _median(values: Tensor) -> Tensor:
    rows = values.flatten(1)
    return rows[:, :: rows.shape[1] // 4000 | 1].median(1).values.view(-1, 1, 1, 1)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True)


def noise_level(images: Tensor) -> Tensor:
    """The deviation of each image's white noise, from the median of a mixed second difference."""
    checks = padded(images, 1, least=2).diff(dim=2).diff(dim=3)
    return _median(checks.abs()) / (2 * 0.6745)


class Edges:
    """The slope at each pixel. Its angle is doubled, so that an edge and its negative point the same way."""

    def __init__(self, images: Tensor) -> None:
        self.images = images.float().contiguous()
        x = pad(softened(self.images) / 2, (1, 1, 1, 1), mode="replicate")
        right, down = x[..., 1:-1, 2:] - x[..., 1:-1, :-2], x[..., 2:, 1:-1] - x[..., :-2, 1:-1]
        xx, yy, xy = (_dot(*pair) / images.shape[1] for pair in ((right, right), (down, down), (right, down)))
        self.strength = (xx + yy + 1e-10).sqrt()
        self.vectors = torch.cat([xx - yy, 2 * xy], 1) / self.strength

    @cached_property
    def typical(self) -> Tensor:
        return _mean(self.strength, self.strength)

    @cached_property
    def weight(self) -> Tensor:
        """How much each pixel counts as an edge, from 0 to 1."""
        return (self.strength / self.typical.clamp(min=4 * FAINT)).clamp(max=1).square()

    def outline(self) -> Tensor:
        """A unit-length row for each image, by which shapes can be compared whatever their style."""
        return normalize(avg_pool2d(self.vectors, 3, 2, 1).flatten(1), dim=1)


@dataclass(frozen=True)
class Damage:
    """Maps with a value for each cell. `lost` and `moved` are parts of `edges`."""

    edges: Tensor  # how much of the cell is an edge of the source
    lost: Tensor  # the translation shows something else there, or nothing
    moved: Tensor  # the translation shows it a little way off
    foreign: Tensor  # how much of the cell is a strong edge that the source does not have
    clutter: Tensor  # for each image: the strength of its added texture, relative to that of the source's edges in it


def damage(source: Edges, result: Edges) -> Damage:
    height, width = source.strength.shape[-2:]
    wider = pad(result.vectors, (NUDGE,) * 4)
    powers = [_windows(side.strength.square()) for side in (source, result)]
    agreement = _dot(source.vectors, result.vectors)
    here = _windows(agreement)
    offsets = [(y, x) for y, x in product((0, NUDGE, 2 * NUDGE), repeat=2) if not y == x == NUDGE]
    nearby = torch.stack(
        [_windows(_dot(source.vectors, wider[..., y : y + height, x : x + width])) for y, x in offsets]
    )
    scale = (powers[0] * powers[1]).sqrt() + 1e-9
    noise = NOISE_GAIN * noise_level(result.images).square()
    signal = (1 - noise / powers[1]).clamp(min=0.1)  # noise hides an edge without removing it
    edges = cells(source.weight)

    aligned = agreement / (source.strength * result.strength)
    matched = _mean(result.strength, source.weight * aligned.clamp(min=0))
    texture = _median((result.strength - source.strength * matched / source.typical).abs())
    strong = result.strength > torch.maximum(0.7 * matched, 4 * texture).maximum(3 * noise.sqrt()).clamp(min=6 * FAINT)
    close = softened(softened(torch.cat([agreement, source.strength.square(), result.strength.square()], 1)))
    foreign = strong & (close[:, :1] < 0.3 * (close[:, 1:2] * close[:, 2:]).sqrt())
    return Damage(
        edges,
        lost=edges * (here / scale < AGREES * signal),
        moved=edges * ((nearby.amax(0) - here) / scale > 0.15),
        foreign=cells(foreign.float()),
        clutter=(texture / (matched + FAINT))[..., 0, 0],
    )
