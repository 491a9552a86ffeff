"""Opening a set: from a path, through its description and its layout, to checked images."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from gen_da.data import layouts
from gen_da.data.checks import check, refuse
from gen_da.data.coding import whole
from gen_da.data.description import Description, describe, load_yaml
from gen_da.data.folders import natural
from gen_da.data.intensity import EIGHT_BIT, Window
from gen_da.data.listing import Item, Listing, Request, numbered
from gen_da.data.manifest import find_manifest
from gen_da.data.sets import ImageSet, Origin, Unlabelled, unlabelled
from gen_da.errors import InputError
from gen_da.sample import IGNORE, LabelSpace, Sample

Split = Literal["train", "test"]


def open_set(path: Path, split: Split = "train", *, task: str | None = None, window: Window | None = None) -> ImageSet:
    """A set with its labels, every one checked. `task` says how to take labels that could serve several."""
    images, problems = examine(path, split, task=task, window=window)
    refuse(problems)
    return images


def open_images(path: Path, split: Split = "train", *, window: Window | None = None) -> ImageSet:
    """A set's images and names, whatever state its labels are in."""
    images, problems = examine(path, split, window=window, labelled=False)
    refuse(problems)
    return images


def open_unlabelled(path: Path, split: Split = "train") -> Unlabelled:
    return unlabelled(open_images(path, split))


def from_samples(samples: Iterable[Sample], labels: LabelSpace) -> ImageSet:
    """An 8-bit set in memory."""
    items = []
    for sample in samples:
        arrays = {name: value.numpy(force=True).copy() for name, value in vars(sample).items() if value is not None}
        image = EIGHT_BIT.to_raw(arrays.pop("image"), np.dtype(np.uint8))
        label = labels.classes[int(arrays.pop("label"))] if "label" in arrays else None
        items.append(Item("", image, label, **arrays))
    items = [replace(item, name=numbered(index, len(items))) for index, item in enumerate(items)]
    path, told = Path("<memory>"), Description(classes=list(labels.classes) or None, ignore=[IGNORE])
    images, problems = check(path, Origin(path, Listing("memory", items, labels.task, labels.columns), told), None)
    refuse(problems)
    return images


def examine(
    path: Path, split: Split, *, task: str | None = None, window: Window | None = None, labelled: bool = True
) -> tuple[ImageSet, list[str]]:
    """The set of the usable images at a path, and every problem with the others."""
    path = Path(path).expanduser()
    try:
        origin = _find(path, split, task, labelled)
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
    found = origin.listing.task
    if task and found != task:
        refuse([message for _, message in origin.listing.problems])
        reasons = "".join(f" {note}" for note in origin.listing.notes)
        raise InputError(f"{path} has {found or 'no'} labels, and task={task} needs {task} labels.{reasons}")
    return check(path, origin, window)


def _find(path: Path, split: Split, task: str | None, labelled: bool) -> Origin:
    location, told = _described(path)
    made_by, order, scores = None, {}, {}
    if translated := find_manifest(location):
        folder, manifest = translated
        if not manifest.complete:
            raise InputError(f"{folder} is an incomplete translated set. Run the command that made it again.")
        entry = _located(folder / manifest.entry)
        if location in (folder, entry):
            location, task = entry, task or manifest.task
            labelled = labelled and task is not None
        told, made_by = told.over(manifest.description), manifest.made_by
        order = {folder / name: index for index, name in enumerate(manifest.files)}
        scores = {folder / name: values for name, values in (manifest.scores or {}).items()}
    request = Request(location, split, task if labelled else None, labelled, told)
    listing = layouts.read(request)
    if not labelled:
        listing = Listing(
            listing.layout, [Item(i.name, i.image, key=i.key) for i in listing.items], problems=listing.problems
        )
    if any(request.chosen):
        listing.layout += f", split {request.chosen[-1]}"
    elif told.split:
        listing.notes.append(f"{location} has no splits, so 'split: {told.split}' takes all of it.")
    listing.items.sort(key=lambda item: natural(item.name))
    if order:
        listing.items.sort(key=lambda item: order.get(item.image, len(order)) if isinstance(item.image, Path) else 0)
    told = told.over(listing.implied)
    return Origin(location, _selected(path, listing, told), told, made_by, scores)


def _described(path: Path) -> tuple[Path, Description]:
    """Where the data lies, and what a YAML file in its place says about it."""
    location = _located(path)
    if location.suffix.lower() not in (".yaml", ".yml") or location.is_dir():
        return location, Description()
    content = load_yaml(location)
    if "names" in content:  # YOLO's own file, which is a layout
        return location, Description()
    told = describe(content, path)
    written = told.path or "."
    tries = [location.parent / Path(text).expanduser() for text in (written, written.replace("\\", "/"))]
    if not (target := next((candidate for candidate in tries if candidate.exists()), None)):
        raise InputError(f"{path}: 'path' leads to {tries[-1]}, which does not exist.")
    return _located(target), told


def _located(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _selected(path: Path, listing: Listing, told: Description) -> Listing:
    """The images that the description keeps, and only the problems that concern them."""
    chosen = [item for item in listing.items if told.selects(item.name)]
    items = chosen[slice(*told.range)] if told.range else chosen
    kept = {item.name for item in items}
    dropped = {item.name for item in listing.items} - kept
    problems = [(n, text) for n, text in listing.problems if n is None or (n not in dropped and told.selects(n))]
    if told.range and told.range[1] is not None and told.range[1] > len(chosen) and items:
        listing.notes.append(f"'range' runs to {told.range[1]}, but there are only {len(chosen)} images.")
    if listing.task == "classification" and told.label_map is not None:
        if isinstance(told.label_map, str):
            raise InputError(f"{path}: the label map '{told.label_map}' is for masks, and this set has classes.")
        mapped = [(item, told.label_map.get(whole(item.label or ""))) for item in items]  # type: ignore[arg-type]
        items = [replace(item, label=str(label)) for item, label in mapped if label is not None]
    if listing.task == "classification" and told.ignore:
        items = [item for item in items if whole(item.label or "") not in told.ignore]
    if len(items) < len(kept):
        listing.notes.append(f"{len(kept) - len(items)} images are left out, because their labels are ignored.")
    if not items:
        refuse([message for _, message in problems])
        if listing.items:
            keys = ", ".join(f"'{key}'" for key in ("include", "exclude", "range", "label_map") if getattr(told, key))
            first = listing.items[0].name
            raise InputError(f"{path}: {keys or 'ignore'} leaves none of the {len(listing.items)} images ({first}...).")
        raise InputError(f"{path} holds no images.")
    if len(items) < len(listing.items):
        listing.indexes = [replace(index, portable=index.rewrite is None) for index in listing.indexes]
    return replace(listing, items=items, problems=problems)
