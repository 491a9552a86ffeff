"""Changes nothing but the number of channels: the control for every other translator."""

from torch import Tensor

from gen_da.nn.pixels import with_channels
from gen_da.translator import Noise, Translator


class Identity(Translator):
    two_way = True
    reach = 0

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        return with_channels(image, self.context.target_channels)

    def reverse(self, image: Tensor, noise: Noise) -> Tensor:
        return with_channels(image, self.context.source_channels)
