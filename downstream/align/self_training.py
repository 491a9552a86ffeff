"""Self-training: a weight-averaged teacher labels plain target images, and the network learns distorted ones.

After Mean Teacher (Tarvainen and Valpola 2017), FixMatch (Sohn et al. 2020) and DACS (Tranheden et al. 2021).
"""

import math
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from gen_da.alignment import Alignment, Student, Weighted
from gen_da.engine.phase import Losses, Phase, Step
from gen_da.engine.trainer import follow
from gen_da.nn.adversary import disguise
from gen_da.nn.augment import recolour
from gen_da.sample import IGNORE, Sample
from gen_da.settings import Share, Start
from gen_da.task import Reading

UNSURE = -1  # in place of a class
SHARE_MOMENTUM = 0.02


def class_mix(source: Sample, target: Sample) -> Sample:
    """Paste about half of each source image's classes, with their true labels, over a target image."""
    assert source.mask is not None and target.mask is not None
    chosen = torch.rand(len(source.mask), IGNORE + 1, device=source.mask.device) < 0.5
    pasted = chosen.gather(1, source.mask.flatten(1).long()).view_as(source.mask) & (source.mask != IGNORE)
    return Sample(source.image.where(pasted[:, None], target.image), mask=source.mask.where(pasted, target.mask))


def _shares(probabilities: Tensor) -> Tensor:
    return probabilities.transpose(0, 1).flatten(1).mean(1)


class SelfTraining(Alignment):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Weighted):
        start: Start
        decay: Share
        threshold: Share
        balance: Share
        colour: Share
        noise: Share

    shares: Tensor  # running means of the class probabilities: on the source, and the teacher's on the target

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        self.labels, classes = student.task.problem.labels, student.task.outputs
        self.teacher = deepcopy(student.network).eval().requires_grad_(False)
        self.register_buffer("shares", torch.full((2, classes), 1 / classes))

    def _first(self, step: Step) -> int:
        return math.ceil(self.settings.start * step.steps)

    @torch.no_grad()
    def shown(self, step: Step, target: Sample) -> Sample | None:
        if step.index <= self._first(step):
            return None
        batch = self.student.task.augment(self._labelled(step.target))
        batch = class_mix(step.source, batch) if self.labels.spatial else batch
        image = recolour(batch.image, self.settings.colour)
        strength = self.settings.noise * torch.rand(len(image), 1, 1, 1, device=image.device)
        image = image + strength * torch.randn_like(image)
        # A number may hang on one small part, such as the iris, so only images with a class lose a piece.
        return replace(batch, image=image if batch.label is None else disguise(image, ["cutout"]))

    def _labelled(self, images: Tensor) -> Sample:
        output = self.teacher(images).float()
        if not self.labels.classes:
            return self.student.task.pseudo_labelled(output, Sample(images))
        self.shares[1].lerp_(_shares(output.softmax(1)), SHARE_MOMENTUM)
        # Classes that the teacher gives less often than the source has them are favoured, against collapse.
        favour = self.settings.balance * ((self.shares[0] + 1e-4) / (self.shares[1] + 1e-4)).log()
        confidence, classes = (output + favour.view(-1, *[1] * (output.ndim - 2))).softmax(1).max(1)
        unsure = confidence < self.settings.threshold
        if self.labels.spatial:
            return Sample(images, mask=classes.masked_fill(unsure, IGNORE).byte())
        return Sample(images, label=classes.masked_fill(unsure, UNSURE))

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        if self.labels.classes:
            self.shares[0].lerp_(_shares(source.output.detach().float().softmax(1)), SHARE_MOMENTUM)
        if shown.label is None:
            return {"self_training": self.student.task.loss(reading.output, shown)}
        each = cross_entropy(reading.output.float(), shown.label, ignore_index=UNSURE, reduction="none")
        return {"self_training": each.mean()}

    def phases(self) -> list[Phase]:
        def teach(step: Step) -> Losses:
            age = max(0, step.index - self._first(step))
            follow(self.teacher, self.student.network, max(10 / (age + 10), 1 - self.settings.decay))
            return {}

        return [Phase("teacher", teach, [], None, start=self.settings.start)]
