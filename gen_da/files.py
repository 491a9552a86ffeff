"""Writes that survive a kill, and the versioned JSON that describes everything stored."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gen_da.errors import InputError

PARTIAL = ".partial"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once it is written whole and flushed to disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}{PARTIAL}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, version: int, content: Mapping[str, Any]) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps({"format": version, **content}, indent=1, allow_nan=False) + "\n")


def read_json(path: Path, version: int) -> dict[str, Any]:
    """Read what `write_json` wrote, refusing a format newer than `version`."""
    try:
        content = json.loads(path.read_bytes())
        newer = content["format"] > version
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or was not written by gen-da: {error}") from error
    if newer:
        raise InputError(f"{path} has format {content['format']}; this gen-da reads up to {version}. Upgrade gen-da.")
    return content


class Journal:
    """JSON values by name, which are added to as work gets done. A kill loses at most the last addition."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, values: Mapping[str, Any]) -> None:
        with self.path.open("a") as file:
            file.write(f"\n{json.dumps(values)}")

    def read(self) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with suppress(ValueError):  # cut short
                values |= json.loads(line)
        return values
