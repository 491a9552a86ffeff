"""The encoder, residual blocks and decoder of Johnson et al., as CycleGAN and its descendants use them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from gen_da.nn.blocks import Padding, Residual, activated, conv, instance_norm, normal_weights
from gen_da.nn.convolution import Doubling
from gen_da.nn.pixels import SMALL, padded, paint, signed
from gen_da.settings import Count, Options, Share, Whole


@dataclass(frozen=True, kw_only=True)
class Shape(Options):
    width: Count | None = None  # None: 16, and more with a larger budget
    downs: Whole | None = None  # halvings; None: one for small images, else two
    blocks: Count = 3
    end_kernel: Literal[3, 5, 7] = 3
    padding: Padding = "reflect"
    upsampling: Literal["nearest", "transposed"] = "nearest"  # transposed leaves a checkerboard in a short run
    norm: Literal["instance", "batch"] = "instance"
    dropout: Share = 0.0
    skips: bool = False  # the decoder also gets the encoder's features at each scale: a U-Net. Not in UNIT
    residual: bool | None = None  # add the output to the input; None: except for small images, which are soon redrawn


class ResnetGenerator(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, shape: Shape, size: tuple[int, int], effort: int, codes: int = 0
    ) -> None:
        """`codes` numbers for each image scale and shift the channels before each of the decoder's layers."""
        super().__init__()
        width, downs = shape.width or 16 * effort, (1 if min(size) < 48 else 2) if shape.downs is None else shape.downs
        self.residual = min(size) > SMALL if shape.residual is None else shape.residual
        norm = instance_norm if shape.norm == "instance" else nn.BatchNorm2d
        widths = [width * 2**level for level in range(downs)]
        inner = width * 2**downs
        self.encoder = nn.Sequential(
            activated(conv(inputs, width, shape.end_kernel, padding=shape.padding), norm),
            *(activated(conv(outer, 2 * outer, stride=2), norm) for outer in widths),
            *(Residual(inner, norm, shape.padding, shape.dropout) for _ in range(shape.blocks)),
        )

        def doubled(outer: int) -> nn.Module:
            if shape.upsampling == "transposed":
                return activated(Doubling(2 * outer, outer), norm)
            return nn.Sequential(
                nn.Upsample(scale_factor=2), activated(conv(2 * outer, outer, padding=shape.padding), norm)
            )

        self.decoder = nn.Sequential(
            *(doubled(outer) for outer in reversed(widths)),
            conv(width, outputs * (2 if self.residual else 1), shape.end_kernel, padding=shape.padding),
        )
        normal_weights(self)
        self.skips = shape.skips
        self.styles = nn.ModuleList(nn.Linear(codes, 2 * count) for count in [inner, *reversed(widths)] if codes)
        self.downs, self.multiple = downs, 2**downs
        self.widths = [*widths, *[inner] * (shape.blocks + 1)]  # of each encoder stage's output
        self.reach = shape.end_kernel + self.multiple * (2 * shape.blocks + 3)

    def _input(self, image: Tensor) -> Tensor:
        return signed(padded(image, self.multiple, least=max(4, 2 * self.multiple)))

    def features(self, image: Tensor, stages: int) -> list[Tensor]:
        """The input, then the output of each of the first `stages` encoder stages."""
        features = [self._input(image)]
        for stage in list(self.encoder)[:stages]:
            features.append(stage(features[-1]))
        return features

    def encode(self, image: Tensor) -> Tensor:
        return self.encoder(self._input(image))

    def _styled(self, x: Tensor, layer: int, code: Tensor | None) -> Tensor:
        if code is None or not self.styles:
            return x
        gain, bias = (self.styles[layer](code)[..., None, None] / 2).chunk(2, 1)
        return torch.addcmul(bias, x, 1 + gain)

    def _expanded(self, x: Tensor, code: Tensor | None = None, skipped: Sequence[Tensor] = ()) -> Tensor:
        for number, layer in enumerate(list(self.decoder)[:-1]):
            x = layer(self._styled(x, number, code))
            x = x + skipped[-1 - number] if skipped else x
        return self._styled(x, self.downs, code)

    def last_features(self, image: Tensor, code: Tensor | None = None) -> Tensor:
        if not self.skips:
            return self._expanded(self.encode(image), code)
        features = self.features(image, len(self.encoder))
        return self._expanded(features[-1], code, features[1 : 1 + self.downs])

    def painted(self, last: Tensor, image: Tensor) -> Tensor:
        raw, *gain = self.decoder[-1](last).chunk(2 if self.residual else 1, 1)
        return paint(raw, image, self.residual, *gain)

    def decode(self, features: Tensor, image: Tensor) -> Tensor:
        return self.painted(self._expanded(features), image)

    def forward(self, image: Tensor, code: Tensor | None = None) -> Tensor:
        return self.painted(self.last_features(image, code), image)
