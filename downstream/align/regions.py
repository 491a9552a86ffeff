"""Region alignment (Zhang et al. 2018): a critic of each place in a feature map, which looks at several dilations."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from gen_da.alignment import Alignment, Student, Weighted
from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.adversary import Adversary
from gen_da.sample import Sample
from gen_da.settings import Adversarial, Count, Optimizer
from gen_da.task import Reading


class RegionCritic(nn.Module):
    def __init__(self, channels: int, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(nn.Conv2d(channels, width, 3, padding=step, dilation=step) for step in dilations)
        self.verdict = nn.Conv2d(width * len(dilations), 1, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return self.verdict(leaky_relu(torch.cat([branch(maps) for branch in self.branches], 1), 0.2))


class Regions(Alignment):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Weighted):
        width: Count
        dilations: tuple[Count, ...]
        optimizer: Optimizer

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        critic = RegionCritic(student.shapes[-1][0], settings.width, settings.dilations)
        self.adversary = Adversary(critic, Adversarial(), (student.batch, *student.shapes[-1]))

    @classmethod
    def objection(cls, student: Student) -> str | None:
        return None if student.shapes else "it needs a convolutional network"

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        step.shared["source_regions"], step.shared["target_regions"] = source.maps[-1], reading.maps[-1]
        return {"regions": step.ramp * self.adversary.fool(reading.maps[-1])}

    def phases(self) -> list[Phase]:
        return [self.adversary.phase(self.settings.optimizer, "region_critic", "source_regions", "target_regions")]
