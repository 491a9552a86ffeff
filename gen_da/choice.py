"""Chooses a translator's checkpoint by realism and label survival together, with no target labels."""

from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gen_da import ranks
from gen_da.engine.checkpoints import read_checked, write_checked
from gen_da.engine.phase import Step
from gen_da.engine.trainer import Trainer, below
from gen_da.metrics.style import distance
from gen_da.metrics.survival import HOLDS, Judge
from gen_da.translator import Translator

RULE = "which was best by realism and label survival together"
FILE = "best.safetensors"
PIXELS = 2**18  # that each checkpoint is tried on
HEAD_START = 2  # the measure is noisy and misses fine texture, which comes late, so step 0 counts this much worse
BROKEN = 10  # each 1% of broken labels counts as this many % more distance


class Chooser:
    def __init__(self, trainer: Trainer[Translator], judge: Judge | None, most: int) -> None:
        """It tries each checkpoint on at most `most` batches."""
        self.trainer, self.judge, self.most = trainer, judge, most

    @cached_property
    def _batches(self) -> list[Step]:
        first = self.trainer.batches(0)
        count = int(np.clip(PIXELS // first.target[:, 0].numel(), 2, min(32, self.most)))
        return [first, *map(self.trainer.batches, range(1, count))]

    @torch.no_grad()
    def measure(self) -> dict[str, float]:
        """Of the averaged weights, always on the same images with the same noise."""
        hardware, batches = self.trainer.hardware, self._batches
        with hardware.seeded(0):
            with hardware.autocast():
                results: list[Tensor] = [self.trainer.average.restyle(step.source.image).float() for step in batches]
            results = [images.clamp(0, 1) for images in results]
            found = {"distance": float(distance(torch.cat(results), torch.cat([step.target for step in batches])))}
        if self.judge:
            pairs = ((step.source.map(Tensor.cpu), images.cpu()) for step, images in zip(batches, results, strict=True))
            found["survival"] = float(np.mean([one.score >= HOLDS for pair in pairs for one in self.judge(*pair)]))
        return found

    def consider(self, folder: Path, done: int, steps: int) -> dict[str, float]:
        """Keep the averaged weights in `folder` if they are the best so far, and give their measures."""
        found = self.measure()
        cost = found["distance"] * (1 + BROKEN * (1 - found.get("survival", 1)))
        best = read_checked(folder / FILE) if (folder / FILE).exists() else None

        def handicapped(cost: float, step: int) -> float:
            return cost * (1 + HEAD_START * (1 - step / steps))

        if best is None or handicapped(cost, done) <= handicapped(float(best["cost"]), int(best["step"])):
            marks = {"cost": torch.tensor(cost, dtype=torch.float64), "step": torch.tensor(done)}
            write_checked(folder / FILE, self.trainer.average.state_dict(prefix="weights.") | marks)
        return {f"choice/{name}": value for name, value in found.items()}

    def restore(self, folder: Path) -> int | None:
        """Put the best weights in the place of the averaged ones, and give their step; None if they were lost."""
        if (best := ranks.by_leader(lambda: read_checked(folder / FILE))) is None:
            return None
        self.trainer.average.load_state_dict(below(best, "weights."))
        return int(best["step"])
