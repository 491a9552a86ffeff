"""From a listing to a set: every image and label is checked against the others."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gen_da.data.coding import Coding, code_boxes, code_classes, code_masks
from gen_da.data.folders import stem
from gen_da.data.intensity import Intensity, Window
from gen_da.data.schemes import spelled_out
from gen_da.data.sets import ImageSet, Origin
from gen_da.data.survey import Entry, survey
from gen_da.errors import InputError
from gen_da.sample import LabelSpace

_CODERS = {"classification": code_classes, "segmentation": code_masks, "detection": code_boxes}
_LABEL = {"classification": "label", "segmentation": "mask", "detection": "boxes"}


def check(path: Path, origin: Origin, window: Window | None) -> tuple[ImageSet, list[str]]:
    """The set of the usable images, and every problem that was met."""
    listing, told = origin.listing, origin.told
    entries, unreadable = survey(listing.items, f"Checking {path.name}", by_colour=told.colours is not None)
    problems = [message for _, message in listing.problems] + unreadable
    if listing.task:  # its reader has said why an image has no label
        entries = [entry for entry in entries if getattr(entry.item, _LABEL.get(listing.task, "vector")) is not None]
    try:
        coding = _CODERS[listing.task](entries, told) if listing.task in _CODERS else Coding()
        resize = bool(spelled_out(told).resize_labels)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    problems += coding.problems
    for entry in entries:
        problems += [*_size_problems(entry, resize), *_box_problems(entry, listing.unit_boxes)]
    # Where labels and predictions are filed by an image's stem, a.jpg and a.png would share them.
    names = Counter(stem(e.item.name) if e.mask or e.item.sidecars else e.item.name for e in entries)
    problems += [f"{path}: several images are called '{name}'. Rename one." for name, n in names.items() if n > 1]
    intensity = Intensity.of([entry.picture for entry in entries], told.window or window)
    listing.notes += _notes(entries, intensity, resize)
    pose = bool(entries) and all(entry.item.pose is not None for entry in entries)
    foreground = bool(entries) and all(entry.foreground for entry in entries)
    ids = listing.class_ids if len(listing.class_ids) == len(coding.classes) else ()
    labels = LabelSpace(listing.task, coding.classes, listing.columns, pose, foreground, ids)
    return ImageSet(path, origin, entries, labels, coding, intensity), problems


def refuse(problems: list[str]) -> None:
    if problems:
        more = len(problems) - 1
        rest = f" There {'is 1 more problem' if more == 1 else f'are {more} more problems'}; gen-da inspect lists all."
        raise InputError(problems[0] + (rest if more else ""))


def _size_problems(entry: Entry, resize: bool) -> Iterator[str]:
    item, (height, width) = entry.item, entry.picture.shape[:2]
    image = item.image if isinstance(item.image, Path) else item.name
    masks = ((item.mask, entry.mask), (item.foreground, entry.foreground))
    sizes = [(file if isinstance(file, Path) else "A mask", mask.shape) for file, mask in masks if mask]
    for what, (rows, columns) in sizes + ([("The annotation", item.size)] if item.size else []):
        near = abs(rows - height) <= max(8, height / 20) and abs(columns - width) <= max(8, width / 20)
        if (rows, columns) != (height, width) and not (resize and near):
            turned = " Labels must fit the image as its EXIF tag turns it." * ((columns, rows) == (height, width))
            yield f"{what} is {columns}x{rows}, but its image {image} is {width}x{height}.{turned}"


def _box_problems(entry: Entry, in_fractions: bool) -> Iterator[str]:
    """Brings boxes into pixels and inside the image. Those with no area are left out, as COCO itself holds some."""
    item, (height, width) = entry.item, entry.picture.shape[:2]
    if item.boxes is None:
        return
    edges = np.array([width, height, width, height])
    corners = item.boxes[:, :4] * (edges if in_fractions else 1)
    with np.errstate(invalid="ignore"):
        sides = corners[:, 2:] - corners[:, :2]
    sound = (corners[:, :2] <= edges[:2]) & (corners[:, 2:] >= 0) & (sides >= 0) & np.isfinite(sides)
    if not sound.all():
        box = corners[~sound.all(1)][0].round(1).tolist()
        yield f"{item.name} has a box with the corners {box}, which does not lie in its {width}x{height} pixels."
    corners = corners.clip(0, edges)
    item.boxes = np.column_stack([corners, item.boxes[:, 4]])[(corners[:, 2:] > corners[:, :2]).all(1)]


def _notes(entries: list[Entry], intensity: Intensity, resize: bool) -> Iterator[str]:
    low, high = intensity.window or (0, 255)
    concerned = {
        "have transparency, which is flattened onto mid-grey": [e for e in entries if e.picture.flattened],
        f"hold values outside the window {low:g} to {high:g}, which are clipped": [
            e for e in entries if intensity.window and intensity.clips(e.picture)
        ],
        "have a label of a slightly different size, which is resized": [
            e for e in entries if resize and e.mask and e.mask.shape != e.picture.shape[:2]
        ],
    }
    for what, some in concerned.items():
        if some:
            yield f"{len(some)} of {len(entries)} images, such as {some[0].item.name}, {what}."
