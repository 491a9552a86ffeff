"""Finding files in folders that nobody cleaned."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from gen_da.data.pixels import READ, REFUSED
from gen_da.errors import InputError

SUFFIXES = (*READ, *REFUSED)
_LITTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}


def is_image(name: str) -> bool:
    """Whether a name is an image's. Formats that are not read count too, so that they are refused and not skipped."""
    return name.lower().endswith(SUFFIXES)


def stem(name: str) -> str:
    return os.path.splitext(name)[0]


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]{1,100})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def loose(name: str) -> str:
    """A name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, less hidden files and what operating systems, archives and notebooks leave behind."""
    try:
        with os.scandir(folder) as scan:
            kept = [entry for entry in scan if not entry.name.startswith((".", "~$"))]
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}.") from error
    return sorted((entry for entry in kept if entry.name.lower() not in _LITTER), key=lambda entry: entry.name)


def walk(folder: Path, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[tuple[str, Path]]:
    """Every file below a folder with its relative name. Links are followed, except round in a circle."""
    real = folder.resolve()
    if any(parent.is_relative_to(real) for parent in above):
        return
    for entry in entries(folder):
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
            yield from walk(folder / entry.name, f"{prefix}{entry.name}/", (*above, real))
        else:
            yield prefix + entry.name, folder / entry.name


def images_in(folder: Path) -> dict[str, Path]:
    return {name: file for name, file in walk(folder) if is_image(name)}


def common_folder(folders: Iterable[Path]) -> Path:
    return Path(os.path.commonpath(list(set(folders))))


def relative(file: Path, folder: Path) -> str:
    inside = os.path.join(folder, "")
    text = str(file)
    return (text[len(inside) :] if text.startswith(inside) else os.path.relpath(file, folder)).replace(os.sep, "/")


def is_absolute(written: str) -> bool:
    return bool(re.match(r"[/\\]|[A-Za-z]:[/\\]", written))


class Finder:
    """Resolves paths as label files write them: with backslashes, in another letter case, or without the suffix."""

    def __init__(self) -> None:
        self._listed: dict[Path, dict[str, list[str]]] = {}

    def find(self, base: Path, written: str) -> Path | None:
        exact = os.path.normpath(os.path.join(base, written))
        if os.path.isfile(exact):
            return Path(exact)
        parts = [part for part in re.split(r"[/\\]", written) if part not in ("", ".")]
        # A path from another machine is looked for by its longest tail that exists here.
        for start in range(len(parts) if is_absolute(written) else 1):
            if found := self._follow(base, parts[start:]):
                return found
        return None

    def base(self, candidates: Iterable[Path], written: list[str]) -> Path:
        """The first of the folders from which most of these paths lead to files."""
        probes = written[:: max(1, len(written) // 20)]
        return max(candidates, key=lambda base: sum(self.find(base, path) is not None for path in probes))

    def _follow(self, path: Path, parts: list[str]) -> Path | None:
        for part in parts:
            if part == "..":
                path = path.parent
                continue
            matches = self._names(path).get(loose(part), [])
            if part not in matches and len(matches) != 1:
                return None
            path /= part if part in matches else matches[0]
        return path if path.is_file() else None

    def _names(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listed:
            names = self._listed[folder] = {}
            for entry in entries(folder) if folder.is_dir() else []:
                names.setdefault(loose(entry.name), []).append(entry.name)
                if is_image(entry.name):
                    names.setdefault(loose(stem(entry.name)), []).append(entry.name)
        return self._listed[folder]
