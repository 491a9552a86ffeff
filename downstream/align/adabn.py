"""AdaBN (Li et al. 2016): batch norm's running statistics are the target's."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import nn

from gen_da.alignment import Alignment, Student
from gen_da.engine.phase import Losses, Phase, Step
from gen_da.sample import Sample
from gen_da.settings import Options

EVERY = 2
MOMENTUM = 0.2


def _norms(student: Student) -> Iterator[nn.BatchNorm2d]:
    return (layer for layer in student.network.modules() if isinstance(layer, nn.BatchNorm2d))


class AdaBN(Alignment):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Options):
        apart: bool = False  # in training too, each domain is normalised by its own statistics

    augmented, serves_source = False, False

    def __init__(self, settings: Settings, student: Student) -> None:
        super().__init__(settings, student)
        self.apart = settings.apart

    @classmethod
    def objection(cls, student: Student) -> str | None:
        return None if list(_norms(student)) else "it needs a network with batch norm"

    def shown(self, step: Step, target: Sample) -> None:
        return None

    def phases(self) -> list[Phase]:
        def listen(momentum: float) -> None:
            for layer in _norms(self.student):
                layer.momentum = momentum

        def measure(step: Step) -> Losses:
            listen(MOMENTUM)
            self.student.network(step.target)
            listen(0)
            return {}

        listen(0)
        return [Phase("adabn", measure, [], None, every=EVERY)]
