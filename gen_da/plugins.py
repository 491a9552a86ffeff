"""Finds plug-ins through their entry points, and their default settings through Hydra's config groups."""

from collections.abc import Collection
from copy import deepcopy
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.resources import files
from typing import Any, Literal

from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

from gen_da.errors import unknown
from gen_da.settings import Choice, check, merged

Kind = Literal["translator", "task", "align", "importer"]
CONF = "gen_da.conf"


@cache
def installed(kind: Kind) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=f"gen_da.{kind}")}


def require(kind: Kind, name: str) -> EntryPoint:
    if name not in installed(kind):
        raise unknown(kind, name, installed(kind))
    return installed(kind)[name]


def load(kind: Kind, name: str) -> Any:
    return require(kind, name).load()


def configs(group: str) -> list[str]:
    names = (file.name for file in (files(CONF) / group).iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


@cache
def _composed(group: str, name: str) -> Any:
    with initialize_config_module(CONF, version_base="1.3"):
        return OmegaConf.to_container(compose(overrides=[f"+{group}={name}"])[group])


def config(group: str, name: str) -> dict[str, Any]:
    """One option of a config group, composed by Hydra."""
    if name not in configs(group):
        raise unknown(group, name, configs(group))
    return deepcopy(_composed(group, name))


def resolve(kind: Kind, choice: Choice, cases: Collection[str] = ()) -> tuple[Any, Any]:
    """The chosen class and its checked settings. A plug-in without a config keeps its defaults in `Settings`.

    A config's `when` holds other defaults for kinds of data, and `cases` says which of them are at hand.
    """
    assert choice.name is not None
    plugin = load(kind, choice.name)
    defaults = config(kind, choice.name) if choice.name in configs(kind) else {}
    for case, changes in defaults.pop("when", {}).items():
        defaults = merged(defaults, changes) if case in cases else defaults
    prefix = f"align.{choice.name}." if kind == "align" else f"{kind}."
    return plugin, check(plugin.Settings, merged(defaults, choice.options), prefix)
