"""Two blended classifiers (Russo et al. 2018): one reads a target image as it is, and one in the source's style."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.special import entr

from gen_da import models
from gen_da.alignment import Alignment, Student
from gen_da.engine.phase import Losses, Phase, Step
from gen_da.engine.trainer import follow
from gen_da.joint import evaluating
from gen_da.nn.pixels import resize, with_channels
from gen_da.sample import Sample
from gen_da.settings import Options, Start, Weight
from gen_da.task import Network, Reading, Task
from gen_da.translator import Noise, Translator

SHARES = 11  # that are tried, from 0 to 1
CHOOSING = 0.9  # the point of the run from which they are


def information(probabilities: Tensor) -> Tensor:
    """What N x classes predictions tell about their images: high when each is sure, and together they are varied."""
    return entr(probabilities.mean(-2)).sum(-1) - entr(probabilities).sum(-1).mean(-1)


class Blended(Network):
    share: Tensor  # of the answer that comes from the source's classifier

    def __init__(self, network: Network, translator: Translator) -> None:
        super().__init__()
        self.of_target, self.of_source, self.translator = network, deepcopy(network), translator.requires_grad_(False)
        self.width = network.width
        self.register_buffer("share", torch.tensor(0.0))

    def reversed(self, image: Tensor) -> Tensor:
        """With the middle one of the translator's styles, so that an image always gets the same answer."""
        context = self.translator.context
        seen = resize(with_channels(image, context.target_channels), context.size)
        translator, blank = self.translator.eval(), torch.zeros_like(seen[:, :1])
        code = blank[:, :, 0, 0].expand(-1, translator.code_size) + 0.5
        noise = translator.shaped(Noise(code, blank.expand(-1, translator.field_channels, -1, -1)))
        result = translator.reverse(seen, noise).float().clamp(0, 1)
        return with_channels(resize(result, image.shape[2:]), image.shape[1])

    def opinions(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features, output, _ = self.of_target.read(image)
        return features, output.float().softmax(1), self.of_source(self.reversed(image)).float().softmax(1)

    def read(self, image: Tensor, pose: Tensor | None = None) -> Reading:
        features, direct, reversed_ = self.opinions(image)
        return Reading(features, (direct.lerp(reversed_, self.share) + 1e-8).log())


class Blend(Alignment):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Options):
        self_labelling: Weight
        start: Start

    restyles, two_way, augmented = True, True, False
    informations: Tensor  # the sum for each share

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        assert student.restyler is not None
        self.parts = [Blended(student.network, deepcopy(student.restyler.translator))]  # a list hides it from training
        self.register_buffer("informations", torch.zeros(SHARES))

    @classmethod
    def objection(cls, student: Student) -> str | None:
        return None if student.task.problem.labels.task == "classification" else "it needs one class for each image"

    def taught(self, step: Step) -> Sample:
        step.shared["untranslated"] = step.source.image
        return replace(step.source, image=self.student.restyled(step.source.image))

    def shown(self, step: Step, target: Sample) -> None:
        return None

    def phases(self) -> list[Phase]:
        (blended,), task, restyler = self.parts, self.student.task, self.student.restyler
        assert restyler is not None

        def learn(step: Step) -> Losses:
            follow(blended.translator, restyler.translator, 1)  # which still learns, under joint=true
            images = step.shared["untranslated"]
            if step.progress < self.settings.start:
                return {"supervised": task.loss(blended.of_source(images), step.source)}
            reversed_ = task.augment(Sample(blended.reversed(step.target))).image
            ours, theirs = blended.of_source(torch.cat([images, reversed_])).float().tensor_split([len(images)])
            own = self.settings.self_labelling * cross_entropy(theirs, theirs.argmax(1))
            return {"supervised": task.loss(ours, step.source), "self_labelling": own}

        def choose(step: Step) -> Losses:
            with evaluating(blended):
                _, direct, reversed_ = blended.opinions(step.target)
            shares = torch.linspace(0, 1, SHARES, device=direct.device)
            self.informations += information(direct + shares[:, None, None] * (reversed_ - direct))
            blended.share.copy_(self.informations.argmax() / (SHARES - 1))
            return {"share": blended.share.clone()}

        second = replace(task.phase(blended.of_source), name="source_classifier", loss=learn)
        return [second, Phase("blend", choose, [], None, start=CHOOSING, every=2)]

    def delivered(self) -> tuple[Network, dict[str, Any]]:
        return self.parts[0], dict(self.student.card or {})

    @classmethod
    def rebuilt(cls, task: Task, network: Network, stored: dict[str, Any]) -> Network:
        return Blended(network, models.build_translator(stored))
