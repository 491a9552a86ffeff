"""Writes a model as ONNX, and checks the file against PyTorch."""

import json
import logging
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from gen_da import models
from gen_da.clock import Clock
from gen_da.errors import InputError, RunError
from gen_da.files import atomic
from gen_da.nn.pixels import resize
from gen_da.progress import say
from gen_da.restyle import with_detail
from gen_da.settings import Settings
from gen_da.task import Network, Task
from gen_da.translator import Noise, Translator

TOLERANCE = 1e-3  # of the mean difference, relative to the output's size where that is above 1
OPSET = 18


class Graph(nn.Module):
    """All that is done to an image, with nothing left outside the file."""

    channels: int
    size: tuple[int, int]
    resolution: int | None
    output: str
    about: dict[str, str]

    def inputs(self, count: int, height: int, width: int) -> dict[str, Tensor]:
        return {"image": torch.rand(count, self.channels, height, width)}

    def shrunk(self, image: Tensor) -> Tensor:
        if not self.resolution:
            return image
        short: Any = torch.sym_max(torch.sym_min(*image.shape[2:]), self.resolution)
        return resize(image, [(side * self.resolution + short // 2) // short for side in image.shape[2:]])


def _as_large(values: Tensor, image: Tensor) -> Tensor:
    """Tells the tracer that `values` has the image's size, which in torch 2.11 it cannot infer of a slice."""
    for axis in (2, 3):
        torch._check(values.shape[axis] == image.shape[axis])
        torch._check(values.shape[axis] > 0)
    return values


class TranslatorGraph(Graph):
    def __init__(self, translator: Translator, card: models.TranslatorCard) -> None:
        super().__init__()
        self.translator, self.resolution, self.output = translator, card.resolution, "translated"
        self.channels, self.size, self.about = (
            card.context.source_channels,
            card.context.size,
            {"translator": card.name},
        )

    def inputs(self, count: int, height: int, width: int) -> dict[str, Tensor]:
        code, field = self.translator.code_size, self.translator.field_channels
        noise = torch.randn(count, field + code, height, width) if field else torch.randn(count, code)
        return super().inputs(count, height, width) | ({"noise": noise} if field or code else {})

    def forward(self, image: Tensor, noise: Tensor | None = None) -> Tensor:
        small, fields = self.shrunk(image), self.translator.field_channels
        field, code = small[:, :0], small[:, :0, 0, 0]
        if noise is not None:
            field = _as_large(noise[:, :fields, : small.shape[2], : small.shape[3]], small) if fields else field
            code = (1 + torch.erf((noise[:, fields:, 0, 0] if fields else noise) / 2**0.5)) / 2
        result = _as_large(self.translator(small, self.translator.shaped(Noise(code, field))), small)
        return (with_detail(result, small, image) if self.resolution else result).clamp(0, 1)


class TaskGraph(Graph):
    def __init__(self, task: Task, network: Network) -> None:
        super().__init__()
        self.task, self.network, view, labels = task, network, task.problem.view, task.problem.labels
        self.channels, self.size, self.resolution = task.problem.channels, view.size, view.resolution
        self.output = "boxes" if labels.boxes else "probabilities" if labels.classes else "values"
        self.about = {"task": str(labels.task), "labels": json.dumps(labels.classes or labels.columns)}

    def forward(self, image: Tensor) -> Tensor:
        seen = resize(image, self.size) if self.task.problem.view.whole else self.shrunk(image)
        return self.task.exported(self.network(seen), seen.shape[2:], image.shape[2:])


def _graph(path: Path) -> Graph:
    if path.name != "translator.json" and (models.is_saved(path, "task") or path.name == "task.json"):
        return TaskGraph(*models.load_task(path)[:2])
    if models.is_saved(path / "task", "task"):
        if models.is_saved(path / "translator", "translator"):
            raise InputError(f"model={path} holds two models. Give {path / 'translator'} or {path / 'task'}.")
        return TaskGraph(*models.load_task(path)[:2])
    return TranslatorGraph(*models.load_translator(path))


def export(settings: Settings, clock: Clock) -> None:
    out = settings.path("out")
    if out.suffix.lower() != ".onnx" or out.exists():
        raise InputError(f"out={out} must be a new file whose name ends in .onnx.")
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise InputError("Export needs further packages: pip install 'gen-da[onnx]'.")
    graph = _graph(settings.path("model")).eval().requires_grad_(False)
    height, width = graph.size
    larger = max(height, width, graph.resolution or 0)
    # Traced with odd sides above the working scale, which is the case that takes every step.
    shapes = [(2, larger + 9, larger + 23), (1, height, width), (3, height + 3, width + 6)]
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(0)
        try:
            content, error = _checked(graph, shapes, any_size=True)
            sizes = "any size"
        except RunError:
            content, error = _checked(graph, [(count, height, width) for count in (2, 1, 3)], any_size=False)
            sizes = f"{width}x{height} pixels, since this network takes no other size in ONNX"
    with atomic(out) as temporary:
        temporary.write_bytes(content)
    say(f"{out} takes images of {sizes}. In onnxruntime it is within {error:.1e} of PyTorch.")


def _checked(graph: Graph, shapes: Sequence[tuple[int, int, int]], any_size: bool) -> tuple[bytes, float]:
    """The file as traced with the first of the shapes, and its largest mean error over all of them."""
    import onnxruntime

    example = graph.inputs(*shapes[0])
    axes = {0: "batch", 2: "height", 3: "width"} if any_size else {0: "batch"}
    dynamic = [{axis: name for axis, name in axes.items() if axis < values.ndim} for values in example.values()]
    worst = 0.0
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            program = torch.onnx.export(
                graph,
                tuple(example.values()),
                input_names=list(example),
                output_names=[graph.output],
                dynamic_shapes=tuple(dynamic),
                opset_version=OPSET,
                dynamo=True,
            )
        assert program is not None
        program.model.metadata_props.update(graph.about)
        content = program.model_proto.SerializeToString()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        for inputs in (graph.inputs(*shape) for shape in shapes):
            wanted, (found,) = graph(*inputs.values()), session.run(None, {k: v.numpy() for k, v in inputs.items()})
            difference = (torch.from_numpy(found).reshape(wanted.shape) - wanted).abs().mean()
            worst = max(worst, float((difference / wanted.abs().mean().clamp(min=1)).nan_to_num(1)))
    except Exception as error:  # the exporter and the runtime raise many kinds
        reason = str(error.__cause__ or error).strip().splitlines()[0]
        raise RunError(f"This model cannot be written as ONNX: {reason}") from error
    finally:
        logging.disable(logging.NOTSET)
    if worst > TOLERANCE:
        raise RunError(f"The ONNX graph differs from PyTorch by {worst:.1e}, so it was not written.")
    return content, worst
