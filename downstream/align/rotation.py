"""Self-supervision (Sun et al. 2019): the network's features must also tell how a target image was turned."""

from typing import Any

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from gen_da.alignment import Alignment, Student
from gen_da.engine.phase import Losses, Step
from gen_da.nn.pixels import resize
from gen_da.sample import Sample
from gen_da.task import Reading


class Rotation(Alignment):
    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        self.head = nn.Linear(student.network.width, 4)

    def shown(self, step: Step, target: Sample) -> Sample:
        """Quarter turns of the central square: stretching a whole oblong image would give the answer away."""
        count, _, height, width = target.image.shape
        side = min(height, width)
        square = target.image.narrow(2, (height - side) // 2, side).narrow(3, (width - side) // 2, side)
        turns = torch.randint(4, (count,), device=square.device)
        ways = torch.stack([square.rot90(quarters, (2, 3)) for quarters in range(4)])
        return Sample(resize(ways[turns, torch.arange(count, device=square.device)], (height, width)), label=turns)

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        assert shown.label is not None
        return {"rotation": cross_entropy(self.head(reading.features.mean((2, 3))).float(), shown.label)}
