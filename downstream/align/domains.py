"""Multi-domain alignment (Kim et al. 2019): the source, each style of the translator, and the target look alike."""

from dataclasses import replace
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from gen_da.alignment import Alignment, Student
from gen_da.engine.phase import Losses, Step
from gen_da.nn.adversary import reversed_gradient
from gen_da.nn.critics import row_critic
from gen_da.sample import Sample
from gen_da.task import Reading


class Domains(Alignment):
    """The source is domain 0, the styles follow, and the target is the last."""

    restyles = True

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        assert student.restyler is not None
        self.labelled = 1 + max(1, len(student.restyler.translator.styles))
        self.critic = row_critic(student.network.width, outputs=self.labelled + 1)

    def taught(self, step: Step) -> Sample:
        images = step.source.image
        step.shared["domains"] = domains = (
            step.index + torch.arange(len(images), device=images.device)
        ) % self.labelled
        restyled = self.student.restyled(images, (domains - 1).clamp(min=0))
        return replace(step.source, image=images.where(domains.view(-1, 1, 1, 1) == 0, restyled))

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        ours, theirs = (self.critic(reversed_gradient(side.rows(), step.ramp)).float() for side in (source, reading))
        domains = step.shared["domains"].repeat_interleave(len(ours) // len(source.output))
        target = cross_entropy(theirs, domains.new_full((len(theirs),), self.labelled))
        # Each domain weighs the same, although the target has as many images as the others together.
        return {"domains": (self.labelled * cross_entropy(ours, domains) + target) / (self.labelled + 1)}
