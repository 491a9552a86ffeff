"""Output-space alignment (Tsai et al. 2018): the target's predicted maps must pass for the source's."""

from dataclasses import dataclass
from typing import Any

from gen_da.alignment import Alignment, Student, Weighted
from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.critics import Critic
from gen_da.sample import Sample
from gen_da.settings import Optimizer
from gen_da.task import Reading


class Output(Alignment):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Weighted):
        critic: Critic
        optimizer: Optimizer

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        self.adversary = student.adversary(settings.critic, student.task.outputs)

    @classmethod
    def objection(cls, student: Student) -> str | None:
        return None if student.task.problem.labels.masks else "it needs a class for each pixel"

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        step.shared["source_map"], step.shared["target_map"] = source.output.softmax(1), reading.output.softmax(1)
        return {"output": self.adversary.fool(step.shared["target_map"])}

    def phases(self) -> list[Phase]:
        return [self.adversary.phase(self.settings.optimizer, "output_critic", "source_map", "target_map")]
