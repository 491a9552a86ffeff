"""Scores a task model on a labelled set. Besides the oracle arm, this is the only reader of target labels."""

from typing import Any

from gen_da import models
from gen_da.clock import Clock
from gen_da.data import ImageSet
from gen_da.engine.hardware import Hardware
from gen_da.report import summary
from gen_da.settings import Settings
from gen_da.stages.common import open_labelled
from gen_da.stages.predict import predictions
from gen_da.task import Network, Task


def score(settings: Settings, clock: Clock) -> dict[str, Any]:
    hardware = Hardware.choose(settings.device, settings.precision)
    task, network, card = models.load_task(settings.path("model"))
    labels = task.problem.labels
    test = open_labelled(settings, "test", labels.task, card.window).relabel(labels)
    result = scored(task, network, test, hardware, settings.batch)
    summary.show(settings, result, summary.show_score)
    return result


def scored(
    task: Task, network: Network, test: ImageSet, hardware: Hardware, batch: int | None = None
) -> dict[str, Any]:
    return {"metric": task.metric, "images": len(test), **task.score(predictions(task, network, test, hardware, batch))}
