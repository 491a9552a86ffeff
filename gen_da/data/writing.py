"""Writing images, masks and whole sets in the plain layout."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from gen_da.boxes import vague
from gen_da.data.folders import stem
from gen_da.data.intensity import EIGHT_BIT
from gen_da.data.pixels import encode
from gen_da.data.sets import ImageSet
from gen_da.data.tables import write_lines, write_table
from gen_da.files import PARTIAL


def write_bytes(path: Path, content: bytes) -> None:
    """Write whole or not at all, without waiting for the disk. The temporary name is short, as `path`'s may not be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}{PARTIAL}")
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def write_image(path: Path, image: Tensor | np.ndarray) -> None:
    """Write a C x H x W tensor in [0, 1] with 8 bits, or an H x W (x C) array as it is. The suffix sets the format."""
    if isinstance(image, Tensor):
        image = EIGHT_BIT.to_raw(image.float().numpy(force=True), np.dtype(np.uint8))
    write_bytes(path, encode(image, path.suffix))


def write_mask(path: Path, mask: Tensor) -> None:
    write_bytes(path, encode(mask.numpy(force=True).astype(np.uint8), ".png"))


def write_plain(images: ImageSet, out: Path) -> None:
    """Write a set in the plain layout, with its pixels unchanged."""
    for entry in images.entries:
        path = out / plain_folder(images) / entry.item.name
        if isinstance(entry.item.image, Path):
            write_bytes(path, entry.item.image.read_bytes())
        else:
            write_image(path, entry.picture.pixels())
    write_plain_labels(images, out, list(enumerate(images.names)))


def plain_folder(images: ImageSet) -> str:
    return "images/" if images.labels.task else ""


def write_plain_labels(images: ImageSet, out: Path, named: Sequence[tuple[int, str]]) -> None:
    """Write the label files for images, given as their index in the set and their name below `images/`."""
    space = images.labels
    if not space.task:
        return
    rows: list[list[Any]] = []
    keypoints, boxes = {}, []
    for number, (index, name) in enumerate(named, 1):
        labels = images.annotation(index)
        if "label" in labels:
            rows.append([name, space.classes[labels["label"]]])
        if "vector" in labels:
            rows.append([name, *labels["vector"], *labels.get("pose", ())])
        if "mask" in labels:
            write_image(out / "labels" / f"{stem(name)}.png", labels["mask"])
        if "foreground" in labels:
            write_image(out / "masks" / f"{stem(name)}.png", labels["foreground"].astype(np.uint8) * 255)
        if "keypoints" in labels:
            keypoints[name] = labels["keypoints"].tolist()
        boxes += [(number, *box) for box in labels["boxes"].tolist()] if "boxes" in labels else []
    if rows:
        pose = ("head_pitch", "head_yaw") if space.pose else ()
        write_table(out / "labels.csv", ["file", *(space.columns or ["label"]), *pose], rows)
    if keypoints:
        write_bytes(out / "keypoints.json", json.dumps(keypoints).encode())
    if space.task == "detection":
        write_bytes(out / "annotations.json", json.dumps(_coco(images, named, boxes)).encode())
    elif space.classes:
        write_lines(out / "classes.txt", space.classes)


def _coco(images: ImageSet, named: Sequence[tuple[int, str]], boxes: list[Any]) -> dict[str, Any]:
    sizes, ids = images.sizes.tolist(), images.labels.ids or range(1, len(images.labels.classes) + 1)
    return {
        "images": [
            {"id": number, "file_name": name, "height": sizes[index][0], "width": sizes[index][1]}
            for number, (index, name) in enumerate(named, 1)
        ],
        "annotations": [coco_annotation(number, image, box, ids) for number, (image, *box) in enumerate(boxes, 1)],
        "categories": [{"id": number, "name": name} for number, name in zip(ids, images.labels.classes, strict=True)],
    }


def coco_annotation(number: int, image: int, box: Sequence[float], ids: Sequence[int | str]) -> dict[str, Any]:
    left, top, right, bottom, kind = box
    return {
        "id": number,
        "image_id": image,
        "category_id": ids[int(kind if kind >= 0 else vague(kind))],
        "iscrowd": int(kind < 0),
        "bbox": [left, top, right - left, bottom - top],
        "area": (right - left) * (bottom - top),
    }
