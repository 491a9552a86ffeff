"""One training step of any method, and all the state that it changes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from typing import Generic

import torch
from torch import Tensor, nn

from gen_da import ranks
from gen_da.engine import memory
from gen_da.engine.hardware import Hardware, M
from gen_da.engine.phase import Losses, Phase, Step, rate_factor
from gen_da.engine.seeds import derive

Batches = Callable[[int], Step]


class Trainer(Generic[M]):
    """Runs `phases` on `batches`. `average` follows `model`, and is what training delivers."""

    def __init__(self, model: M, phases: Sequence[Phase], batches: Batches, hardware: Hardware, seed: int) -> None:
        self.model, self.phases, self.batches, self.hardware, self.seed = model, phases, batches, hardware, seed
        listed: list[nn.Module] = [model, *(part for phase in phases for part in (*phase.trains, *phase.uses))]
        parts = dict.fromkeys(listed)
        # A module that is part of another is stored once, with its owner.
        inner = {child for part in parts for child in part.modules() if child is not part}
        self.modules = hardware.place(nn.ModuleList(part for part in parts if part not in inner))
        self.average = deepcopy(model).eval().requires_grad_(False)
        self.optimizers = [phase.build_optimizers(hardware) for phase in phases]
        norms = (layer for layer in self.modules.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm))
        self._statistics = [values for norm in norms for values in norm.buffers() if values.is_floating_point()]
        self._begun: set[str] = set()
        self._trained = [phase.parameters() for phase in phases]

    def step(self, index: int, steps: int) -> Losses:
        """Take step `index` of `steps`, without waiting for the device, and return the losses by name."""
        self.hardware.seed(derive(self.seed, "step", index, *[ranks.rank()] * (not ranks.leading())))
        step = replace(self.batches(index), steps=steps)
        report: Losses = {}
        for phase, optimizers, trained in zip(self.phases, self.optimizers, self._trained, strict=True):
            if not phase.active(step):
                continue
            with torch.set_grad_enabled(bool(optimizers)), self.hardware.autocast(), self._watch(phase):
                losses = phase.loss(step)
            if phase.optimizer is not None:
                for parameter in trained:
                    parameter.grad = None
                # Naming the inputs spares every other network its weight gradients.
                torch.stack([loss.float() for loss in losses.values()]).sum().backward(inputs=trained)
                ranks.average([parameter.grad for parameter in trained if parameter.grad is not None])
                if phase.optimizer.clip:
                    nn.utils.clip_grad_norm_(trained, phase.optimizer.clip)
                for optimizer in optimizers:
                    for group in optimizer.param_groups:
                        group["lr"] = group["peak"] * rate_factor(phase.optimizer, index, steps)
                    optimizer.step()
            step.shared = {name: value.detach() for name, value in step.shared.items()}
            report |= {f"{phase.name}/{name}": loss.detach().float() for name, loss in losses.items()}
        ranks.average(self._statistics)
        # This averages about the last 5% of the steps so far, so that short and long runs both gain.
        follow(self.average, self.model, max(20 / (index + 20), 1e-4))
        return report

    def _watch(self, phase: Phase) -> AbstractContextManager:
        first = phase.name not in self._begun
        self._begun.add(phase.name)
        return memory.watched() if first else nullcontext()

    def state(self) -> dict[str, Tensor]:
        state = self.modules.state_dict(prefix="modules.") | self.average.state_dict(prefix="average.")
        for number, optimizer in enumerate(chain(*self.optimizers)):
            for slot, values in optimizer.state_dict()["state"].items():
                state |= {f"optimizer.{number}.{slot}.{name}": value for name, value in values.items()}
        return state

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.modules.load_state_dict(below(state, "modules."))
        self.average.load_state_dict(below(state, "average."))
        for number, optimizer in enumerate(chain(*self.optimizers)):
            parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            slots: dict[int, dict[str, Tensor]] = {}
            for key, value in below(state, f"optimizer.{number}.").items():
                slot, name = key.split(".")
                parameter = parameters[int(slot)]
                # Fused optimisers walk memory in order, so moments must be laid out like their parameter.
                laid_out = torch.empty_like(parameter).copy_(value) if name != "step" else value.clone()
                slots.setdefault(int(slot), {})[name] = laid_out
            optimizer.load_state_dict({"state": slots, "param_groups": optimizer.state_dict()["param_groups"]})


@torch.no_grad()
def follow(average: nn.Module, model: nn.Module, share: float) -> None:
    """Move `average`'s weights and statistics a share of the way to `model`'s."""
    if means := _tensors(average):
        torch._foreach_lerp_(means, _tensors(model), share)


def _tensors(module: nn.Module) -> list[Tensor]:
    return [tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point()]


def below(state: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
