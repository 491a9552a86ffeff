"""What may lie beside any labels: `classes.txt`, foreground masks in `masks/`, and `keypoints.json`."""

import json
from pathlib import Path

import numpy as np

from gen_da.data.description import Description
from gen_da.data.folders import relative
from gen_da.data.limits import load_json
from gen_da.data.listing import Index, Listing, Renamed, Request
from gen_da.data.pairing import attach_masks
from gen_da.data.tables import read_classes
from gen_da.errors import InputError
from gen_da.files import atomic


def add_companions(listing: Listing, request: Request) -> None:
    if not listing.home or not listing.task or not listing.items:
        return
    home = request.at(listing.home)
    names = home.files.get("classes.txt") or request.files.get("classes.txt")
    if names and not listing.columns:
        listing.implied = Description(classes=read_classes(names) or None).over(listing.implied)
        listing.indexes.append(Index(names))
    if masks := home.folder("masks"):
        used = {file.parent for item in listing.items for file in item.files}
        if not any(folder.is_relative_to(masks) for folder in used):
            splits = request.at(masks).folders
            folder = next((splits[name] for name in request.chosen if name in splits), masks)
            attach_masks(listing, folder, "foreground")
    if file := home.files.get("keypoints.json"):
        _attach_keypoints(listing, file)


def _attach_keypoints(listing: Listing, file: Path) -> None:
    """The file maps each image's name to its points, as [x, y] in pixels."""
    content = load_json(file)
    for item in listing.items:
        try:
            item.keypoints = np.array(content[item.name], np.float32).reshape(len(content[item.name]), 2)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{file} has no list of [x, y] points for {item.name}.") from error

    def rewrite(path: Path, renamed: Renamed) -> None:
        points: dict[str, object] = {}
        for item in listing.items:
            folder = item.files[0].parents[item.name.count("/")]
            points |= {relative(new, folder): content[item.name] for new in renamed(item.files[0])}
        with atomic(path) as temporary:
            temporary.write_text(json.dumps(points))

    listing.indexes.append(Index(file, rewrite))
