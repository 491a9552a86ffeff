"""CycleGAN (Zhu et al. 2017): a generator each way, and a round trip that must return the input."""

from dataclasses import dataclass

from torch import Tensor

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.losses import l1
from gen_da.nn.resnet_generator import ResnetGenerator, Shape
from gen_da.settings import Weight
from gen_da.translator import Context, Gan, Noise, Translator, Workshop


class CycleGAN(Translator):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Gan):
        generator: Shape
        cycle: Weight

    two_way = True

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        source, target = context.source_channels, context.target_channels
        self.to_target = ResnetGenerator(source, target, settings.generator, context.size, context.effort)
        self.to_source = ResnetGenerator(target, source, settings.generator, context.size, context.effort)
        self.reach, self.multiple = self.to_target.reach, self.to_target.multiple

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        return self.to_target(image)

    def reverse(self, image: Tensor, noise: Noise) -> Tensor:
        return self.to_source(image)

    def constraints(self, workshop: Workshop, step: Step) -> Losses:
        """The generators' losses besides the adversarial ones. The identity loss is a content loss."""
        there_and_back = l1(self.to_source(step.translated), step.source.image)
        back_and_there = l1(self.to_target(step.shared["reversed"]), step.target)
        return {"cycle": self.settings.cycle * (there_and_back + back_and_there)}

    def phases(self, workshop: Workshop) -> list[Phase]:
        def generate(step: Step) -> Losses:
            step.translated = self.to_target(step.source.image)
            step.shared["reversed"] = self.to_source(step.target)
            return self.constraints(workshop, step)

        return workshop.two_way_game(self, generate)
