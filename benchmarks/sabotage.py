"""Translations that break labels on purpose, and harmless ones. Each takes a batch, and gives images."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from gen_da.nn.pixels import resize, with_channels
from gen_da.sample import Sample


def swap(batch: Sample) -> Tensor:
    """Each image becomes one of the next class, or simply another image where there are no classes."""
    if batch.label is None:
        return batch.image.roll(len(batch.image) // 2, 0)
    kinds = batch.label.unique()
    wanted = kinds[(torch.searchsorted(kinds, batch.label) + 1) % len(kinds)]
    return batch.image[torch.multinomial((wanted[:, None] == batch.label).float(), 1)[:, 0]]


def shift(batch: Sample) -> Tensor:
    """By 3 pixels, which spoils a mask or a gaze; and by a third of the image where the label is a class."""
    return batch.image.roll(3 if batch.label is None else batch.image.shape[3] // 3, 3)


def paste(batch: Sample) -> Tensor:
    """Another image, shrunk to 40% and at full contrast, covers a random place."""
    images, (height, width) = batch.image.clone(), batch.image.shape[2:]
    things = resize(images.roll(len(images) // 2, 0), (height * 2 // 5, width * 2 // 5))
    for image, thing in zip(images, 1 - things, strict=True):
        top, left = (int(torch.randint(side * 3 // 5, ())) for side in (height, width))
        image[:, top : top + thing.shape[1], left : left + thing.shape[2]] = thing
    return images


def one_image(batch: Sample) -> Tensor:
    return batch.image[:1].expand_as(batch.image)


def invert(batch: Sample) -> Tensor:
    return 1 - batch.image


def tint(batch: Sample) -> Tensor:
    gain, offset = torch.rand(2, len(batch.image), 3, 1, 1)
    return with_channels(batch.image, 3) ** 1.5 * (0.3 + 0.4 * gain) + 0.3 * offset


def noise(batch: Sample) -> Tensor:
    return (batch.image + 0.08 * torch.randn(batch.image.shape)).clamp(0, 1)


def blur(batch: Sample) -> Tensor:
    return avg_pool2d(batch.image, 3, 1, 1, count_include_pad=False)


def paste_in_noise(batch: Sample) -> Tensor:
    return noise(replace(batch, image=paste(batch)))


def counted(change: Callable[[Sample], Tensor], batch: Sample) -> Tensor:
    """Which images the change breaks or leaves as it claims: becoming one of its own class breaks none."""
    if change is one_image:
        return torch.arange(len(batch.image)) > 0 if batch.label is None else batch.label != batch.label[0]
    return torch.ones(len(batch.image), dtype=torch.bool)


BREAKING, HARMLESS = (swap, shift, paste, paste_in_noise, one_image), (invert, tint, noise, blur)
