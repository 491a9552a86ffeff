"""Reflection padding in channels_last. On a CPU, torch's own changes the layout and back, in each direction."""

from typing import Any

import torch
from torch import Tensor


class Reflection(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, margin: int) -> Tensor:
        context.margin, (count, channels, height, width) = margin, x.shape
        padded = x.new_empty(count, height + 2 * margin, width + 2 * margin, channels).movedim(3, 1)
        padded[..., margin:-margin, margin:-margin] = x
        for axis in (2, 3):
            side = padded.shape[axis]
            padded.narrow(axis, 0, margin).copy_(padded.narrow(axis, margin + 1, margin).flip(axis))
            padded.narrow(axis, side - margin, margin).copy_(
                padded.narrow(axis, side - 2 * margin - 1, margin).flip(axis)
            )
        return padded

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        # The gradient is the convolution's own, which nothing else reads, so it is folded where it lies.
        margin = context.margin
        for axis in (3, 2):
            side = gradient.shape[axis]
            gradient.narrow(axis, margin + 1, margin).add_(gradient.narrow(axis, 0, margin).flip(axis))
            gradient.narrow(axis, side - 2 * margin - 1, margin).add_(
                gradient.narrow(axis, side - margin, margin).flip(axis)
            )
            gradient = gradient.narrow(axis, margin, side - 2 * margin)
        return gradient, None
