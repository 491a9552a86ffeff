"""3 x 3 convolution by Winograd's F(4, 3) (Lavin and Gray 2016), which takes a quarter of the multiplications.

Each 6 x 6 tile of the input and each kernel become 36 numbers. Their products, summed over the channels, give
4 x 4 outputs.
"""

import math
import threading
from functools import cache
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.grad import conv2d_input, conv2d_weight

OUT, IN = 4, 6  # the sides of a tile
POINTS = (0, 1, -1, 0.5, -2)  # where the polynomials are evaluated, beside infinity

_scratch = threading.local()


@cache
def _transforms() -> tuple[Tensor, Tensor, Tensor]:
    """Of the input, the kernel and the output, for flattened tiles."""

    def evaluation(terms: int) -> Tensor:
        rows = [[point**power for power in range(terms)] for point in POINTS]
        return torch.tensor([*rows, [0] * (terms - 1) + [1]], dtype=torch.float64, device="cpu")

    with torch.inference_mode(False):
        sides = evaluation(IN).inverse().T, evaluation(3), evaluation(OUT).T
        first, second, third = (torch.kron(side.contiguous(), side.contiguous()).float() for side in sides)
    return first, second, third


def _room(slot: int, *shape: int) -> Tensor:
    """One of this thread's three buffers. Fresh ones of this size cost more in page faults than the arithmetic does."""
    buffers, size = vars(_scratch), math.prod(shape)
    if len(buffers.get(str(slot), ())) < size:
        with torch.inference_mode(False):
            buffers[str(slot)] = torch.empty(size, dtype=torch.float32, device="cpu")
    return buffers[str(slot)][:size].view(shape)


def _mixed(transform: Tensor, tiles: Tensor, slot: int) -> Tensor:
    mixed = _room(slot, len(transform), *tiles.shape[1:])
    torch.mm(transform, tiles.flatten(1), out=mixed.flatten(1))
    return mixed


def _product(left: Tensor, right: Tensor) -> Tensor:
    return torch.bmm(left, right, out=_room(0, len(left), left.shape[1], right.shape[2]))


def _tiles(x: Tensor, side: int) -> Tensor:
    """A view of N x C x H x W as side x side x N x rows x columns x C."""
    return x.unfold(2, side, OUT).unfold(3, side, OUT).permute(4, 5, 0, 2, 3, 1)


def _spectrum(transform: Tensor, x: Tensor, side: int, slot: int) -> Tensor:
    """36 x tiles x channels."""
    tiles = _tiles(x, side)
    return _mixed(transform, _room(0, *tiles.shape).copy_(tiles).view(side**2, -1, x.shape[1]), slot)


def _kernels(weight: Tensor, slot: int) -> Tensor:
    """36 x the first two axes of `weight`. Products are a third slower with a transposed right side."""
    taps = _room(0, 3, 3, *weight.shape[:2]).copy_(weight.permute(2, 3, 0, 1))
    return _mixed(_transforms()[1], taps.flatten(0, 1), slot)


class Winograd(torch.autograd.Function):
    """For an input that is already padded, to whole tiles."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        inward, _, outward = _transforms()
        products = _product(_spectrum(inward, x, IN, 1), _kernels(weight.transpose(0, 1), 2))
        shape = len(x), len(weight), x.shape[2] - 2, x.shape[3] - 2
        result = torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=torch.channels_last)
        places = _tiles(result, OUT)
        torch.add(_mixed(outward, products, 1).view(places.shape), 0 if bias is None else bias, out=places)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (inward, kernel, outward) = context.saved_tensors, _transforms()
        for_x = for_weight = None
        for_bias = gradient.sum((0, 2, 3)) if context.needs_input_grad[2] else None
        if torch.is_grad_enabled():  # a gradient penalty will differentiate this in turn
            return conv2d_input(x.shape, weight, gradient), conv2d_weight(x, weight.shape, gradient), for_bias
        products = _spectrum(outward.T, gradient, OUT, 1)
        if context.needs_input_grad[0]:
            places = _tiles(for_x := torch.zeros_like(x), IN)
            tiles = _mixed(inward.T, _product(products, _kernels(weight, 2)), 2).view(places.shape)
            for part in product((slice(OUT), slice(OUT, IN)), repeat=2):  # within a part, no tiles overlap
                places[part].add_(tiles[part])
        if context.needs_input_grad[1]:
            taps = _mixed(kernel.T, _product(products.mT, _spectrum(inward, x, IN, 2)), 2)
            for_weight = torch.empty_like(weight).copy_(taps.unflatten(0, (3, 3)).permute(2, 3, 0, 1))
        return for_x, for_weight, for_bias


def winograd(x: Tensor, weight: Tensor, bias: Tensor | None, margin: int = 0) -> Tensor:
    """As `conv2d` with `margin` zeros of padding."""
    height, width = (side + 2 * margin - 2 for side in x.shape[2:])
    below, right = -height % OUT, -width % OUT
    x = pad(x, (margin, margin + right, margin, margin + below)) if margin or below or right else x
    result = Winograd.apply(x.contiguous(memory_format=torch.channels_last), weight, bias)
    return result[..., :height, :width].contiguous(memory_format=torch.channels_last) if below or right else result
