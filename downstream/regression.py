"""Numbers per image, scored by mean absolute error."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from gen_da.data import ImageSet, write_table
from gen_da.sample import Sample
from gen_da.task import Network, Task

from .whole_image import WholeImageNetwork


class Regression(Task):
    """The network works in units of the training labels' spread, so that any range of values learns alike."""

    metric = "mean_absolute_error"
    higher_is_better = False

    def network(self, fetch: bool = True) -> Network:
        return WholeImageNetwork(self, fetch)

    def _scale(self, device: torch.device) -> Tensor:
        return torch.tensor([self.problem.centre, self.problem.spread]).to(device, non_blocking=True)

    def exported(self, output: Tensor, seen: Sequence[int], size: Sequence[int]) -> Tensor:
        return self.answer(output)

    def answer(self, output: Tensor) -> Tensor:
        centre, spread = self._scale(output.device)
        return output.float() * spread + centre

    def loss(self, output: Tensor, batch: Sample) -> Tensor:
        assert batch.vector is not None
        centre, spread = self._scale(output.device)
        return smooth_l1_loss(output.float(), (batch.vector - centre) / spread, beta=0.1)

    def pseudo_labelled(self, output: Tensor, batch: Sample) -> Sample:
        return replace(batch, vector=self.answer(output))

    def predict(self, network: Network, batch: Sample, sizes: Sequence[tuple[int, int]]) -> list[Tensor]:
        return list(self.answer(network(batch.image, batch.pose)).cpu())

    def errors(self, predicted: Tensor, true: Tensor) -> Tensor:
        """The error of each of N predictions."""
        return (predicted - true).abs().mean(1)

    def score(self, results: Iterable[tuple[Tensor, Sample]]) -> dict[str, Any]:
        predicted, true = (
            torch.stack(side).double() for side in zip(*((p, s.vector) for p, s in results), strict=True)
        )
        by_column = zip(self.problem.labels.columns, (predicted - true).abs().mean(0).tolist(), strict=True)
        return {
            "score": float(self.errors(predicted, true).mean()),
            # The test set's own mean: the best that can be done without looking at the images.
            "always_mean": float(self.errors(true.mean(0).expand_as(true), true).mean()),
            "per_column": {name: {"mean_absolute_error": error} for name, error in by_column},
        }

    def write(self, out: Path, images: ImageSet, predictions: Iterable[Tensor]) -> None:
        rows: Iterable[list[str | float]] = (
            [name, *(float(f"{value:.7g}") for value in values.tolist())]
            for name, values in zip(images.names, predictions, strict=True)
        )
        write_table(out / "predictions.csv", ("file", *self.problem.labels.columns), rows)
