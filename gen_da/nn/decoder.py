"""Draws images from a feature map."""

from torch import Tensor, nn

from gen_da.nn.blocks import conv


class Decoder(nn.Sequential):
    """It ends `width` wide at half the size, and its last layer gives 2 x 2 pixels per cell."""

    def __init__(self, inputs: int, width: int, doublings: int, channels: int) -> None:
        widths = [width * min(2**level, 4) for level in reversed(range(max(doublings, 1)))]
        layers: list[nn.Module] = [conv(inputs, widths[0], 1), nn.LeakyReLU(0.2)]
        for at, (before, after) in enumerate(zip([widths[0], *widths], widths, strict=False)):
            layers += [*[nn.Upsample(scale_factor=2)] * bool(at), conv(before, after), nn.LeakyReLU(0.2)]
        last = 2 if doublings else 1
        super().__init__(*layers, conv(width, channels * last**2), nn.PixelShuffle(last))

    def forward(self, features: Tensor) -> Tensor:
        return 0.5 + 0.55 * super().forward(features).float().tanh()  # a little past black and white, to reach them
