"""ADDA (Tzeng et al. 2017) as CyCADA's feature stage has it: the target's outputs must pass for the source's."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gen_da.alignment import Alignment, Student, Weighted
from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.adversary import critic_loss, generator_loss
from gen_da.nn.critics import row_critic
from gen_da.sample import Sample
from gen_da.settings import Optimizer, Share, Start
from gen_da.task import Reading


class ADDA(Alignment):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Weighted):
        start: Start
        gate: Share
        optimizer: Optimizer

    accuracy: Tensor  # the critic's, over the last ten steps or so

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        # Making numbers alike would bend them to the source's range, so a regressor's features are compared.
        self.logits = bool(student.task.problem.labels.classes)
        self.critic = row_critic(student.task.outputs if self.logits else student.network.width)
        self.register_buffer("accuracy", torch.tensor(0.5))

    def shown(self, step: Step, target: Sample) -> Sample | None:
        return target if step.progress >= self.settings.start else None

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        for name, side in (("adda_source", source), ("adda_target", reading)):
            step.shared[name] = side.rows(of=self.student.task.logits(side.output) if self.logits else None)
        fooled = generator_loss("logistic", self.critic(step.shared["adda_target"]).float())
        return {"adda": fooled * (self.accuracy > self.settings.gate)}

    def phases(self) -> list[Phase]:
        def criticise(step: Step) -> Losses:
            source, target = (self.critic(step.shared[name]).float() for name in ("adda_source", "adda_target"))
            self.accuracy.lerp_(torch.cat([source > 0, target < 0]).float().mean(), 0.1)
            return {"adversarial": critic_loss("logistic", source, target)}

        return [Phase("adda_critic", criticise, [self.critic], self.settings.optimizer, start=self.settings.start)]
