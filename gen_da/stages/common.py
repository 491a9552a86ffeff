"""What the stages share: opening their inputs, and building a task for a set."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gen_da import plugins
from gen_da.clock import DEFAULT_SECONDS
from gen_da.data import Images, ImageSet, open_set
from gen_da.engine.view import View
from gen_da.errors import InputError
from gen_da.job import keep_apart
from gen_da.models import Window
from gen_da.progress import say
from gen_da.settings import Choice, Settings, Training
from gen_da.sizing import SMALL_SIDE, typical_size
from gen_da.task import Problem, Task
from gen_da.translator import Translator

DEFAULT_BACKBONE = "resnet18.a1_in1k"
SAME_DOMAIN = 0.75  # the share of a set's range of values that must lie within a known window


def announced(settings: Settings, key: str, images: Images) -> None:
    """Say what was read, and make sure that `out` is nowhere near it."""
    if settings.out is not None:
        keep_apart(settings.out, key, images.location)
    height, width = typical_size(images)
    kind = "grey" if images.channels == 1 else "colour"
    labels = f", {images.labels.task or 'no'} labels ({images.layout})" if isinstance(images, ImageSet) else ""
    say(f"{key}: {len(images)} {kind} images of about {width}x{height}{labels}")
    for note in images.notes if isinstance(images, ImageSet) else ():
        say(f"{key}: {note}")


def in_window(read: Callable[..., ImageSet], window: Window) -> ImageSet:
    """Read deep images in the intensity window known for their domain, unless their range shows another domain."""
    images = read()
    if window is None or images.window is None or images.window == window:
        return images
    (low, high), (known_low, known_high) = images.window, window
    shared = min(high, known_high) - max(low, known_low)
    return read(window=window) if shared >= SAME_DOMAIN * (high - low) else images


def open_labelled(settings: Settings, key: str, task: str | None, window: Window = None) -> ImageSet:
    images = in_window(partial(open_set, settings.path(key), "test" if key == "test" else "train", task=task), window)
    if images.labels.task is None:
        reason = " ".join(images.notes) or "`gen-da inspect` shows how it was read."
        raise InputError(f"{key}={settings.path(key)} has no labels. {reason}")
    announced(settings, key, images)
    return images


def task_name(choice: Choice, source: ImageSet) -> str | None:
    """The task that was asked for, or else the installed one that fits the labels."""
    name = choice.name or source.labels.task
    return name if name in plugins.installed("task") else None


def build_task(choice: Choice, source: ImageSet, problem: Problem, sees: tuple[int, int]) -> Task:
    """`sees` is the image size that decides between the small backbone and a pretrained one."""
    if (name := task_name(choice, source)) is None:
        raise InputError(f"{source.path} has {source.labels.task} labels, and no task for them is installed.")
    if (backbone := choice.options.get("backbone", "auto")) == "auto":
        backbone = "small" if min(sees) <= SMALL_SIDE else DEFAULT_BACKBONE
    cases = ["small"] if backbone in ("small", "lenet") else []
    plugin, settings = plugins.resolve(
        "task", Choice(name=name, options=choice.options | {"backbone": backbone}), cases
    )
    if source.labels.columns:
        chosen = np.unique(np.linspace(0, len(source) - 1, 1000).astype(int)).tolist()
        vectors = torch.stack([vector for index in chosen if (vector := source[index].vector) is not None]).double()
        spread = vectors.std(0, correction=0)
        problem = replace(
            problem, centre=tuple(vectors.mean(0).tolist()), spread=tuple(spread.where(spread > 0, 1.0).tolist())
        )
    return plugin(settings, problem)


def check_geometry(name: str, plugin: type[Translator], source: ImageSet) -> None:
    if source.labels.spatial and not plugin.keeps_geometry:
        raise InputError(
            f"translator={name} redraws an image rather than restyling it, so the {source.labels.task} labels "
            f"of {source.path} would no longer fit. Choose another translator."
        )


def announce_length(settings: Settings, *stages: Training) -> None:
    if settings.budget is None and not all(stage.steps for stage in stages):
        say(f"This is sized to take about {DEFAULT_SECONDS / 60:.0f} minutes. To go longer, give budget=1h or steps=.")


def provenance(settings: Settings, command: str) -> dict[str, Any]:
    """The part of `config.yaml` that says what was asked for."""
    paths = {key: str(path) for key, path in vars(settings).items() if isinstance(path, Path)}
    return {"command": command, **paths, "budget": settings.budget, "seed": settings.seed}


def schedule(view: View, batch: int, steps: int | None) -> dict[str, Any]:
    return {"steps": steps, "batch": batch, "size": list(view.size), "resolution": view.resolution}
