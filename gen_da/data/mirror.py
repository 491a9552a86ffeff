"""The writer of translated sets: a copy of the source, with other pixels."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from gen_da.data import manifest
from gen_da.data.description import Description
from gen_da.data.folders import common_folder, loose, relative, stem
from gen_da.data.intensity import Intensity, Window
from gen_da.data.pixels import READ, can_store
from gen_da.data.sets import ImageSet
from gen_da.data.writing import plain_folder, write_bytes, write_image, write_plain_labels
from gen_da.errors import InputError, RunError, unknown
from gen_da.sample import IGNORE

_FORMATS = ("png", "jpg", "jpeg", "tif", "tiff", "bmp", "webp")
_LONGEST_NAME = 255


class Mirror:
    """Where each translated image goes, and the labels that go with them.

    `channels` and `window` are the target domain's. Nothing is written before `begin`.
    """

    def __init__(
        self,
        source: ImageSet,
        out: Path,
        *,
        channels: int,
        window: Window | None,
        format: str | None = None,
        copies: int = 1,
    ) -> None:
        suffix = format and format.lower().lstrip(".")
        if suffix and suffix not in _FORMATS:
            raise unknown("format", suffix, _FORMATS)
        if copies < 1:
            raise InputError(f"copies={copies} must be 1 or more.")
        self.source, self.out, self.channels, self.copies = source.relabelled_from or source, out, channels, copies
        self._dtypes = [entry.picture.dtype for entry in source.entries]
        self._intensity = Intensity.for_writing(source.intensity, set(self._dtypes), window)
        items, indexes = [entry.item for entry in source.entries], source.origin.listing.indexes
        files = [file for item in items for file in item.files] + [index.path for index in indexes]
        self._root: Path | None = None  # the folder that `out` mirrors; none for a source that comes out plain
        if all(isinstance(item.image, Path) for item in items):
            top = source.location if source.location.is_dir() else source.location.parent
            bases = [index.base for index in indexes if index.base]
            self._root = common_folder([top, *bases, *(file.parent for file in files)])
            self._before = [relative(item.files[0], self._root) for item in items]
        else:
            self._before = [plain_folder(source) + item.name for item in items]
        self._names = _converted(self._before, f".{suffix}") if suffix else self._before
        self._check(files)

    def name(self, index: int, copy: int = 0) -> str:
        """An image's path relative to `out`."""
        return self._copied(self._names[index], copy)

    def has(self, index: int, copy: int = 0) -> bool:
        path = self.out / self.name(index, copy)
        return path.is_file() and path.stat().st_size > 0

    def write(self, index: int, copy: int, image: Tensor) -> None:
        expected = (self.channels, *self.source.sizes[index].tolist())
        if tuple(image.shape) != expected:
            raise ValueError(f"{self.name(index, copy)} must have the shape {expected}, not {tuple(image.shape)}.")
        pixels = image.float().numpy(force=True)
        if math.isnan(pixels.min()):
            raise RunError(f"The translation of {self.source.names[index]} holds NaN. The images so far are kept.")
        write_image(self._inside(self.name(index, copy)), self._intensity.to_raw(pixels, self._dtypes[index]))

    def begin(self, made_by: Mapping[str, Any]) -> None:
        manifest.Manifest(complete=False, made_by=dict(made_by)).save(self.out)

    def finish(
        self,
        made_by: Mapping[str, Any],
        scores: Mapping[str, Mapping[str, Any]] | None = None,
        survival: dict[str, Any] | None = None,
    ) -> None:
        every = [(index, copy) for index in range(len(self.source)) for copy in range(self.copies)]
        if missing := [self.name(*place) for place in every if not self.has(*place)]:
            raise RunError(f"{self.out} lacks {len(missing)} images, such as {missing[0]}. Run the command again.")
        source, entry = self.source, "."
        if self._root:
            self._carry_labels(self._root)
            said = source.origin.told.model_dump(exclude={"path", "split", "include", "exclude", "range"})
            if (self.out / relative(source.location, self._root)).exists():
                entry = relative(source.location, self._root)
        else:
            folder = plain_folder(source)
            write_plain_labels(source, self.out, [(i, self.name(i, copy).removeprefix(folder)) for i, copy in every])
            said = {"ignore": [IGNORE] if source.labels.task == "segmentation" else None}
        said |= {"classes": list(source.labels.classes) or None, "window": self._intensity.window}
        manifest.Manifest(
            complete=True,
            made_by=dict(made_by),
            images=len(every),
            task=source.labels.task,
            entry=entry,
            description=Description.model_construct(**said),
            files=[self.name(*place) for place in every],
            scores={name: _finite(values) for name, values in scores.items()} if scores else None,
            survival=survival,
        ).save(self.out)

    def _carry_labels(self, root: Path) -> None:
        """Copy the label files, rewriting only those that list images which have changed."""
        names: dict[Path, str] = {}
        for entry, name in zip(self.source.entries, self._names, strict=True):
            image, *labels = entry.item.files
            names[image] = name
            for file in (file for file in labels if file not in names):
                names[file], content = relative(file, root), file.read_bytes()
                for copy in range(self.copies):
                    write_bytes(self._inside(self._copied(names[file], copy)), content)

        def renamed(file: Path) -> list[Path]:
            return [root / self._copied(names[file], copy) for copy in range(self.copies) if file in names]

        unchanged = self.copies == 1 and self._names == self._before
        for index in self.source.origin.listing.indexes:
            path = self._inside(relative(index.path, root))
            if index.rewrite and not (unchanged and index.portable):
                index.rewrite(path, renamed)
            else:
                write_bytes(path, index.path.read_bytes())

    def _copied(self, name: str, copy: int) -> str:
        """Copies are marked in front, which leaves the endings that pair an image with its labels as they are."""
        folder, slash, file = name.rpartition("/")
        return name if self.copies == 1 else f"{folder}{slash}copy{copy + 1}_{file}"

    def _inside(self, name: str) -> Path:
        path = self.out / name
        if not path.parent.resolve().is_relative_to(self.out.resolve()):
            raise InputError(f"{path} leads outside {self.out} through a link.")
        return path

    def _check(self, files: list[Path]) -> None:
        out, location = self.out.resolve(), self.source.location
        folders = {file.parent for file in files}
        folders = {folder.resolve() for folder in (location, *folders) if folder != location.parent}
        if any(out.is_relative_to(folder) or folder.is_relative_to(out) for folder in folders):
            raise InputError(f"out={self.out} and the source {self.source.path} lie one in the other. Choose another.")
        if self._root and self._root / manifest.NAME in files:
            raise InputError(f"{self._root / manifest.NAME} has the name that a translated set needs. Rename it.")
        for index, dtype in enumerate(self._dtypes):
            name = self.name(index, self.copies - 1)
            if not can_store(os.path.splitext(name)[1], dtype, self.channels):
                raise InputError(f"{name} cannot hold the {dtype} values of its source. Use format=tif.")
            if len(os.fsencode(name.rpartition("/")[2])) > _LONGEST_NAME:
                raise InputError(f"The name {name} would be too long for a file. Shorten its source's.")


def _converted(names: list[str], suffix: str) -> list[str]:
    """The names in another format. Where two would meet, as a.jpg and a.png do, the old suffix stays: a.jpg.png."""
    stays = {name for name in names if READ[os.path.splitext(name)[1].lower()] == READ[suffix]}
    taken, converted = set(map(loose, stays)), []
    for name in names:
        new = name
        if name not in stays:
            new = stem(name) + suffix
            while loose(new) in taken:
                new = name = name + suffix
        taken.add(loose(new))
        converted.append(new)
    return converted


def _finite(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value if isinstance(value, list) or math.isfinite(value) else None for key, value in values.items()}
