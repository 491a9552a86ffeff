"""A convolution layer that takes shorter ways to the same result on a CPU."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from gen_da.nn.halving import Halving
from gen_da.nn.reflection import Reflection
from gen_da.nn.winograd import OUT, winograd

# Below these, Winograd's transforms cost more than they save.
WIDE = 128  # channels
TILES = 48
FILLED = 0.7  # the share of the tiles' area that is image
NARROW = 4  # channels, which leave most of a vector register empty
LARGE = 2**20  # numbers in the finer map of a layer that halves or doubles


def _eager_on_cpu(x: Tensor) -> bool:
    return x.is_cpu and not torch.compiler.is_compiling() and not torch.jit.is_tracing()


def _in_float32(x: Tensor) -> bool:
    return _eager_on_cpu(x) and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def _suits_halving(x: Tensor, weight: Tensor, fine: int) -> bool:
    return _in_float32(x) and weight.shape[1] >= WIDE // 2 and fine // len(x) >= LARGE


class Conv(nn.Conv2d):
    padding: Any

    def forward(self, x: Tensor) -> Tensor:
        margin = self.padding[0]
        if not _eager_on_cpu(x) or self.padding_mode == "replicate" or min(x.shape[2:]) <= margin:
            return super().forward(x)
        shape = self.kernel_size[0], self.stride[0], self.padding_mode
        if shape == (3, 2, "zeros") and _suits_halving(x, self.weight, x.numel()) and not (x.shape[2] | x.shape[3]) % 2:
            return Halving.apply(x, self.weight, self.bias, False)
        tiled = self._suits_winograd(x)
        if self.padding_mode == "reflect" and margin:
            x, margin = Reflection.apply(x, margin), 0
        if tiled:
            return winograd(x, self.weight, self.bias, margin)
        if self.kernel_size[0] > 5 and self.stride[0] == 1 and self.out_channels <= NARROW:
            return _by_columns(pad(x, (margin,) * 4) if margin else x, self.weight, self.bias)
        return conv2d(x, self.weight, self.bias, self.stride, margin)

    def _suits_winograd(self, x: Tensor) -> bool:
        """Never in bf16, whose rounding the transforms would magnify."""
        plain = (self.kernel_size, self.stride, self.padding) == ((3, 3), (1, 1), (1, 1))
        if not plain or min(self.weight.shape[:2]) < WIDE or not _in_float32(x):
            return False
        tiles = math.ceil(x.shape[2] / OUT) * math.ceil(x.shape[3] / OUT)
        return len(x) * tiles >= TILES and x.shape[2] * x.shape[3] >= FILLED * tiles * OUT**2


class Doubling(nn.ConvTranspose2d):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, 2, 1, 1)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        if _suits_halving(x, self.weight, 4 * x.numel() * self.out_channels // self.in_channels):
            return Halving.apply(x, self.weight, self.bias, True)
        return super().forward(x)


def _by_columns(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Each column of the kernel gives channels of its own, which are then shifted and summed."""
    side = weight.shape[3]
    columns = weight.permute(3, 0, 1, 2).flatten(0, 1)[..., None].contiguous(memory_format=torch.channels_last)
    # The channels are filled up to whole vector registers.
    parts = conv2d(x, pad(columns, (0, 0, 0, 0, 0, 0, 0, -len(columns) % 8))).float().split(len(weight), 1)
    total = torch.stack([parts[at][..., at : at + x.shape[3] - side + 1] for at in range(side)]).sum(0)
    return (total if bias is None else total + bias[:, None, None]).contiguous(memory_format=torch.channels_last)


def quicken(model: nn.Module) -> None:
    """Let another library's plain 3 x 3 layers take these ways too. Its weights and their names stay."""
    for layer in model.modules():
        if type(layer) is nn.Conv2d:
            shape = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups, layer.padding_mode
            if shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros"):
                layer.__class__ = Conv
