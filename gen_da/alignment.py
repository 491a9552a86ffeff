"""The contract of an alignment plug-in: a way for the task network to learn from unlabelled target images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import nn
from torch.nn.functional import pad

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.sample import Sample
from gen_da.settings import Options, Weight
from gen_da.task import Network, Reading, Task


@dataclass(frozen=True, kw_only=True)
class Weighted(Options):
    """The settings of a method that adds to the task's loss."""

    weight: Weight


@dataclass(frozen=True)
class Student:
    """What is being trained. None of an alignment is stored with it."""

    task: Task
    network: Network
    batch: int


class Alignment(nn.Module):
    """Its parameters are trained along with the network, unless one of its own phases trains them."""

    Settings: ClassVar[type[Options]] = Weighted
    augmented: ClassVar[bool] = True  # whether `shown` needs the augmented target

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__()
        self.settings, self.student = settings, student

    @classmethod
    def objection(cls, student: Student) -> str | None:
        """Why the method does not suit this task or network, as in "it needs ..."."""
        return None

    def shown(self, step: Step, target: Sample) -> Sample | None:
        """What the network is to read beside the source, or None to sit this step out.

        `target` is `step.target` under the task's augmentation. Methods that return it share one reading.
        """
        return target

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        """Before `settings.weight`. `reading` is of `shown`."""
        raise NotImplementedError

    def phases(self) -> list[Phase]:
        """Further phases, which follow the task's."""
        return []


def aligned_phases(student: Student, methods: Sequence[Alignment]) -> list[Phase]:
    """The task's supervised recipe with the methods' losses added, and then their own phases."""
    task, network = student.task, student.network

    def learn(step: Step) -> Losses:
        target = (
            task.augment(Sample(step.target)) if any(method.augmented for method in methods) else Sample(step.target)
        )
        shown = {method: batch for method in methods if (batch := method.shown(step, target)) is not None}
        batches = {id(batch): batch for batch in (step.source, *shown.values())}
        readings = dict(zip(batches, _read_together(network, list(batches.values())), strict=True))
        source = readings[id(step.source)]
        losses = {"supervised": task.loss(source.output, step.source)}
        for method, batch in shown.items():
            own = method.losses(step, source, batch, readings[id(batch)])
            losses |= {name: method.settings.weight * loss for name, loss in own.items()}
        return losses

    further = [phase for method in methods for phase in method.phases()]
    elsewhere = {part for phase in further for part in phase.trains}
    heads = [part for method in methods for part in method.children() if part not in elsewhere]
    return [replace(task.phase(network), loss=learn, trains=[network, *heads], uses=methods), *further]


def _read_together(network: Network, batches: Sequence[Sample]) -> list[Reading]:
    """One pass, so that batch norm's running statistics are those that every part was normalised with."""
    counts, pose = [len(batch.image) for batch in batches], batches[0].pose
    if pose is not None:  # the source alone has head poses
        pose = pad(pose, (0, 0, 0, sum(counts[1:])), value=torch.nan)
    features, output = network.read(torch.cat([batch.image for batch in batches]), pose)
    return [Reading(*parts) for parts in zip(features.split(counts), output.split(counts), strict=True)]
