"""Several translators as one. Each is a style, and the noise picks among them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import tee
from math import lcm
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_exporting

from gen_da import plugins
from gen_da.content import training_phases
from gen_da.engine.phase import Phase
from gen_da.errors import InputError
from gen_da.settings import Choice, Options, check, plain
from gen_da.translator import Context, Noise, Translator, Workshop

USUAL: dict[str, dict[str, Any]] = {"structgan": {}, "histogram": {}}


class Mixture(Translator):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Options):
        members: dict[str, dict[str, Any]]  # each a translator's `name` and settings

    @classmethod
    def settled(cls, settings: Any, cases: Collection[str]) -> Any:
        """Spells out every member's settings, so that a stored model does not hang on the defaults."""
        members = {}
        for style, given in (settings.members or USUAL).items():
            choice = Choice(name=given.get("name", style), options={k: v for k, v in given.items() if k != "name"})
            plugin, options = plugins.resolve("translator", choice, cases)
            if plugin is cls or plugin.grouped(options) or not plugin.keeps_geometry:
                raise InputError(
                    f"{choice.name} cannot be a member of a mixture, as set in translator.members.{style}."
                )
            members[style] = {"name": choice.name, **plain(plugin.settled(options, cases))}
        return replace(settings, members=members)

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.styles = tuple(settings.members)
        self.parts: list[Translator] = []
        for given in settings.members.values():
            plugin = plugins.load("translator", given["name"])
            self.parts.append(plugin(check(plugin.Settings, {k: v for k, v in given.items() if k != "name"}), context))
        self.members = nn.ModuleList(self.parts)
        self.code_size = 1 + max(part.code_size for part in self.parts)
        self.field_channels = max(part.field_channels for part in self.parts)
        self.multiple = lcm(*(part.multiple for part in self.parts))
        reaches = [part.reach for part in self.parts]
        self.reach = None if None in reaches else max(reach or 0 for reach in reaches)

    def prepare(self, references: Iterable[Tensor], sources: Iterable[Tensor]) -> None:
        for part, *images in zip(
            self.parts, *(tee(side, len(self.parts)) for side in (references, sources)), strict=True
        ):
            part.prepare(*images)

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        chosen, result = noise.choice(len(self.parts)).view(-1, 1, 1, 1), torch.zeros((), device=image.device)
        for number, part in enumerate(self.parts):
            own = Noise(noise.code[:, 1 : 1 + part.code_size], noise.field[:, : part.field_channels])
            # The ONNX exporter writes an invalid graph when several members clamp the very same tensor.
            seen = image + 1e-9 * number if is_exporting() else image
            result = torch.where(chosen == number, part(seen, part.shaped(own)).float(), result)
        return result

    def phases(self, workshop: Workshop) -> list[Phase]:
        return [
            replace(phase, name=f"{style}_{phase.name}")
            for style, part in zip(self.styles, self.parts, strict=True)
            for phase in training_phases(part, replace(workshop, joint=None))
        ]
