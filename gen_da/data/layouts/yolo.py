"""YOLO: a text file of boxes for each image, in `labels/` beside `images/`, with the class names in a YAML file."""

import os
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from gen_da.data.description import Description, load_yaml
from gen_da.data.folders import common_folder, images_in, is_absolute, is_image, relative, walk
from gen_da.data.layouts import masks, table
from gen_da.data.limits import read_text
from gen_da.data.listing import SPLITS, Index, Item, Listing, Renamed, Request
from gen_da.errors import InputError
from gen_da.files import atomic


def read(request: Request) -> Listing | None:
    file, settings = _settings(request)
    labels = request.folder("labels")
    names = [name for name, _ in islice(walk(labels), 50)] if labels else []
    listing = _declared(request, file, settings) if file else None
    in_text = any(name.endswith(".txt") for name in names) and not any(map(is_image, names))
    if not listing and in_text and (listing := masks.read(replace(request, labelled=False))):
        listing.indexes += [Index(file)] if file else []
        listing.notes.clear()
    if not listing:
        return None
    listing.layout = "YOLO"
    if request.labelled:
        _add_boxes(listing, settings, request)
        if labels and (classes := labels / "classes.txt").is_file() and not file:  # where labelImg puts it
            listing.home = classes.parent
    return listing


def _settings(request: Request) -> tuple[Path | None, dict[str, Any]]:
    for name, file in request.files.items():
        if name.endswith((".yaml", ".yml")):
            with suppress(InputError):
                if isinstance((settings := load_yaml(file)).get("names"), list | dict):
                    return file, settings
    return None, {}


def _declared(request: Request, file: Path, settings: dict[str, Any]) -> Listing | None:
    """The images of a split that the YAML file names, as folders or as list files."""
    written = {key: [value] if isinstance(value, str) else value for key, value in settings.items() if key in SPLITS}
    places = {
        key: [_place(file, str(settings.get("path", ".")), str(v)) for v in values] for key, values in written.items()
    }
    splits = {key: list(filter(None, found)) for key, found in places.items() if all(found)}
    if not splits:
        return None
    chosen = request.choose(splits)
    split = request.chosen[-1]
    plain = Request(file, request.split, None, False, Description())
    parts = [Listing.of("", images_in(p)) if p.is_dir() else table.listed(plain, p) for p in chosen]
    images = list(dict.fromkeys(item.files[0] for part in parts for item in part.items))
    folders = [place for place in chosen if place.is_dir()] or [image.parent for image in images] or [file.parent]
    folder = common_folder(folders + [image.parent for image in images])
    listing = Listing.of("YOLO", {relative(image, folder): image for image in images})
    listing.problems = [problem for part in parts for problem in part.problems]
    listing.indexes = [index for part in parts for index in part.indexes]

    def rewrite(path: Path, renamed: Renamed) -> None:
        kept = {key: value for key, value in yaml.safe_load(read_text(file)).items() if key not in ("path", *SPLITS)}
        paths = [relative(place, file.parent) for place in chosen]
        with atomic(path) as temporary:
            temporary.write_text(
                yaml.safe_dump({split: paths if len(paths) > 1 else paths[0], **kept}, sort_keys=False)
            )

    # A copy of a file that says where the set lies would lead a trainer back to the untranslated images.
    portable = settings.get("path", ".") == "." and not any(map(is_absolute, written[split]))
    listing.indexes.append(Index(file, rewrite, portable))
    return listing


def _place(file: Path, root: str, written: str) -> Path | None:
    """Where a split lies. Exporters' paths often hold only on their own machine, so those near the file come first."""
    written = written.replace("\\", "/")
    tries = (written.removeprefix("../"), os.path.join(root, written), written)
    return next((path for text in tries if (path := Path(os.path.normpath(file.parent / text))).exists()), None)


def _add_boxes(listing: Listing, settings: dict[str, Any], request: Request) -> None:
    for item in listing.items:
        try:
            _read_labels(item, "kpt_shape" in settings)
        except InputError as error:
            listing.problems.append((item.name, str(error)))
    if not any(item.sidecars for item in listing.items) and not (request.task == "detection" and request.told.classes):
        for item in listing.items:
            item.boxes = None
        return
    names = settings.get("names", [])
    if isinstance(names, dict):
        names = [names.get(str(index), index) for index in range(len(names))]
    listing.task, listing.unit_boxes = "detection", True
    listing.implied = Description(classes=[str(name) for name in names] or None)
    if empty := [item.name for item in listing.items if not item.sidecars]:
        listing.notes.append(f"{len(empty)} images, such as {empty[0]}, have no label file and so no objects.")


def _read_labels(item: Item, has_keypoints: bool) -> None:
    image = item.files[0].with_suffix(".txt")
    before, folder, after = str(image).rpartition(f"{os.sep}images{os.sep}")
    files = [Path(before or os.sep, "labels", after), image] if folder else [image]
    item.sidecars = tuple(filter(Path.is_file, files))[:1]
    boxes = []
    for line, text in enumerate(read_text(item.sidecars[0]).splitlines() if item.sidecars else [], 1):
        if not text.strip():
            continue
        try:
            label, *values = map(float, text.split())
            polygon = len(values) > 5 and len(values) % 2 == 0 and not has_keypoints
            points = np.reshape(values if polygon else values[:4], (-1, 2) if polygon else (2, 2))
            if label % 1 or not 0 <= label < 2**31 or not (np.abs(points - 0.5) <= 0.55).all():
                raise ValueError
        except ValueError:
            cause = "is not a class id followed by a box in fractions of the image's size"
            raise InputError(f"{item.sidecars[0]}, line {line}: '{text[:60]}' {cause}.") from None
        low, high = (
            (points.min(0), points.max(0)) if polygon else (points[0] - points[1] / 2, points[0] + points[1] / 2)
        )
        boxes.append([*low, *high, label])
    item.boxes = np.array(boxes).reshape(-1, 5)
