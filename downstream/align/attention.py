"""Attention alignment (Kang et al. 2018): the network looks at the same places in either style of an image."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gen_da.alignment import Student
from gen_da.engine.phase import Losses, Step
from gen_da.sample import Sample
from gen_da.task import Reading

from .pairs import Pairs


def attention_distance(maps: Sequence[Tensor], guide: int) -> Tensor:
    """The squared distance between the attention on the two halves of a batch, of which `guide` stays as it is."""
    distances = []
    for values in maps:
        halves = normalize(values.float().square().sum(1).flatten(1), dim=1).chunk(2)
        distances.append((halves[1 - guide] - halves[guide].detach()).square().sum(1).mean())
    return torch.stack(distances).sum()


class Attention(Pairs):
    """The guide is always the image in the source's style."""

    augmented = True

    @classmethod
    def objection(cls, student: Student) -> str | None:
        return None if student.shapes else "it needs a convolutional network"

    def shown(self, step: Step, target: Sample) -> Sample | None:
        assert self.student.restyler is not None
        return self.paired(target, reverse=True) if self.student.restyler.translator.two_way else None

    def own_losses(self, step: Step, source: Reading) -> Losses:
        return {"attention": step.ramp * attention_distance(source.maps, guide=0)}

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        return {"target_attention": step.ramp * attention_distance(reading.maps, guide=1)}
