"""CycleGAN (Zhu et al. 2017): a generator each way, and a round trip that must return the input."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.losses import l1
from gen_da.nn.pixels import signed
from gen_da.nn.resnet_generator import ResnetGenerator, Shape
from gen_da.settings import Weight, Whole
from gen_da.translator import Context, Gan, Noise, Translator, Workshop


class CycleGAN(Translator):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Gan):
        generator: Shape
        cycle: Weight
        noise: Whole = 0  # random numbers that both generators take for each image
        attributes: bool = False  # it learns each sub-folder of the target as a style

    two_way = True

    @classmethod
    def grouped(cls, settings: Settings) -> bool:
        return settings.attributes

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        source, target = context.source_channels, context.target_channels
        self.styles, self.code_size = context.groups, bool(context.groups) + settings.noise
        shape = settings.generator, context.size, context.effort
        self.to_target = ResnetGenerator(source, target, *shape, codes=len(self.styles) + settings.noise)
        self.to_source = ResnetGenerator(target, source, *shape, codes=settings.noise)
        self.reach, self.multiple = self.to_target.reach, self.to_target.multiple

    def _random(self, noise: Noise) -> Tensor:
        return 2 * signed(noise.code[:, bool(self.styles) :])

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        code, count = self._random(noise), len(self.styles)
        if count:
            code = torch.cat([noise.choice(count)[:, None] == torch.arange(count, device=code.device), code], 1)
        return self.to_target(image, code)

    def reverse(self, image: Tensor, noise: Noise) -> Tensor:
        return self.to_source(image, self._random(noise))

    def constraints(self, workshop: Workshop, step: Step) -> Losses:
        """The generators' losses besides the adversarial ones. The identity loss is a content loss."""
        if not self.settings.cycle:
            return {}
        there_and_back = l1(self.restore(step.translated), step.source.image)
        back_and_there = l1(self.restyle(step.shared["reversed"], step.groups), step.target)
        return {"cycle": self.settings.cycle * (there_and_back + back_and_there)}

    def phases(self, workshop: Workshop) -> list[Phase]:
        def generate(step: Step) -> Losses:
            step.translated = self.restyle(step.source.image, step.groups)
            step.shared["reversed"] = self.restore(step.target)
            return self.constraints(workshop, step)

        return workshop.two_way_game(self, generate)
