"""What a method hands to the engine: a list of phases."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from gen_da.sample import Sample
from gen_da.settings import Optimizer

Losses = dict[str, Tensor]


@dataclass
class Step:
    """One step's data, handed from phase to phase."""

    index: int
    source: Sample
    target: Tensor  # images alone; empty where the stage has no target
    shared: dict[str, Tensor] = field(default_factory=dict)  # detached once the phase that stored them is over
    steps: int = 1  # of the whole run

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

    def build_optimizer(self, fused: bool) -> torch.optim.Optimizer | None:
        if (settings := self.optimizer) is None:
            return None
        factors = {parameter: factor for part, factor in self.rates.items() for parameter in part.parameters()}
        groups: dict[float, list[nn.Parameter]] = {}
        for parameter in self.parameters():
            groups.setdefault(factors.get(parameter, 1.0), []).append(parameter)
        listed = [{"params": members, "peak": settings.rate * factor} for factor, members in groups.items()]
        if settings.kind == "sgd":
            return torch.optim.SGD(listed, momentum=settings.betas[0], weight_decay=settings.weight_decay)
        kind = torch.optim.AdamW if settings.kind == "adamw" else torch.optim.Adam
        return kind(listed, betas=settings.betas, weight_decay=settings.weight_decay, fused=fused)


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
