"""The ways in which a translator's training reaches into a task network."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor, nn

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.pixels import resize, with_channels
from gen_da.sample import Sample
from gen_da.task import Network, Reading, Task

AS_A_CRITIC = 0.1  # the factor on a critic's learning rate for the task network, which also has its own


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Keep a network's batch statistics out of another network's update."""
    module.eval()
    try:
        yield
    finally:
        module.train()


def convolutions(network: nn.Module) -> list[nn.Conv2d]:
    return [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]


def fitted(images: Tensor, task: Task) -> Tensor:
    """A translator's images, as the task's network takes them."""
    view = task.problem.view
    return with_channels(resize(images, view.size) if view.whole else images, task.problem.channels)


class PrivateStem(nn.Module):
    """A second first layer, through which a network reads untranslated source images."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.layer = deepcopy(convolutions(network)[0])

    @contextmanager
    def reading(self, network: nn.Module, count: int) -> Iterator[None]:
        """Within this block it takes the first `count` images of a batch."""

        def swapped(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
            return torch.cat([self.layer(inputs[0][:count]), output[count:]])

        with convolutions(network)[0].register_forward_hook(swapped):
            yield


class Side(nn.Module):
    """One domain's way through a task network, giving its last features."""

    def __init__(self, task: Task, network: Network, private: bool) -> None:
        super().__init__()
        self.task, self.network, self.stem = task, network, PrivateStem(network) if private else None

    def read(self, images: Tensor) -> Reading:
        with evaluating(self.network):
            if self.stem is None:
                return self.network.read(fitted(images, self.task))
            with self.stem.reading(self.network, len(images)):
                return self.network.read(fitted(images, self.task))

    def forward(self, images: Tensor) -> Tensor:
        return self.read(images).features


class SharedCritics(nn.Module):
    """The task network as the critic of both domains, as in CoGAN and UNIT.

    They share all but the first layer, so the task head, which learns on the source's side, also serves the target's.
    """

    def __init__(self, task: Task, network: Network) -> None:
        super().__init__()
        self.task = task
        self.source, self.target = Side(task, network, private=True), Side(task, network, private=False)
        self.verdict = nn.Conv2d(network.width, 1, 1)

    def critics(self) -> list[nn.Module]:
        return [nn.Sequential(side, self.verdict) for side in (self.source, self.target)]

    def classifier_loss(self, source: Sample) -> Tensor:
        return self.task.loss(self.source.read(source.image).output, source)

    def pair_loss(self, as_source: Tensor, as_target: Tensor) -> Tensor:
        """The squared distance between the features of one content in both styles."""
        return (self.source(as_source) - self.target(as_target)).float().square().sum(1).mean()

    def phase(self, *parts: Phase) -> Phase:
        """One update from the critics' phases, since they share their weights."""

        def criticise(step: Step) -> Losses:
            losses: Losses = {}
            for part in parts:
                losses |= {name: losses.get(name, 0) + loss for name, loss in part.loss(step).items()}
            return losses

        trains = [self, *(module for part in parts for module in part.trains)]
        return replace(parts[0], loss=criticise, trains=trains, rates={self.target.network: AS_A_CRITIC})
