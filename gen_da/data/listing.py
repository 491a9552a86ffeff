"""What a layout's reader is asked, and what it answers: where the images and labels are, before any is decoded."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from gen_da.data.description import Description
from gen_da.data.folders import entries
from gen_da.errors import InputError, unknown

T = TypeVar("T")
Source = Path | np.ndarray | Callable[[], np.ndarray]
Renamed = Callable[[Path], list[Path]]  # a file's name in each copy of a translated set; none if it was left out

TRAIN = ("train", "training")
HELD_OUT = ("test", "testing", "val", "valid", "validation")
SPLITS = TRAIN + HELD_OUT


@dataclass(slots=True)
class Item:
    name: str
    image: Source
    label: str | None = None
    mask: Source | None = None
    foreground: Source | None = None
    boxes: np.ndarray | None = None
    keypoints: np.ndarray | None = None
    vector: np.ndarray | None = None
    pose: np.ndarray | None = None
    size: tuple[int, int] | None = None  # the height and width that the labels were made for
    sidecars: tuple[Path, ...] = ()  # this image's label files, other than its masks
    key: int | str | None = None  # its id in a COCO file

    @property
    def files(self) -> list[Path]:
        return [file for file in (self.image, self.mask, self.foreground, *self.sidecars) if isinstance(file, Path)]


@dataclass(frozen=True)
class Index:
    """A label file for the whole set. `rewrite` writes it anew for renamed or fewer images."""

    path: Path
    rewrite: Callable[[Path, Renamed], None] | None = None
    portable: bool = True  # whether a plain copy suits a copy of the listed images
    base: Path | None = None  # the folder that its paths start from


@dataclass
class Listing:
    layout: str
    items: list[Item]
    task: str | None = None
    columns: tuple[str, ...] = ()
    implied: Description = field(default_factory=Description)  # what the layout itself says about the labels
    home: Path | None = None  # the folder that may also hold classes.txt, masks/ and keypoints.json
    indexes: list[Index] = field(default_factory=list)
    class_ids: tuple[int | str, ...] = ()  # in a COCO file
    unit_boxes: bool = False  # whether boxes are in fractions of the image's size
    problems: list[tuple[str | None, str]] = field(default_factory=list)  # each with the name of the image it is about
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, layout: str, images: Mapping[str, Path], home: Path | None = None) -> "Listing":
        return cls(layout, [Item(name, file) for name, file in images.items()], home=home)

    @classmethod
    def packed(cls, layout: str, images: np.ndarray, labels: Iterable[int] | None) -> "Listing":
        """Images that lie in one array, N x H x W x C, with their class numbers."""
        items = [Item(numbered(index, len(images)), image) for index, image in enumerate(images)]
        if labels is None:
            return cls(layout, items)
        for item, label in zip(items, labels, strict=True):
            item.label = str(label)
        classes = sorted({item.label or "" for item in items}, key=int)
        return cls(layout, items, "classification", implied=Description(classes=classes))


@dataclass
class Request:
    path: Path
    split: str
    task: str | None
    labelled: bool  # if not, a reader finds the images and may neither need nor check their labels
    told: Description
    chosen: list[str] = field(default_factory=list)  # the splits that `choose` took

    def at(self, path: Path) -> "Request":
        return replace(self, path=path)

    @cached_property
    def folders(self) -> dict[str, Path]:
        """The folders directly in `path`, by their names in lower case."""
        found = entries(self.path) if self.path.is_dir() else []
        return {entry.name.lower(): Path(entry) for entry in found if entry.is_dir()}

    @cached_property
    def files(self) -> dict[str, Path]:
        """The files directly in `path`, or `path` itself if it is one, by their names in lower case."""
        if not self.path.is_dir():
            return {self.path.name.lower(): self.path}
        return {entry.name.lower(): self.path / entry.name for entry in entries(self.path) if not entry.is_dir()}

    def folder(self, *names: str) -> Path | None:
        return next((self.folders[name] for name in names if name in self.folders), None)

    def choose(self, splits: Mapping[str, T]) -> T:
        """The split that was asked for. A lone one serves any setting, unless the description names another."""
        asked = (self.told.split or self.split).lower()
        kin = {"train": TRAIN, "test": HELD_OUT[:2] if self.told.split else HELD_OUT, "val": HELD_OUT[2:]}
        name = next((name for name in (asked, *kin.get(asked, ())) if name in splits), None)
        if name is None and len(splits) == 1 and (not self.told.split or not self.path.is_dir() or "" in splits):
            (name,) = splits
        if name is None:
            raise InputError(f"{self.path}: {unknown('split', asked, splits)} Name one as 'split' in a YAML file.")
        self.chosen.append(name)
        return splits[name]


def numbered(index: int, count: int) -> str:
    """The name of an image that has none of its own."""
    return f"{index:0{max(5, len(str(count - 1)))}}.png"
