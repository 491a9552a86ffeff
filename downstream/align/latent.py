"""A shared latent space (Murez et al. 2018): the network's own features can be decoded as either domain."""

import math
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor, nn

from gen_da.alignment import Alignment, Student, Weighted
from gen_da.engine.phase import Losses, Phase, Step
from gen_da.joint import evaluating
from gen_da.nn.critics import Critic
from gen_da.nn.decoder import Decoder
from gen_da.nn.losses import l1
from gen_da.nn.pixels import resize
from gen_da.sample import Sample
from gen_da.settings import Count, Optimizer, Weight
from gen_da.task import Reading

SIDES = ("source", "target")


class Latent(Alignment):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Weighted):
        reconstruction: Weight
        translation: Weight
        cycle: Weight
        translated_task: Weight
        stride: Count
        width: Count
        critic: Critic
        optimizer: Optimizer

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        channels, self.size = student.task.problem.channels, student.task.problem.view.size
        doublings = [max(0, round(math.log2(self.size[0] / shape[1]))) for shape in student.shapes]
        self.level = max(0, sum(2**count <= settings.stride for count in doublings) - 1)
        shape = student.shapes[self.level][0], settings.width, doublings[self.level], channels
        self.decoders = nn.ModuleDict({side: Decoder(*shape) for side in SIDES})
        self.source, self.target = (student.adversary(settings.critic) for _ in SIDES)

    @classmethod
    def objection(cls, student: Student) -> str | None:
        return None if student.shapes else "it needs a convolutional network"

    def decoded(self, side: str, reading: Reading) -> Tensor:
        return resize(self.decoders[side](reading.maps[self.level]), self.size)

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        ours, theirs = step.source.image, shown.image
        as_target, as_source = self.decoded("target", source), self.decoded("source", reading)
        step.shared |= {"as_target": as_target, "as_source": as_source, "augmented_target": theirs}
        # The task's loss must not reach the decoder, which would learn to write the label into the image.
        with evaluating(self.student.network):
            again = self.student.read([replace(step.source, image=as_target.detach()), Sample(as_source.detach())])
        terms = {
            "reconstruction": l1(self.decoded("source", source), ours) + l1(self.decoded("target", reading), theirs),
            "translation": self.target.fool(as_target) + self.source.fool(as_source),
            "cycle": l1(self.decoded("source", again[0]), ours) + l1(self.decoded("target", again[1]), theirs),
            "translated_task": step.ramp * self.student.task.loss(again[0].output, step.source),
        }
        return {name: getattr(self.settings, name) * term for name, term in terms.items()}

    def phases(self) -> list[Phase]:
        optimizer = self.settings.optimizer
        return [
            self.source.phase(optimizer, "as_source_critic", "source", "as_source"),
            self.target.phase(optimizer, "as_target_critic", "augmented_target", "as_target"),
        ]
