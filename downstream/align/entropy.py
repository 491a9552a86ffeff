"""Entropy minimisation (Grandvalet and Bengio 2004): predictions on the target are made more certain."""

import math

from torch import Tensor

from gen_da.alignment import Alignment, Student
from gen_da.engine.phase import Losses, Step
from gen_da.sample import Sample
from gen_da.task import Reading


def entropy(logits: Tensor) -> Tensor:
    """The mean over images or pixels, from 0 for certainty to 1 for an even spread."""
    logs = logits.float().log_softmax(1)
    return -(logs.exp() * logs).sum(1).mean() / math.log(max(2, logits.shape[1]))


class Entropy(Alignment):
    @classmethod
    def objection(cls, student: Student) -> str | None:
        return None if student.task.problem.labels.classes else "it needs classes"

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        return {"entropy": step.ramp * entropy(self.student.task.logits(reading.output))}
