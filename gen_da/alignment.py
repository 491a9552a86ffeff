"""The contract of an alignment plug-in: a way for the task network to learn from unlabelled target images."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.joint import convolutions, evaluating
from gen_da.nn.adversary import Adversary
from gen_da.nn.critics import Critic, PatchCritic
from gen_da.nn.norm import LeadingStatistics
from gen_da.nn.pixels import with_channels
from gen_da.own import OwnNetwork
from gen_da.restyle import Restyler
from gen_da.sample import Sample
from gen_da.settings import Adversarial, Options, Weight
from gen_da.task import Network, Reading, Task


@dataclass(frozen=True, kw_only=True)
class Weighted(Options):
    """The settings of a method that adds to the task's loss."""

    weight: Weight


@dataclass(frozen=True)
class Student:
    """What is being trained, and the translator if there is one."""

    task: Task
    network: Network
    batch: int
    restyler: Restyler | None = None
    scale: float = 1  # how much larger the translator's pixels show a scene than the task's do
    card: Mapping[str, Any] | None = None  # the translator's, from which `models.build_translator` makes another

    def restyled(self, images: Tensor, styles: Tensor | None = None, reverse: bool = False) -> Tensor:
        """A batch through the translator, with fresh noise and no gradient. `styles` asks for one for each image."""
        assert self.restyler is not None
        results = replace(self.restyler, reverse=reverse).afresh(images, self.scale, styles)
        return self.restyler.hardware.images(with_channels(results, images.shape[1]))

    def adversary(self, critic: Critic, channels: int | None = None) -> Adversary:
        """An opponent for images of the training size, or for maps of that size with other `channels`."""
        channels, size = channels or self.task.problem.channels, self.task.problem.view.size
        return Adversary(PatchCritic(channels, critic, size, effort=1), Adversarial(), (self.batch, channels, *size))

    def read(self, batches: Sequence[Sample]) -> list[Reading]:
        """One pass, so that batch norm's running statistics are those that every part was normalised with."""
        counts, pose = [len(batch.image) for batch in batches], batches[0].pose
        if pose is not None:  # the source alone has head poses
            pose = pad(pose, (0, 0, 0, sum(counts[1:])), value=torch.nan)
        maps: dict[torch.Size, Tensor] = {}

        def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            if min(inputs[0].shape[2:]) > 1:
                maps[inputs[0].shape[2:]] = inputs[0]

        with ExitStack() as hooks:
            for layer in convolutions(self.network.backbone)[1:]:
                hooks.enter_context(layer.register_forward_pre_hook(note))
            features, output, _ = self.network.read(torch.cat([batch.image for batch in batches]), pose)
        parts = zip(*(values.split(counts) for values in (features, output, *maps.values())), strict=True)
        return [Reading(features, output, tuple(maps)) for features, output, *maps in parts]

    @cached_property
    def shapes(self) -> list[torch.Size]:
        """C x H x W of each of a reading's `maps`."""
        problem, device = self.task.problem, next(self.network.parameters()).device
        with torch.no_grad(), evaluating(self.network):
            (reading,) = self.read([Sample(torch.zeros(1, problem.channels, *problem.view.size, device=device))])
        return [values.shape[1:] for values in reading.maps]


class Alignment(nn.Module):
    """Its parameters are trained along with the network, unless one of its own phases trains them."""

    Settings: ClassVar[type[Options]] = Weighted
    augmented: ClassVar[bool] = True  # whether `shown` needs the augmented target
    restyles: ClassVar[bool] = False  # it gets the source untranslated, and `taught` uses the translator
    two_way: ClassVar[bool] = False  # and needs it to run backwards too
    supervises: ClassVar[bool] = False  # its loss teaches the task on the images that it shows
    serves_source: ClassVar[bool] = True  # the network still suits labelled images, so their loss can judge it
    apart = False  # whether the network must read each domain in a pass of its own

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__()
        self.settings, self.student = settings, student

    @classmethod
    def objection(cls, student: Student) -> str | None:
        """Why the method does not suit this task or network, as in "it needs ..."."""
        return None

    def begins(self, steps: int) -> int:
        """How many steps of the run pass before the method changes anything."""
        return 0

    def taught(self, step: Step) -> Sample:
        """The labelled batch that the network learns, which takes the place of `step.source`."""
        return step.source

    def shown(self, step: Step, target: Sample) -> Sample | None:
        """What the network is to read beside the source, or None for nothing.

        `target` is `step.target` under the task's augmentation. Methods that return it share one reading.
        """
        return target

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        """Before `settings.weight`. `reading` is of `shown`."""
        raise NotImplementedError

    def own_losses(self, step: Step, source: Reading) -> Losses:
        """Those that need the labelled batch alone."""
        return {}

    def phases(self) -> list[Phase]:
        """Further phases, which follow the task's."""
        return []

    def delivered(self) -> tuple[Network, dict[str, Any]] | None:
        """A network that holds the student's and is stored in its place, and the JSON that `rebuilt` needs."""
        return None

    @classmethod
    def rebuilt(cls, task: Task, network: Network, stored: dict[str, Any]) -> Network:
        raise NotImplementedError


def weighted_loss(task: Task, output: Tensor, batch: Sample) -> Tensor:
    """The task's loss, with each image counting as much as its `weight`."""
    if batch.weight is None:
        return task.loss(output, batch)
    each = [task.loss(output[at, None], batch.rows(at, at + 1)) for at in range(len(output))]
    return (torch.stack(each) * batch.weight).sum() / batch.weight.sum()


def aligned_phases(student: Student, methods: Sequence[Alignment]) -> list[Phase]:
    """The task's supervised recipe with the methods' losses added, and then their own phases."""
    task, network = student.task, student.network
    # Through shared statistics the task's loss reaches the target's features, and ruins pretrained ones unless they
    # are taught as well. A network that starts from nothing gains from sharing.
    fragile = task.is_pretrained(network) or isinstance(network, OwnNetwork)

    def read(batches: list[Sample], supervised: bool) -> list[Reading]:
        if any(method.apart for method in methods):
            return [reading for batch in batches for reading in student.read([batch])]
        counts = [len(batch.image) for batch in batches]
        with LeadingStatistics(counts[0], sum(counts)) if fragile and counts[1:] and not supervised else nullcontext():
            return student.read(batches)

    def learn(step: Step) -> Losses:
        for method in methods:
            step.source = method.taught(step)
        target = Sample(step.target)
        target = task.augment(target) if any(method.augmented for method in methods) else target
        shown = {method: batch for method in methods if (batch := method.shown(step, target)) is not None}
        batches = {id(batch): batch for batch in (step.source, *shown.values())}
        supervised = any(method.supervises for method in shown)
        readings = dict(zip(batches, read(list(batches.values()), supervised), strict=True))
        source = readings[id(step.source)]
        losses = {"supervised": weighted_loss(task, source.output, step.source)}
        for method in methods:
            own = method.own_losses(step, source)
            if method in shown:
                own |= method.losses(step, source, shown[method], readings[id(shown[method])])
            losses |= {name: method.settings.weight * loss for name, loss in own.items()}
        return losses

    further = [phase for method in methods for phase in method.phases()]
    elsewhere = {part for phase in further for part in phase.trains}
    heads = [part for method in methods for part in method.children() if part not in elsewhere]
    return [replace(task.phase(network), loss=learn, trains=[network, *heads], uses=methods), *further]
