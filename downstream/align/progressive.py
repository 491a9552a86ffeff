"""Progressive adaptation (Hsu et al. 2020): DANN from the source to its translation, then from that to the target."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from gen_da.alignment import Student, Weighted
from gen_da.engine.phase import Phase, Step
from gen_da.nn.critics import Critic
from gen_da.sample import Sample
from gen_da.settings import Optimizer, Start

from .dann import DANN

LEAST_WEIGHT = 0.01


class Progressive(DANN):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Weighted):
        switch: Start
        critic: Critic
        optimizer: Optimizer

    restyles = True

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        self.adversary = student.adversary(settings.critic)

    @torch.no_grad()
    def likeness(self, images: Tensor) -> Tensor:
        """The probability that each image is the target's and not the source's."""
        return self.adversary.critic(images)[0].float().sigmoid().mean((1, 2, 3))

    def taught(self, step: Step) -> Sample:
        step.shared["untranslated"] = step.source.image
        step.shared["intermediate"] = images = self.student.restyled(step.source.image)
        if step.progress < self.settings.switch:
            return step.source
        return replace(step.source, image=images, weight=self.likeness(images).clamp(min=LEAST_WEIGHT))

    def shown(self, step: Step, target: Sample) -> Sample:
        step.shared["augmented_target"] = target.image
        return Sample(step.shared["intermediate"]) if step.progress < self.settings.switch else target

    def phases(self) -> list[Phase]:
        phase = self.adversary.phase(self.settings.optimizer, "likeness_critic", "augmented_target", "untranslated")
        return [replace(phase, stop=self.settings.switch)]
