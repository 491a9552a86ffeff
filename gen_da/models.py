"""Stored models: safetensors beside plain JSON. A file names an installed plug-in, and never code."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from gen_da import plugins, ranks
from gen_da.engine.checkpoints import read_tensors, write_tensors
from gen_da.engine.hardware import M
from gen_da.errors import InputError
from gen_da.files import read_json, write_json
from gen_da.own import OWN, OwnNetwork
from gen_da.settings import check, plain
from gen_da.task import Network, Problem, Task
from gen_da.translator import Context, Translator

FORMAT = 1
WEIGHTS = "weights.safetensors"
Kind = Literal["translator", "task"]
Window = tuple[float, float] | None


@dataclass(frozen=True)
class TranslatorCard:
    name: str
    settings: dict[str, Any]
    context: Context
    resolution: int | None = None
    source_window: Window = None
    target_window: Window = None
    steps: int = 0
    kept: int | None = None  # the step whose weights these are


@dataclass(frozen=True)
class TaskCard:
    name: str
    settings: dict[str, Any]
    problem: Problem
    window: Window = None  # of the domain that the model is meant for, where that is known
    steps: int = 0
    within: dict[str, dict[str, Any]] = field(default_factory=dict)  # by alignment: what rebuilds its outer network


def is_saved(folder: Path, kind: Kind) -> bool:
    return (folder / f"{kind}.json").is_file()


def save(folder: Path, card: TranslatorCard | TaskCard, module: nn.Module) -> None:
    kind = "task" if isinstance(card, TaskCard) else "translator"

    def write() -> None:
        write_tensors(folder / WEIGHTS, module.state_dict())
        write_json(folder / f"{kind}.json", FORMAT, {"gen_da": version("gen-da"), "model": plain(card)})

    ranks.by_leader(write)


def locate(path: Path, kind: Kind) -> Path:
    """The folder or file that holds the model which `model=` means."""
    if not path.exists():
        raise InputError(f"model={path} does not exist.")
    if path.name in (WEIGHTS, f"{kind}.json"):
        path = path.parent
    if kind == "translator" and path.is_file() and path.suffix[1:].lower() in plugins.installed("importer"):
        return path
    for folder in (path / kind, path):
        if is_saved(folder, kind):
            return folder
    makers = "fit or run" if kind == "translator" else "train or run"
    raise InputError(f"model={path} holds no finished {kind} model. Give the out folder of {makers}.")


def fingerprint(path: Path, kind: Kind) -> str:
    found = locate(path, kind)
    files = [found] if found.is_file() else [found / f"{kind}.json", found / WEIGHTS]
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


@contextmanager
def _stored(folder: Path, kind: Kind) -> Iterator[Mapping[str, Any]]:
    content = read_json(folder / f"{kind}.json", FORMAT).get("model", {})
    try:
        yield content
    except (InputError, RuntimeError) as error:
        raise InputError(f"The model in {folder} cannot be opened. {str(error).splitlines()[0]}") from error


def _filled(build: Callable[[], M], folder: Path) -> M:
    """A module with its stored weights. Settings that ask for far more than the file holds are never built."""
    weights = read_tensors(folder / WEIGHTS)
    room = 2**28 + 4 * sum(tensor.numel() for tensor in weights.values())
    count = 10_000 + 4 * len(weights)

    def counted(module: nn.Module, name: str, values: Tensor | None) -> None:
        nonlocal room, count
        room, count = room - (0 if values is None else values.numel()), count - 1
        if min(room, count) < 0:
            raise InputError("Its settings describe a larger network than its weights do.")

    # A layer registers its weights before it fills them, when they take no memory yet.
    with register_module_parameter_registration_hook(counted), torch.random.fork_rng([]):
        module = build()
    module.load_state_dict(weights)
    return module


def build_translator(stored: Mapping[str, Any]) -> Translator:
    """An untrained translator, from a card as JSON."""
    card = check(TranslatorCard, stored)
    plugin = plugins.load("translator", card.name)
    return plugin(check(plugin.Settings, card.settings), card.context)


def load_translator(path: Path) -> tuple[Translator, TranslatorCard]:
    found = locate(path, "translator")
    if found.is_file():
        translator = plugins.load("importer", found.suffix[1:].lower())(found)
        return translator.eval(), TranslatorCard("imported", plain(translator.settings), translator.context)
    with _stored(found, "translator") as content:
        card = check(TranslatorCard, content)
        translator = _filled(lambda: build_translator(content), found)
    return translator.eval(), card


def load_task(path: Path, own: nn.Module | None = None) -> tuple[Task, Network, TaskCard]:
    found = locate(path, "task")
    with _stored(found, "task") as content:
        card = check(TaskCard, content)
        plugin = plugins.load("task", card.name)
        task = plugin(check(plugin.Settings, card.settings), card.problem)
        if task.settings.backbone == OWN and own is None:
            raise InputError("Its network is its author's own, so it opens from Python alone, with network=.")

        def build() -> Network:
            network = (
                OwnNetwork(own, task) if own is not None and task.settings.backbone == OWN else task.network(False)
            )
            for name, stored in card.within.items():
                network = plugins.load("align", name).rebuilt(task, network, stored)
            return network

        network = _filled(build, found)
    return task, network.eval(), card
