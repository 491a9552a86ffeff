"""Turns KEY=VALUE arguments into checked settings.

Hydra composes the groups. The values are laid on top here, because its override grammar refuses ordinary paths and
reads `source=2024` as a number.
"""

import shlex
from collections.abc import Sequence
from functools import reduce
from itertools import product
from os.path import exists, expanduser, join
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from gen_da import plugins
from gen_da.commands import COMMANDS
from gen_da.errors import InputError, unknown
from gen_da.settings import Settings, check, keys, merged

PATHS = ("source", "target", "test", "oracle", "images", "model", "out", "data")
PLUGINS: tuple[plugins.Kind, ...] = ("translator", "task", "align")
PER_STAGE = ("steps", "size", "resolution", "batch")


def parse(command: str, arguments: Sequence[str]) -> Settings:
    given = dict(_split(command, argument) for argument in arguments)
    allowed = COMMANDS[command].settings
    for key in given:
        if key.partition(".")[0] not in allowed:
            known = [name for name in keys(Settings) if name.partition(".")[0] in allowed and ".options" not in name]
            raise unknown(f"setting of {command}", key, {*allowed, *(name.removesuffix(".name") for name in known)})
    values = plugins.config("experiment", given.pop("experiment").lower()) if "experiment" in given else {}
    data, sets = expanduser(given.pop("data", "data")), values.pop("sets", {})
    sets = {key: folder for key, folder in sets.items() if key in allowed and key not in given}
    downloads = values.pop("download", {})
    values |= {key: join(data, folder) for key, folder in sets.items()}
    values["download"] = {join(data, folder): name for folder, name in downloads.items() if folder in sets.values()}
    preset = values.get("translator", {}).get("name")
    if preset and given.get("translator", preset).lower() != preset:
        raise InputError(f"This experiment is for translator={preset}, not {given['translator']}.")
    values = merged({"translator": {"name": Settings.translator.name}}, values)
    stages = [stage for stage in ("fit", "train") if stage in allowed]
    # A setting for one stage outranks the same setting for both, wherever it stands.
    for key in sorted(given, key=lambda key: "." in key):
        for path in _places(key, stages=stages):
            values = merged(values, reduce(lambda inner, name: {name: inner}, reversed(path), _value(key, given[key])))
    settings = check(Settings, values | {"command": shlex.join(["gen-da", command, *arguments])})
    if settings.joint and settings.translator.name is None:
        raise InputError("joint=true trains a translator, and these settings name none.")
    for name in settings.translators:
        plugins.require("translator", name)
    for key in COMMANDS[command].required.split():
        if getattr(settings, key) is None:
            raise InputError(f"{command} needs {key}=. For example: gen-da {command} {COMMANDS[command].example}")
    if (
        command == "train"
        and not settings.joint
        and (stray := [key for key in given if key.startswith(("translator", "fit."))])
    ):
        raise InputError(f"In train, {stray[0]}= needs joint=true. To restyle with a trained translator, give model=.")
    choices = [settings.translator], [settings.task], settings.align.each()
    for kind, chosen in zip(PLUGINS, choices, strict=True):
        for name in filter(None, (choice.name for choice in chosen)):
            plugins.require(kind, name)
    return settings


def swept(command: str, arguments: Sequence[str]) -> list[list[str]]:
    """The arguments of each job of a sweep: every combination of Hydra's `key=a,b` and `key=range(1,4)`."""
    options = []
    for argument in arguments:
        key, text = _split(command, argument)
        if key in PATHS or key.endswith("weights"):
            values = [text] if key == "out" or exists(expanduser(text)) else text.split(",")
        else:
            try:
                (override,) = OverridesParser.create().parse_overrides([f"{key}={text}"])
                values = list(override.sweep_string_iterator()) if override.is_sweep_override() else [text]
            except HydraException as error:
                raise InputError(f"{argument} cannot be swept: {str(error).splitlines()[0]}.") from error
        options.append([(key, value) for value in values])
    jobs = [dict(pairs) for pairs in product(*options)]
    for number, job in enumerate(jobs):
        if "out" in COMMANDS[command].settings:
            job["out"] = join(job["out"], str(number)) if "out" in job else join("runs", command, str(number))
    return [[f"{key}={value}" for key, value in job.items()] for job in jobs]


def _split(command: str, argument: str) -> tuple[str, str]:
    key, equals, text = argument.partition("=")
    key = key.lstrip("+-").lower()  # Hydra users write +key=, and others --key=
    if (bare := COMMANDS[command].bare) and not (equals and key in COMMANDS[command].settings):
        return bare, argument
    if not equals or not text:
        raise InputError(f"'{argument}' is not KEY=VALUE. For example: gen-da {command} {COMMANDS[command].example}")
    return key, text


def _places(key: str, stages: Sequence[str]) -> list[list[str]]:
    """Where in the settings a key's value goes."""
    first, *rest = key.split(".")
    if first == "align" and len(rest) == 1:
        raise InputError(f"{key} lacks a part: an alignment method's settings are align.NAME.KEY=.")
    if first in PLUGINS:
        return [[first, "options", *rest] if rest else [first, "name"]]
    if key in PER_STAGE and stages:
        return [[stage, key] for stage in stages]
    return [["fid", "enabled"] if key == "fid" else [first, *rest]]


def _value(key: str, text: str) -> Any:
    """Text stays text, for the settings' types to read. Only lists and null need telling apart."""
    if key in PATHS or key.endswith("weights"):
        return expanduser(text)
    text = text.lower() if key in PLUGINS else text
    if key in ("translator", "task", "style"):
        return None if key == "translator" and text in ("null", "none") else text
    if (text.startswith("[") and text.endswith("]")) or "," in text:
        return [item.strip(" '\"") for item in text.strip("[]").split(",") if item.strip()]
    return None if text.lower() in ("null", "none") else text
