"""DANN (Ganin and Lempitsky 2015): a domain classifier whose gradient reaches the features reversed."""

from typing import Any

from torch import Tensor

from gen_da.alignment import Alignment, Student
from gen_da.engine.phase import Losses, Step
from gen_da.nn.adversary import critic_loss, reversed_gradient
from gen_da.nn.critics import row_critic
from gen_da.sample import Sample
from gen_da.task import Reading


class DANN(Alignment):
    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        self.critic = row_critic(self.width)

    @property
    def width(self) -> int:
        return self.student.network.width

    def evidence(self, reading: Reading) -> Tensor:
        """The rows that the domain classifier sees."""
        return reading.rows()

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        ours, theirs = (self.critic(reversed_gradient(self.evidence(side), step.ramp)) for side in (source, reading))
        return {type(self).__name__.lower(): critic_loss("logistic", ours.float(), theirs.float())}
