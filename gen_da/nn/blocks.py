"""Layers that generators share."""

from collections.abc import Callable
from typing import Literal

from torch import Tensor, nn

from gen_da.nn.convolution import Conv
from gen_da.nn.norm import ImageNorm

Padding = Literal["zeros", "reflect", "replicate"]
Norm = Callable[[int], nn.Module]


def instance_norm(width: int) -> nn.Module:
    return ImageNorm()


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, padding: Padding = "zeros") -> nn.Conv2d:
    """A convolution whose output is the input's size divided by the stride."""
    return Conv(inputs, outputs, kernel, stride, (kernel - 1) // 2, padding_mode=padding)


def activated(layer: nn.Conv2d | nn.ConvTranspose2d, norm: Norm = instance_norm) -> nn.Sequential:
    return nn.Sequential(layer, norm(layer.out_channels), nn.ReLU(inplace=norm is nn.BatchNorm2d))


class Residual(nn.Module):
    def __init__(self, width: int, norm: Norm = instance_norm, padding: Padding = "zeros", dropout: float = 0) -> None:
        super().__init__()
        first, second = (conv(width, width, padding=padding) for _ in range(2))
        self.body = nn.Sequential(activated(first, norm), nn.Dropout(dropout), second, norm(width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


def normal_weights(module: nn.Module, deviation: float = 0.02) -> None:
    """The initial weights of the DCGAN family."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            nn.init.normal_(layer.weight, std=deviation)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
