"""The commands as functions, and trained models as modules.

Settings are keywords as on the command line, with a dictionary for dotted ones: `fit={"steps": 500}`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import Dataset

from gen_da import heap, models
from gen_da.arguments import parse
from gen_da.clock import Clock
from gen_da.data import write_plain
from gen_da.data.datasets import as_image, from_dataset
from gen_da.engine.hardware import Hardware
from gen_da.report.overlay import picture
from gen_da.restyle import Restyler
from gen_da.stages.export import TaskGraph

Place = str | PathLike[str]
Images = Place | Dataset
Report = dict[str, Any]
Picture = TypeVar("Picture", Tensor, Image.Image)


def _arguments(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        name = prefix.rstrip(".") if prefix and key == "name" else prefix + key
        if isinstance(value, Mapping):
            yield from _arguments(value, f"{name}.")
        elif isinstance(value, list | tuple):
            yield f"{name}=[{','.join(map(str, value))}]"
        elif value is not None:
            yield f"{name}={fspath(value) if isinstance(value, PathLike) else value}"


def _stage(command: str, network: nn.Module | None = None, **values: Any) -> Any:
    task = values.get("task")
    kind = task.get("name") if isinstance(task, Mapping) else task
    scoring = command == "score" and isinstance(values["test"], Dataset)
    known = models.load_task(Path(values["model"]).expanduser(), network)[0].problem.labels if scoring else None
    with TemporaryDirectory() as folder:
        written = [key for key, value in values.items() if isinstance(value, Dataset)]
        for key in written:
            # A target's labels are dropped here, unread.
            images = from_dataset(values[key], key, kind, known, labelled=key not in ("target", "images"))
            known = known or (images.labels if images.labels.task else None)
            values[key] = Path(folder, key)
            write_plain(images, values[key])
        settings = parse(command, list(_arguments(values)))
        settings = replace(settings, network=network, command=None if written or network else settings.command)
        with heap.kept():
            return getattr(import_module(f"gen_da.stages.{command}"), command)(settings, Clock(settings.budget_seconds))


def run(source: Images, target: Images, out: Place, *, network: nn.Module | None = None, **settings: Any) -> Report:
    """Fit, translate, train, score and report. Gives what `report.json` holds."""
    return _stage("run", network, source=source, target=target, out=out, **settings)


def compare(source: Images, target: Images, out: Place, *, network: nn.Module | None = None, **settings: Any) -> Report:
    """Rank several translators. Gives what `report.json` holds."""
    return _stage("compare", network, source=source, target=target, out=out, **settings)


def fit(source: Images, target: Images, out: Place, **settings: Any) -> Path:
    """Train a translator into `out`."""
    _stage("fit", source=source, target=target, out=out, **settings)
    return Path(out)


def translate(model: Place, source: Images, out: Place, **settings: Any) -> Path:
    """Write the translated set to `out`."""
    _stage("translate", model=model, source=source, out=out, **settings)
    return Path(out)


def train(source: Images, out: Place, *, network: nn.Module | None = None, **settings: Any) -> Path:
    """Train a task network into `out`. `network` is left as it is: a copy learns."""
    _stage("train", network, source=source, out=out, **settings)
    return Path(out)


def predict(model: Place, images: Images, out: Place, *, network: nn.Module | None = None, **settings: Any) -> Path:
    """Write predictions to `out`."""
    _stage("predict", network, model=model, images=images, out=out, **settings)
    return Path(out)


def score(model: Place, test: Images, *, network: nn.Module | None = None, **settings: Any) -> Report:
    """The task's figures, with the headline one under "score"."""
    return _stage("score", network, model=model, test=test, **settings)


def fid(source: Images, target: Images, **settings: Any) -> Report:
    """FID and KID, and how they were measured."""
    return _stage("fid", source=source, target=target, **settings)


def export(model: Place, out: Place) -> Path:
    """Write a model as ONNX."""
    _stage("export", model=model, out=out)
    return Path(out)


class Restyle(nn.Module):
    """A trained translator. It takes N x C x H x W in [0, 1], and as a transform one tensor or PIL image.

    Each call draws new styles from torch's random state. No gradient passes through it.
    """

    def __init__(self, model: Place, style: str | None = None) -> None:
        super().__init__()
        self.translator, card = models.load_translator(Path(model).expanduser())
        self.resolution, self.style = card.resolution, self.translator.style_named(style)
        self.register_buffer("place", torch.empty(0), persistent=False)
        self.requires_grad_(False)

    def forward(self, images: Picture) -> Picture:
        if isinstance(images, Image.Image):
            result = self(as_image(images))
            return picture(result).convert("L" if len(result) == 1 else "RGB")
        if images.ndim == 3:
            return self(images[None])[0]
        self.translator.eval()
        restyler = Restyler(
            self.translator, Hardware(self.get_buffer("place").device), self.resolution, style=self.style
        )
        keys: Sequence[tuple[int, int]] = [(key, 0) for key in torch.randint(2**62, (len(images),)).tolist()]
        results = torch.stack(restyler.each([as_image(image) for image in images], keys)).to(images.device)
        return results.to(images.dtype) if images.is_floating_point() else (255 * results).round().to(images.dtype)


def load(path: Place, *, style: str | None = None) -> Restyle:
    """The translator in the `out` of `fit` or `run`, or a CycleGAN generator's file."""
    return Restyle(path, style)


def load_task(path: Place, *, network: nn.Module | None = None) -> nn.Module:
    """A task network, which turns N x C x H x W in [0, 1] into probabilities or numbers."""
    return TaskGraph(*models.load_task(Path(path).expanduser(), network)[:2]).eval()
