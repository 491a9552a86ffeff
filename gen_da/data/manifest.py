"""The file that makes a folder a translated set: what made it, whether it is whole, and how to read it."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from gen_da.data.description import Description
from gen_da.errors import InputError
from gen_da.files import read_json, write_json

NAME = "manifest.json"
VERSION = 1
_KIND = "gen-da translated set"


class Manifest(BaseModel):
    complete: bool
    made_by: dict[str, Any]
    images: int = 0
    task: str | None = None
    entry: str = "."  # what to open, such as a list file
    description: Description = Description()
    files: list[str] = []  # the images, in the source's order
    scores: dict[str, dict[str, float | list[float] | None]] | None = None
    survival: dict[str, Any] | None = None

    def save(self, folder: Path) -> None:
        write_json(folder / NAME, VERSION, {"kind": _KIND, **self.model_dump(mode="json", exclude_none=True)})


def find_manifest(path: Path) -> tuple[Path, Manifest] | None:
    """The translated set that `path` is, or lies in."""
    for folder in (path, *path.parents):
        try:
            with (folder / NAME).open("rb") as file:
                ours = _KIND.encode() in file.read(200)
        except OSError:
            continue
        if ours:
            try:
                return folder, Manifest(**read_json(folder / NAME, VERSION))
            except ValidationError as error:
                raise InputError(f"{folder / NAME} is damaged at '{error.errors()[0]['loc'][0]}'.") from error
    return None
