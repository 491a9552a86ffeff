"""Small operations on batches of images in [0, 1]."""

from collections.abc import Sequence
from typing import Any

import torch
from kornia.color import rgb_to_grayscale
from torch import Tensor
from torch.compiler import is_exporting
from torch.nn.functional import interpolate, pad

SMALL = 32  # up to this short side, redrawing an image is soon learned, and cleaner than adding to it
_MARGIN = 0.05


def with_channels(images: Tensor, channels: int) -> Tensor:
    if images.shape[-3] == channels:
        return images
    return rgb_to_grayscale(images) if channels == 1 else torch.cat([images] * channels, -3)


def resize(images: Tensor, size: Sequence[int]) -> Tensor:
    """The one resize rule: bilinear, antialiased when shrinking."""
    if not is_exporting() and tuple(images.shape[-2:]) == tuple(size):  # an exported graph serves every size
        return images
    shrinking = is_exporting() or size[0] < images.shape[-2] or size[1] < images.shape[-1]
    return interpolate(images.float(), tuple(size), mode="bilinear", antialias=shrinking)


def padded(images: Tensor, multiple: int, least: int = 1) -> Tensor:
    """Extend the bottom and right edges until each side is a multiple of `multiple`, and at least `least`."""
    wanted: Any = (torch.sym_max((side + multiple - 1) // multiple * multiple, least) for side in images.shape[-2:])
    below, beside = (new - side for new, side in zip(wanted, images.shape[-2:], strict=True))
    return pad(images, (0, beside, 0, below), mode="replicate") if is_exporting() or below or beside else images


def softened(images: Tensor) -> Tensor:
    """The 3 x 3 binomial blur, as sums of slices, which on so few channels is far quicker than a convolution."""
    x = pad(images, (1, 1, 1, 1), mode="replicate")
    x = x[..., :-2] + 2 * x[..., 1:-1] + x[..., 2:]
    return (x[..., :-2, :] + 2 * x[..., 1:-1, :] + x[..., 2:, :]) / 16


def signed(images: Tensor) -> Tensor:
    return images * 2 - 1


def paint(raw: Tensor, image: Tensor, residual: bool, gain: Tensor | None = None) -> Tensor:
    """Turn a generator's last activations into an image of `image`'s size.

    Plainly, that is tanh scaled to [0, 1]. With `residual`, they are added to the input's logits, so that a generator
    starts near the identity and spends its steps on the change. The margin keeps black and white movable.
    `gain`, shaped like `raw`, changes the input's contrast, which a narrow network could not do by adding alone.
    """
    raw = raw[..., : image.shape[-2], : image.shape[-1]].float()
    if not residual:
        return torch.sigmoid(2 * raw)
    start = torch.logit(with_channels(image, raw.shape[1]).float().clamp(0, 1) * (1 - 2 * _MARGIN) + _MARGIN)
    if gain is not None:
        start = start * 2 * torch.sigmoid(2 * gain[..., : image.shape[-2], : image.shape[-1]].float())
    return (torch.sigmoid(start + 2 * raw) - _MARGIN) / (1 - 2 * _MARGIN)
