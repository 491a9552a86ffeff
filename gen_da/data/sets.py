"""The sets that the rest of the program reads: checked, indexable, and the same whatever their layout."""

import copy
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from gen_da.boxes import vague
from gen_da.data.coding import BINARY, Coding, mask_name, same_name, unnamed
from gen_da.data.description import Description
from gen_da.data.intensity import Intensity, Window
from gen_da.data.listing import Listing
from gen_da.data.survey import Entry, Picture
from gen_da.errors import InputError
from gen_da.sample import IGNORE, LabelSpace, Sample


class Images(Protocol):
    """What labelled and unlabelled sets have in common."""

    path: Path
    location: Path
    channels: int
    depth: int
    window: Window | None
    sizes: np.ndarray
    digests: np.ndarray

    @property
    def digest(self) -> str: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> Sample: ...


@dataclass(frozen=True)
class Origin:
    """How a set was found, which is what writing another like it takes."""

    location: Path  # the folder or file itself, where `path` may be a description of it
    listing: Listing
    told: Description
    made_by: Mapping[str, Any] | None = None
    scores: Mapping[Path, Mapping[str, Any]] = field(default_factory=dict)  # from its manifest


class _Pictures:
    def __init__(self, path: Path, location: Path, pictures: Sequence[Picture], intensity: Intensity) -> None:
        self.path, self.location = path, location
        self.intensity, self.window = intensity, intensity.window
        self.channels = max((picture.shape[2] for picture in pictures), default=1)
        dtypes = {picture.dtype for picture in pictures}
        self.depth = max((32 if t.kind == "f" else min(32, 8 * t.itemsize) for t in dtypes), default=8)
        self.sizes = np.array([picture.shape[:2] for picture in pictures], np.int64).reshape(-1, 2)
        self.digests = np.array([picture.digest for picture in pictures], np.uint64)
        self._pictures = pictures

    def __len__(self) -> int:
        return len(self._pictures)

    def __getitem__(self, index: int) -> Sample:
        return Sample(self._image(index))

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(len(self)))

    def _image(self, index: int) -> Tensor:
        planes = self.intensity.to_unit(self._pictures[index].pixels())
        return torch.from_numpy(planes if len(planes) == self.channels else planes.repeat(self.channels, 0))


class Unlabelled(_Pictures):
    """A target domain. It has no labels and no names, and its order comes from the images' content alone."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.digests.tobytes()).hexdigest()


class ImageSet(_Pictures):
    """Named images with whichever labels they have."""

    def __init__(
        self, path: Path, origin: Origin, entries: list[Entry], labels: LabelSpace, coding: Coding, intensity: Intensity
    ) -> None:
        super().__init__(path, origin.location, [entry.picture for entry in entries], intensity)
        self.origin, self.entries, self.labels = origin, entries, labels
        self.layout, self.made_by, self.notes = origin.listing.layout, origin.made_by, origin.listing.notes
        self.names: Sequence[str] = [entry.item.name for entry in entries]
        self.relabelled_from: ImageSet | None = None
        self._index = coding.index
        self._columns = list(range(len(labels.columns)))

    def __getitem__(self, index: int) -> Sample:
        labels = {name: torch.from_numpy(value) for name, value in self.annotation(index).items()}
        return Sample(self._image(index), **labels)

    def annotation(self, index: int) -> dict[str, np.ndarray]:
        """An image's labels by their names in Sample, without decoding the image."""
        entry, found = self.entries[index], {}
        item, size = entry.item, entry.picture.shape[:2]
        if item.label is not None:
            found["label"] = np.array(self._index[item.label], np.int64)
        if entry.mask:
            runs = entry.mask.runs()
            stored, meant = np.array(list(self._index)), np.array(list(self._index.values()), np.uint8)
            found["mask"] = runs.paint(meant[np.searchsorted(stored, runs.values)], size)
        if entry.foreground and self.labels.foreground:
            runs = entry.foreground.runs()
            found["foreground"] = runs.paint(runs.values > 0, size)
        if item.boxes is not None:
            found["boxes"] = item.boxes.astype(np.float32)
            found["boxes"][:, 4] = [
                self._index[kind] if value >= 0 else vague(self._index[kind])
                for value, kind in zip(item.boxes[:, 4], _stored(entry), strict=True)
            ]
        if item.keypoints is not None:
            found["keypoints"] = item.keypoints.astype(np.float32)
        if item.vector is not None:
            found["vector"] = item.vector[self._columns].astype(np.float32)
        if item.pose is not None and self.labels.pose:
            found["pose"] = item.pose.astype(np.float32)
        return found

    @cached_property
    def class_pixels(self) -> np.ndarray | None:
        """For segmentation, how many pixels of each class each image's mask holds."""
        if not self.labels.masks:
            return None
        pixels = np.zeros((len(self), IGNORE + 1), np.int64)
        for row, entry in zip(pixels, self.entries, strict=True):
            for value, count in entry.mask.counts.items() if entry.mask else ():
                row[self._index[value]] += count
        return pixels[:, : len(self.labels.classes)].copy()

    @cached_property
    def class_boxes(self) -> np.ndarray | None:
        """For detection, how many objects of each class each image shows."""
        if not self.labels.boxes:
            return None
        counts = np.zeros((len(self), len(self.labels.classes)), np.int32)
        for row, entry in zip(counts, self.entries, strict=True):
            for kind in np.asarray(entry.item.boxes)[:, 4]:
                if kind >= 0:
                    row[self._index[int(kind)]] += 1
        return counts

    @property
    def keys(self) -> list[int | str]:
        """Each image's id in its COCO file, or else its place in the set, from 1."""
        return [place if entry.item.key is None else entry.item.key for place, entry in enumerate(self.entries, 1)]

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.digests.tobytes() + ascii((self.labels, self._columns)).encode())
        for entry in self.entries:
            item = entry.item
            masks = [mask.digest for mask in (entry.mask, entry.foreground) if mask]
            digest.update(ascii((masks, [self._index[value] for value in _stored(entry)])).encode())
            for array in (item.boxes, item.keypoints, item.vector, item.pose):
                digest.update(b"" if array is None else array.astype(np.float32).tobytes())
        return digest.hexdigest()

    def scores(self, name: str) -> list[float | None]:
        """One of the scores that a translated set's manifest gives its images."""
        files = (entry.item.image for entry in self.entries)
        return [self.origin.scores.get(file, {}).get(name) if isinstance(file, Path) else None for file in files]

    def _copy(self) -> "ImageSet":
        other = copy.copy(self)
        for cached in ("digest", "class_pixels", "class_boxes"):
            vars(other).pop(cached, None)
        return other

    def subset(self, indices: Sequence[int]) -> "ImageSet":
        other = self._copy()
        for name in ("entries", "names", "_pictures"):
            setattr(other, name, [getattr(self, name)[index] for index in indices])
        other.sizes, other.digests = self.sizes[list(indices)], self.digests[list(indices)]
        return other

    def relabel(self, space: LabelSpace) -> "ImageSet":
        """This set with its labels in another set's or a model's terms.

        Head pose and foreground masks stay only where both sides have them, as the result's `labels` says.
        """
        own = self.labels
        if own.task != space.task:
            raise InputError(
                f"{self.path} has {own.task or 'no'} labels, where {space.task or 'no'} labels are needed."
            )
        columns = [same_name(name) for name in own.columns]
        if missing := [name for name in space.columns if same_name(name) not in columns]:
            raise InputError(f"{self.path} lacks the columns {_some(missing)}; it has {_some(own.columns)}.")
        positions = self._positions(space.classes)
        other = self._copy()
        other.relabelled_from = self.relabelled_from or self
        other.labels = replace(space, pose=own.pose and space.pose, foreground=own.foreground and space.foreground)
        other._index = {value: positions.get(index, IGNORE) for value, index in self._index.items()}
        other._columns = [self._columns[columns.index(same_name(name))] for name in space.columns]
        return other

    def _positions(self, classes: tuple[str, ...]) -> dict[int, int]:
        """Where each of this set's classes lies among other classes. Those that no image shows need not be there."""
        own, masks = self.labels.classes, self.labels.masks
        shown = {self._index[value]: entry for entry in reversed(self.entries) for value in _stored(entry)}
        if masks:
            shown.pop(IGNORE, None)
        if self.labels.spatial and (unnamed(own) or unnamed(classes)):
            if own == BINARY and len(classes) > 2:
                raise InputError(
                    f"{self.path} has binary masks (0 and 255), where {len(classes)} classes are needed. "
                    "If 255 means 'ignore', say 'ignore: 255' in a YAML description."
                )
            if beyond := [index for index in sorted(shown) if index >= len(classes)]:
                entry = shown[beyond[0]]
                raise InputError(
                    f"{mask_name(entry) if masks else entry.item.name} holds the class id {beyond[0]}, "
                    f"outside the classes 0 to {len(classes) - 1} that are needed."
                )
            return {index: index for index in range(min(len(own), len(classes)))}
        places: dict[str | int, int] = {same_name(name): index for index, name in enumerate(classes)}
        places |= {name: index for index, name in enumerate(classes)}
        found = {index: places.get(name, places.get(same_name(name))) for index, name in enumerate(own)}
        if strangers := [index for index in sorted(shown) if found[index] is None]:
            raise InputError(
                f"{self.path} has the classes {_some([own[index] for index in strangers])} "
                f"(as in {shown[strangers[0]].item.name}), which are not among those needed: {_some(classes)}."
            )
        return {index: place for index, place in found.items() if place is not None}


def spread(images: Images, count: int) -> list[int]:
    """The same few indices every time, from all over a set."""
    return np.random.default_rng(0).permutation(len(images))[:count].tolist()


def unlabelled(images: ImageSet) -> Unlabelled:
    pictures = sorted((entry.picture for entry in images.entries), key=lambda picture: picture.digest)
    return Unlabelled(images.path, images.location, pictures, images.intensity)


def _stored(entry: Entry) -> list[Any]:
    """The class values in an image's labels, as its files hold them."""
    if entry.item.boxes is not None:
        return [kind if kind >= 0 else vague(kind) for kind in entry.item.boxes[:, 4].astype(int).tolist()]
    return list(entry.mask.counts) if entry.mask else [] if entry.item.label is None else [entry.item.label]


def _some(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")
