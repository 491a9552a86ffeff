"""MNIST and its kin: idx files, gzipped or not."""

import math
import re
from pathlib import Path

import numpy as np

from gen_da.data.limits import MAX_PACKED_BYTES, read_bytes
from gen_da.data.listing import Listing, Request
from gen_da.errors import InputError

_IMAGES = re.compile(r"(.*?)[-_]?images[-.]idx3-ubyte(\.gz)?")


def read(request: Request) -> Listing | None:
    prefixes = {match[1]: file for name, file in request.files.items() if (match := _IMAGES.fullmatch(name))}
    if not prefixes:
        return None
    prefix = request.choose({prefix.rpartition("-")[2].replace("t10k", "test"): prefix for prefix in prefixes})
    file = prefixes[prefix]
    images = _array(file, 3)[..., None]
    pattern = re.compile(rf"{re.escape(prefix)}[-_]?labels[-.]idx1-ubyte(\.gz)?")
    labelled = [path for name, path in request.at(file.parent).files.items() if pattern.fullmatch(name)]
    if not request.labelled or not labelled:
        return Listing.packed("MNIST", images, None)
    labels = _array(labelled[0], 1)
    if len(labels) != len(images):
        raise InputError(f"{labelled[0]} has {len(labels)} labels, but {file} has {len(images)} images.")
    return Listing.packed("MNIST", images, labels.tolist())


def _array(file: Path, axes: int) -> np.ndarray:
    content, start = read_bytes(file, MAX_PACKED_BYTES), 4 + 4 * axes
    if content[:4] != bytes([0, 0, 8, axes]) or len(content) < start:
        raise InputError(f"{file} does not start as an idx file of bytes does.")
    shape = np.frombuffer(content, ">u4", axes, 4).tolist()
    if len(content) - start != math.prod(shape) or 0 in shape:
        raise InputError(
            f"{file} is damaged: its header gives the shape {shape}, but {len(content) - start} bytes follow."
        )
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
