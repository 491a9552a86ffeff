"""The whole job on data that needs no download."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gen_da.clock import Clock
from gen_da.data import ImageSet, unlabelled, write_plain
from gen_da.demo import digits, eyes, scenes
from gen_da.errors import unknown
from gen_da.job import check_out
from gen_da.progress import say
from gen_da.settings import Settings
from gen_da.stages.inputs import Data
from gen_da.stages.run import Run

DRAWN: dict[str, Callable[[], tuple[ImageSet, ImageSet, ImageSet]]] = {
    "classification": digits.domains,
    "segmentation": scenes.domains,
    "detection": partial(scenes.domains, "detection"),
    "gaze": eyes.domains,
}
SECONDS = 120


def demo(settings: Settings, clock: Clock) -> dict[str, Any]:
    task = settings.task.name or "classification"
    if task not in DRAWN:
        raise unknown("demo task", task, DRAWN)
    out = settings.out or Path("runs", "demo" if task == "classification" else f"demo-{task}")
    settings = replace(settings, out=out, budget=settings.budget or f"{SECONDS}s")
    if task == "detection":  # in so short a run, more steps teach more than larger ones
        settings = replace(settings, train=replace(settings.train, batch=settings.train.batch or 4))
    check_out(settings)
    source, target, test = DRAWN[task]()

    def keep_data() -> None:
        for name, images in (("source", source), ("target", target), ("test", test)):
            write_plain(images, out / "data" / name)

    data = Data(source, unlabelled(target), test, oracle=target)
    job = Run(settings, data, Clock(settings.budget_seconds, clock.start))
    report = job.show(job.execute("demo", begin=keep_data))
    say(f"The data is in {out / 'data'}, to try the other commands on.")
    return report
