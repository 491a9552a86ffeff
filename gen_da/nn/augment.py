"""Augmentation of whole batches on their device, with no wait for the host."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from kornia import enhance
from kornia.geometry.transform import remap
from torch import Tensor
from torch.nn.functional import affine_grid, interpolate

from gen_da.nn.pixels import resize
from gen_da.sample import IGNORE, Sample
from gen_da.settings import Augment

PATCH = 16  # pixels


def recolour(images: Tensor, strength: float) -> Tensor:
    if not strength:
        return images
    brightness, contrast, saturation = 1 + strength * (2 * torch.rand(3, len(images), device=images.device) - 1)
    images = enhance.adjust_brightness_accumulative(images, brightness)
    images = enhance.adjust_contrast_with_mean_subtraction(images, contrast)
    return enhance.adjust_saturation_with_gray_subtraction(images, saturation)


def cut_out(images: Tensor, side: float, fill: Tensor | float) -> Tensor:
    """Blank a random rectangle of each image, with up to this share of its sides."""
    if not side:
        return images
    count, _, height, width = images.shape
    y, x = (
        (torch.linspace(0, 1, length, device=images.device) - torch.rand(count, 1, device=images.device)).abs()
        < side / 2
        for length in (height, width)
    )
    return torch.where((y[:, :, None] & x[:, None, :])[:, None], fill, images)


def patchy(images: Tensor, most: float, fill: Tensor) -> Tensor:
    """Blank up to this share of each image's patches."""
    if not most:
        return images
    count, _, height, width = images.shape
    draws = torch.rand(count, 1, math.ceil(height / PATCH), math.ceil(width / PATCH), device=images.device)
    blank = draws < most * torch.rand(count, 1, 1, 1, device=images.device)
    return torch.where(interpolate(blank.float(), (height, width)) > 0, fill, images)


def close_up(maps: Sequence[Tensor], most: float) -> list[Tensor]:
    """The same random part of each batch, enlarged to the old size by up to 1 + `most` times."""
    zoom, down, right = torch.rand(3).tolist()
    height, width = size = maps[0].shape[2:]
    tall, wide = (math.ceil(side / (1 + most * zoom)) for side in size)
    top, left = round(down * (height - tall)), round(right * (width - wide))
    return [resize(values[..., top : top + tall, left : left + wide], size) for values in maps]


def shifted(images: Tensor, most: float) -> Tensor:
    """Move each image by whole pixels, up to this share of its sides, repeating its edge.

    Unlike `warp`, this has a second derivative in torch 2.11, which the R1 penalty needs.
    """
    count, _, height, width = images.shape
    rows, columns = (
        (torch.arange(side, device=images.device) + (most * side * share).round().long()).clamp(0, side - 1)
        for side, share in zip((height, width), 2 * torch.rand(2, count, 1, device=images.device) - 1, strict=True)
    )
    places = (rows[:, :, None] * width + columns[:, None]).view(count, 1, -1).expand(-1, images.shape[1], -1)
    return images.flatten(2).gather(2, places).view(images.shape).contiguous(memory_format=torch.channels_last)


def _matrices(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Tensor:
    return torch.stack([a, b, c, d], -1).view(-1, 2, 2)


def warp(batch: Sample, settings: Augment, taller: float = 1) -> tuple[Sample, Tensor]:
    """Move each image by its own affine map, and its spatial labels with it.

    Also returns the rotation and mirroring alone, as N x 2 x 2 matrices on (x right, y down), for labels that are
    directions. Area that comes into the frame repeats the edge, and is IGNORE in masks. Shapes get `taller` by that
    factor on average, and some stay as they are.
    """
    count, _, height, width = batch.image.shape
    device = batch.image.device
    with torch.autocast("cuda" if device.type == "cuda" else "cpu", enabled=False):
        turn, zoom, stretch, shear, side, right, down = 2 * torch.rand(7, count, device=device) - 1
        angle = turn * math.radians(settings.rotate)
        flip = torch.where(side < 0, -1.0, 1.0) if settings.mirror else torch.ones_like(side)
        rotation = _matrices(angle.cos() * flip, -angle.sin(), angle.sin() * flip, angle.cos())
        tall = (1 + settings.zoom) ** zoom
        wide, slant = tall * (1 + settings.stretch) ** stretch, shear * settings.shear
        if taller != 1:  # more by enlarging than by shrinking, which loses thin things
            change = math.log(taller) * torch.rand(count, device=device)
            tall, wide = tall * (change.abs() / 3 + change).exp(), wide * (change.abs() / 3 - change).exp()
        forward = rotation @ _matrices(wide, slant, torch.zeros_like(slant), tall)
        backward = _matrices(1 / wide, -slant / (wide * tall), torch.zeros_like(slant), 1 / tall) @ rotation.mT
        half = torch.stack([torch.full_like(side, width / 2), torch.full_like(side, height / 2)], -1)
        shift = torch.stack([right, down], -1) * 2 * half * settings.shift
        # From pixels about the centre to the [-1, 1] coordinates of the sampling grid.
        theta = torch.cat([backward * half[:, None], -backward @ shift[..., None]], -1) / half[..., None]
        x, y = affine_grid(theta, [count, 1, height, width], align_corners=False).unbind(-1)

        def sampled(values: Tensor, mode: str) -> Tensor:
            return remap(values.float(), x, y, mode, "border", align_corners=False, normalized_coordinates=True)

        moved = batch.moved(
            maps=lambda labels: sampled(labels[:, None], "nearest")[:, 0].to(labels.dtype),
            points=lambda points: (points - half[:, None]) @ forward.mT + (half + shift)[:, None],
        )
        image = sampled(batch.image, "bilinear").contiguous(memory_format=torch.channels_last)
    if moved.mask is not None:
        moved = replace(moved, mask=moved.mask.masked_fill((x.abs() > 1) | (y.abs() > 1), IGNORE))
    return replace(moved.within(height, width), image=image), rotation
