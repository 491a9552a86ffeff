"""COCO: one JSON file of images, boxes and categories for each split."""

import itertools
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from gen_da.boxes import vague
from gen_da.data.description import Description
from gen_da.data.folders import Finder, is_absolute, is_image, relative
from gen_da.data.layouts.masks import image_folder
from gen_da.data.layouts.table import add_unlisted, covered, naming_folder
from gen_da.data.limits import load_json
from gen_da.data.listing import SPLITS, Index, Item, Listing, Renamed, Request
from gen_da.errors import InputError
from gen_da.files import atomic

_WHOLE = ("annotations.json", "_annotations.coco.json", "instances.json", "instances_default.json")
_OF_SPLIT = re.compile(rf"(?:instances_|annotations_)?(({'|'.join(SPLITS)})[0-9]*)\.json")


def read(request: Request) -> Listing | None:
    located = _locate(request)
    if not located:
        return None
    file, home, whole = located
    if whole and not request.labelled:
        return Listing.of("COCO", covered(whole, file))
    content = load_json(file)
    try:
        listing = _listing(content, file, home, whole, request.labelled)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{file} is not a COCO file of images, annotations and categories: {cause}.") from error
    if whole:
        add_unlisted(listing, whole, file)
    return listing


def _locate(request: Request) -> tuple[Path, Request, Path | None] | None:
    """The JSON file, the set's folder, and the folder of images that the file must cover, if there is one."""
    path = request.path
    if not path.is_dir():
        home = path.parent.parent if path.parent.name.lower() == "annotations" else path.parent
        return (path, request.at(home), None) if path.suffix.lower() == ".json" else None
    inner = request.folder("annotations")
    files = (request.at(inner).files if inner else {}) | request.files
    if file := next((files[name] for name in _WHOLE if name in files), None):
        return file, request, image_folder(request) or path
    splits = {match[2]: file for name, file in files.items() if (match := _OF_SPLIT.fullmatch(name)) and _is_coco(file)}
    return (request.choose(splits), request, None) if splits else None


def _is_coco(file: Path) -> bool:
    with file.open("rb") as content:
        return bool(re.search(rb'"(images|annotations|categories|licenses)"\s*:', content.read(20_000)))


def _listing(content: Any, file: Path, home: Request, whole: Path | None, labelled: bool) -> Listing:
    written = [image["file_name"] for image in content["images"]]
    tops = [top for top in (image_folder(home), home.path) if top]
    split = _OF_SPLIT.search(file.name.lower())
    near = [whole, *(home.at(top).folder(split[1], split[2]) for top in tops if split), *tops, file.parent]
    finder = Finder()
    base = finder.base(filter(None, near), written)
    found = {image["id"]: finder.find(base, image["file_name"]) for image in content["images"]}
    if len(found) < len(written):
        raise ValueError("two images have the same id")
    folder = naming_folder([path for path in found.values() if path], [*near[:-2], base])
    listing, items = Listing("COCO", [], home=home.path), {}
    for image in content["images"]:
        if (path := found[image["id"]]) and is_image(path.name):
            size = (int(image["height"]), int(image["width"])) if image.get("height") and image.get("width") else None
            items[image["id"]] = Item(relative(path, folder), path, size=size, key=image["id"])
        else:
            listing.problems.append(
                (image["file_name"], f"{file}: there is no image '{image['file_name']}' in {base}.")
            )
    listing.items = list(items.values())
    if not labelled or "annotations" not in content:
        return listing
    categories = sorted(content["categories"], key=lambda category: category["id"])
    positions = {category["id"]: index for index, category in enumerate(categories)}
    boxes: dict[Any, list[list[float]]] = {key: [] for key in found}
    for annotation in content["annotations"]:
        for key, known in (("image_id", boxes), ("category_id", positions)):
            if annotation[key] not in known:
                cause = f"annotation {annotation.get('id')} has the {key} {annotation[key]!r}, which is not listed"
                listing.problems.append((None, f"{file}: {cause}."))
                break
        else:
            left, top, width, height = map(float, annotation["bbox"])
            label = positions[annotation["category_id"]]
            label = vague(label) if float(annotation.get("iscrowd") or 0) else label
            boxes[annotation["image_id"]].append([left, top, left + width, top + height, label])
    for key, item in items.items():
        item.boxes = np.array(boxes[key]).reshape(-1, 5)
    names = [str(category["name"]).strip() for category in categories]
    names = [
        name if names.count(name) == 1 else f"{name} ({c['id']})" for name, c in zip(names, categories, strict=True)
    ]
    listing.task, listing.implied = "detection", Description(classes=names)
    listing.class_ids = tuple(positions)

    def rewrite(path: Path, renamed: Renamed) -> None:
        new = {key: [relative(copy, base) for copy in renamed(image)] if image else [] for key, image in found.items()}
        with atomic(path) as temporary:
            temporary.write_text(json.dumps(_renamed(load_json(file), new)))

    listing.indexes.append(Index(file, rewrite, not any(map(is_absolute, written)), base))
    return listing


def _renamed(content: dict[str, Any], names: dict[Any, list[str]]) -> dict[str, Any]:
    """The file with each image under its new names. First copies keep their ids, and the others get unused ones."""
    ids = [row.get("id") for key in ("images", "annotations") for row in content[key]]
    fresh = itertools.count(1 + max((value for value in ids if isinstance(value, int)), default=0))
    copies = {key: [next(fresh) if copy else key for copy in range(len(new))] for key, new in names.items()}
    images = [
        image | {"id": key, "file_name": name}
        for image in content["images"]
        for key, name in zip(copies[image["id"]], names[image["id"]], strict=True)
    ]
    annotations = [
        annotation | ({"id": next(fresh), "image_id": key} if copy else {})
        for annotation in content["annotations"]
        for copy, key in enumerate(copies[annotation["image_id"]])
    ]
    return content | {"images": images, "annotations": annotations}
