"""A translator that is one generator and takes no noise. Its subclasses differ in how they train it."""

from typing import Any

from torch import Tensor

from gen_da.nn.pixels import with_channels
from gen_da.nn.resnet_generator import ResnetGenerator
from gen_da.translator import Context, Noise, Translator


class OneWay(Translator):
    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self.channels = max(context.source_channels, context.target_channels)  # the encoder can read both domains
        shape = settings.generator
        self.generator = ResnetGenerator(self.channels, context.target_channels, shape, context.size, context.effort)
        self.reach, self.multiple = self.generator.reach, self.generator.multiple

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        return self.generator(with_channels(image, self.channels))
