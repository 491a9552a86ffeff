"""One class per image, scored by accuracy."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.nn.functional import cross_entropy

from gen_da.data import ImageSet, write_table
from gen_da.sample import Sample
from gen_da.settings import Share
from gen_da.task import Network, Task, TaskSettings

from .whole_image import WholeImageNetwork


class Classification(Task):
    @dataclass(frozen=True, kw_only=True)
    class Settings(TaskSettings):
        smoothing: Share

    metric = "accuracy"

    def network(self, fetch: bool = True) -> Network:
        return WholeImageNetwork(self, fetch)

    def loss(self, output: Tensor, batch: Sample) -> Tensor:
        assert batch.label is not None
        return cross_entropy(output.float(), batch.label, label_smoothing=self.settings.smoothing)

    def pseudo_labelled(self, output: Tensor, batch: Sample) -> Sample:
        return replace(batch, label=output.argmax(1))

    def score(self, results: Iterable[tuple[Tensor, Sample]]) -> dict[str, Any]:
        seen: Counter[int] = Counter()
        right: Counter[int] = Counter()
        for logits, truth in results:
            assert truth.label is not None
            seen[int(truth.label)] += 1
            right[int(truth.label)] += int(logits.argmax() == truth.label)
        names = self.problem.labels.classes
        return {
            "score": 100 * right.total() / seen.total(),
            "per_class": {names[label]: {"accuracy": 100 * right[label] / seen[label]} for label in sorted(seen)},
        }

    def write(self, out: Path, images: ImageSet, predictions: Iterable[Tensor]) -> None:
        classes = self.problem.labels.classes
        rows = (
            (name, classes[int(logits.argmax())], round(float(logits.softmax(0).max()), 6))
            for name, logits in zip(images.names, predictions, strict=True)
        )
        write_table(out / "predictions.csv", ("file", "label", "confidence"), rows)
