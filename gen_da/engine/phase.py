"""What a method hands to the engine: a list of phases."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

import torch
from torch import Tensor, nn

from gen_da.engine.hardware import Hardware
from gen_da.engine.muon import Muon
from gen_da.sample import Sample
from gen_da.settings import Optimizer

Losses = dict[str, Tensor]
NARROW = 16  # layers with fewer inputs or outputs, such as the first and last, are not for Muon


@dataclass
class Step:
    """One step's data, handed from phase to phase."""

    index: int
    source: Sample
    target: Tensor  # images alone; empty where the stage has no target
    shared: dict[str, Tensor] = field(default_factory=dict)  # detached once the phase that stored them is over
    steps: int = 1  # of the whole run
    groups: Tensor | None = None  # each target image's sub-folder, for a translator that asks for them

    @property
    def progress(self) -> float:
        return self.index / self.steps

    @property
    def ramp(self) -> float:
        """Rises from 0 to nearly 1 over the first half of the run, for losses that mislead an untrained network."""
        return math.tanh(5 * self.progress)

    @property
    def translated(self) -> Tensor:
        """The source batch, restyled. A translator's phase sets it; content losses and critics read it."""
        return self.shared["translated"]

    @translated.setter
    def translated(self, images: Tensor) -> None:
        self.shared["translated"] = images


@dataclass(frozen=True)
class Phase:
    """The engine minimises the sum of what `loss` returns over the parameters of `trains`."""

    name: str
    loss: Callable[[Step], Losses]
    trains: Sequence[nn.Module]
    optimizer: Optimizer | None  # None runs the phase without gradients, as a statistics pass
    uses: Sequence[nn.Module] = ()  # further modules that the engine must place and checkpoint
    rates: Mapping[nn.Module, float] = field(default_factory=dict)  # factors on the rate, for parts of `trains`
    start: float = 0.0  # the part of the run in which the phase is active
    stop: float = 1.0
    every: int = 1
    when: Callable[[Step], bool] | None = None

    def active(self, step: Step) -> bool:
        due = self.start <= step.progress < self.stop and step.index % self.every == 0
        return due and (self.when is None or self.when(step))

    def parameters(self) -> list[nn.Parameter]:
        return [parameter for parameter in nn.ModuleList(self.trains).parameters() if parameter.requires_grad]

    def build_optimizers(self, hardware: Hardware) -> list[torch.optim.Optimizer]:
        if (settings := self.optimizer) is None:
            return []
        factors = {parameter: factor for part, factor in self.rates.items() for parameter in part.parameters()}

        def groups(parameters: Iterable[nn.Parameter]) -> list[dict[str, Any]]:
            members: dict[float, list[nn.Parameter]] = {}
            for parameter in parameters:
                members.setdefault(factors.get(parameter, 1.0), []).append(parameter)
            return [{"params": group, "peak": settings.rate * factor} for factor, group in members.items()]

        def is_matrix(weight: Tensor) -> bool:
            return settings.kind == "muon" and weight.ndim > 1 and min(weight.shape[:2]) >= NARROW

        matrices, rest = groups(filter(is_matrix, self.parameters())), groups(filterfalse(is_matrix, self.parameters()))
        if settings.kind == "sgd":
            return [torch.optim.SGD(rest, momentum=settings.betas[0], weight_decay=settings.weight_decay)]
        kind = torch.optim.Adam if settings.kind == "adam" else torch.optim.AdamW
        fused = hardware.device.type != "meta"
        adam = [kind(rest, betas=settings.betas, weight_decay=settings.weight_decay, fused=fused)] if rest else []
        return [*adam, *([Muon(matrices, settings.betas[0], settings.weight_decay, hardware.bf16)] if matrices else [])]


def rate_factor(settings: Optimizer, index: int, steps: int) -> float:
    progress = index / steps
    match settings.schedule:
        case "linear":
            return min(1.0, 2 * (1 - progress))
        case "cosine":
            warm_up = min(1.0, (index + 1) / (0.05 * steps))
            return warm_up * (1 + math.cos(math.pi * progress)) / 2
        case "staircase":
            return settings.factor ** (index // settings.interval)
    return 1.0
