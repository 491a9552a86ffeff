"""Scores a task model on a labelled set. Besides the oracle arm, this is the only reader of target labels."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from torch import Tensor

from gen_da import models
from gen_da.clock import Clock
from gen_da.data import ImageSet, spread
from gen_da.engine.hardware import Hardware
from gen_da.errors import InputError
from gen_da.report import summary
from gen_da.sample import Sample
from gen_da.settings import Settings
from gen_da.stages.common import open_labelled
from gen_da.stages.predict import predictions
from gen_da.task import Network, Task

FOLDS = 10


def score(settings: Settings, clock: Clock) -> dict[str, Any]:
    hardware = Hardware.choose(settings.device, settings.precision)
    task, network, card = models.load_task(settings.path("model"), settings.network)
    labels = task.problem.labels
    test = open_labelled(settings, "test", labels.task, card.window).relabel(labels)
    result = scored(task, network, test, hardware, settings.batch)
    summary.show(settings, result, summary.show_score)
    return result


def scored(
    task: Task, network: Network, test: ImageSet, hardware: Hardware, batch: int | None = None
) -> dict[str, Any]:
    """The task's figures, and under "folds" its score on each random tenth of the set, which shows their noise."""
    shuffled, folds = test.subset(spread(test, len(test))), []

    def results() -> Iterator[tuple[Tensor, Sample]]:
        pairs = predictions(task, network, shuffled, hardware, batch)
        for part in np.array_split(np.arange(len(test)), min(FOLDS, len(test))):
            fold = list(islice(pairs, len(part)))
            with suppress(InputError):  # a fold may hold nothing to score
                folds.append(task.score(fold)["score"])
            yield from fold
        deque(pairs, maxlen=0)

    return {"metric": task.metric, "images": len(test), **task.score(results()), "folds": folds}
