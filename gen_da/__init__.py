"""A studio for pixel-level domain adaptation. The functions are those of `gen_da.api`, imported when first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gen_da.errors import InputError, RunError

if TYPE_CHECKING:
    from gen_da.api import Restyle, compare, export, fid, fit, load, load_task, predict, run, score, train, translate

__all__ = [
    "InputError",
    "Restyle",
    "RunError",
    "compare",
    "export",
    "fid",
    "fit",
    "load",
    "load_task",
    "predict",
    "run",
    "score",
    "train",
    "translate",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'gen_da' has no attribute '{name}'")
    return getattr(import_module("gen_da.api"), name)
