"""Stored models: safetensors beside plain JSON. A file names an installed plug-in, and never code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from torch import nn

from gen_da import plugins
from gen_da.engine.checkpoints import read_tensors, write_tensors
from gen_da.errors import InputError
from gen_da.files import read_json, write_json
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


def is_saved(folder: Path, kind: Kind) -> bool:
    return (folder / f"{kind}.json").is_file()


def save(folder: Path, card: TranslatorCard | TaskCard, module: nn.Module) -> None:
    kind = "task" if isinstance(card, TaskCard) else "translator"
    write_tensors(folder / WEIGHTS, module.state_dict())
    write_json(folder / f"{kind}.json", FORMAT, {"gen_da": version("gen-da"), "model": plain(card)})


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


def load_translator(path: Path) -> tuple[Translator, TranslatorCard]:
    found = locate(path, "translator")
    if found.is_file():
        translator = plugins.load("importer", found.suffix[1:].lower())(found)
        return translator.eval(), TranslatorCard("imported", plain(translator.settings), translator.context)
    with _stored(found, "translator") as content:
        card = check(TranslatorCard, content)
        plugin = plugins.load("translator", card.name)
        translator = plugin(check(plugin.Settings, card.settings), card.context)
        translator.load_state_dict(read_tensors(found / WEIGHTS))
    return translator.eval(), card


def load_task(path: Path) -> tuple[Task, Network, TaskCard]:
    found = locate(path, "task")
    with _stored(found, "task") as content:
        card = check(TaskCard, content)
        plugin = plugins.load("task", card.name)
        task = plugin(check(plugin.Settings, card.settings), card.problem)
        network = task.network(fetch=False)
        network.load_state_dict(read_tensors(found / WEIGHTS))
    return task, network.eval(), card
