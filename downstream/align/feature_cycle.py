"""Cycle-consistent feature translation (Li et al. 2019): each domain's features must turn into the other's and back."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from gen_da.alignment import Alignment, Student, Weighted
from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.adversary import critic_loss, generator_loss
from gen_da.nn.critics import row_critic
from gen_da.sample import Sample
from gen_da.settings import Optimizer, Weight
from gen_da.task import Reading

SIDES = ("source", "target")


class FeatureCycle(Alignment):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Weighted):
        cycle: Weight
        optimizer: Optimizer

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        width = student.network.width
        self.changes = nn.ModuleDict({side: row_critic(width, 128, outputs=width) for side in SIDES})
        self.critics = nn.ModuleDict({side: row_critic(width, 128) for side in SIDES})
        self.head = (
            nn.Linear(width, student.task.outputs) if student.task.problem.labels.task == "classification" else None
        )

    def into(self, side: str, rows: Tensor) -> Tensor:
        return rows + self.changes[side](rows)

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        real = {"source": source.rows(), "target": reading.rows()}
        fooled, returned = [], []
        for here, there in (SIDES, SIDES[::-1]):
            step.shared[f"{here}_rows"] = real[here]
            step.shared[f"made_{there}_rows"] = made = self.into(there, real[here])
            fooled.append(generator_loss("least_squares", self.critics[there](made).float()))
            returned.append(mse_loss(self.into(here, made), real[here]))
        losses = {"feature_translation": torch.stack(fooled).sum()}
        if self.head is not None and step.source.label is not None:
            losses["feature_class"] = cross_entropy(
                self.head(step.shared["made_target_rows"]).float(), step.source.label
            )
        return losses | {"feature_cycle": self.settings.cycle * torch.stack(returned).sum()}

    def phases(self) -> list[Phase]:
        def criticise(step: Step) -> Losses:
            return {
                side: critic_loss(
                    "least_squares", *(critic(step.shared[f"{made}{side}_rows"]).float() for made in ("", "made_"))
                )
                for side, critic in self.critics.items()
            }

        return [Phase("feature_critics", criticise, [self.critics], self.settings.optimizer)]
