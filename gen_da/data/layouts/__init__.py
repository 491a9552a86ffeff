"""One reader per layout. Each looks at a folder or file, and returns its listing or None if it is not that layout."""

from pathlib import Path

from gen_da.data.folders import is_image
from gen_da.data.layouts import (
    camvid,
    cityscapes,
    class_folders,
    coco,
    gta5,
    masks,
    mnist,
    mnist_m,
    mpiigaze,
    svhn,
    synthia,
    table,
    unityeyes,
    usps,
    yolo,
)
from gen_da.data.layouts.companions import add_companions
from gen_da.data.listing import HELD_OUT, SPLITS, Listing, Request
from gen_da.errors import InputError

# From the most particular to the most general. Class folders take whatever is left.
_READERS = (
    mnist,
    usps,
    mpiigaze,
    svhn,
    mnist_m,
    cityscapes,
    synthia,
    camvid,
    unityeyes,
    yolo,
    coco,
    table,
    gta5,
    masks,
)


def read(request: Request) -> Listing:
    listing = _recognise(request) or class_folders.read(request)
    if request.labelled:
        add_companions(listing, request)
    return listing


def _recognise(request: Request) -> Listing | None:
    for reader in _READERS:
        if listing := reader.read(request):
            return listing
    if {"traina", "trainb"} <= request.folders.keys():
        raise InputError(f"{request.path} holds two domains. Name one of them, such as {request.folders['traina']}.")
    splits = {name: folder for name, folder in request.folders.items() if name in SPLITS}
    # Among other folders, a lone one called train is a class.
    if len(splits) > 1 or (splits and len(request.folders) == 1 and not any(map(is_image, request.files))):
        return _split(request, splits)
    if len(request.folders) == 1 and not any(map(is_image, request.files)):  # as archives unpack
        (inner,) = request.folders.values()
        return None if request.path.resolve().is_relative_to(inner.resolve()) else _recognise(request.at(inner))
    return None


def _split(request: Request, splits: dict[str, Path]) -> Listing:
    inner = request.at(request.choose(splits))
    listing = _recognise(inner) or class_folders.read(inner)
    others = {name: folder for name, folder in splits.items() if name in HELD_OUT and folder != inner.path}
    if request.labelled and not listing.task and request.split == "test" and not request.told.split and others:
        chosen = request.chosen.copy()
        if (fallback := _split(request, others)).task:
            fallback.notes.append(f"{inner.path} has no labels, so the other held-out split is used.")
            return fallback
        request.chosen[:] = chosen
    return listing
