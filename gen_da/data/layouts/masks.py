"""The plain segmentation layout: `images/` beside `labels/`, under these or the other usual names."""

import re
from pathlib import Path

from gen_da.data.folders import images_in, is_image, stem
from gen_da.data.listing import SPLITS, Listing, Request
from gen_da.data.pairing import attach_masks
from gen_da.errors import InputError

IMAGE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages")
MASK_FOLDERS = (
    *("labels", "label", "annotations", "gt", "ground_truth", "groundtruth", "1st_manual", "segmentationclass"),
    *("masks", "mask"),
)


def read(request: Request) -> Listing | None:
    images = image_folder(request)
    if not images:
        return _side_by_side(request)
    labels = mask_folder(request)
    splits = request.at(images).folders
    if splits and splits.keys() <= set(SPLITS):  # images/train beside labels/train
        labelled = request.at(labels).folders if labels else {}
        both = {name: folder for name, folder in splits.items() if name in labelled}
        images = request.choose(both if both and request.labelled and not request.told.split else splits)
        labels = labelled.get(images.name.lower(), labels)
    listing = Listing.of("images and masks" if labels else "images", images_in(images), request.path)
    if labels and request.labelled:
        attach_masks(listing, labels)
    elif others := [folder.name for folder in request.folders.values() if not images.is_relative_to(folder)]:
        listing.notes.append(f"Only {images} is read. If {others[0]} holds masks, name it as 'labels' in a YAML file.")
    return listing


def image_folder(request: Request) -> Path | None:
    return _named(request, "images") or request.folder(*IMAGE_FOLDERS)


def mask_folder(request: Request) -> Path | None:
    """The folder of segmentation labels in the requested one."""
    if not request.labelled:
        return request.folder(*MASK_FOLDERS)
    folders = (request.folders[name] for name in MASK_FOLDERS if name in request.folders)
    return _named(request, "labels") or next(filter(images_in, folders), None)


def _named(request: Request, key: str) -> Path | None:
    """The folder that the description names, which may lie inside each split."""
    name = getattr(request.told, key)
    if name is None or (folder := request.path / name).is_dir():
        return name and folder
    if not request.path.is_dir() or request.folders.keys() & set(SPLITS):
        return None
    raise InputError(f"'{key}' in the description leads to {folder}, which is not a folder.")


def _side_by_side(request: Request) -> Listing | None:
    """Loose images beside a folder of masks, or `a.png` beside `a_mask.png`."""
    if not request.path.is_dir() or not any(map(is_image, request.files)):
        return None
    files = images_in(request.path)
    if folders := [request.folders[name].name for name in MASK_FOLDERS if name in request.folders]:
        images = {name: file for name, file in files.items() if name.partition("/")[0] not in folders}
        folder = request.path / folders[0]
        masks = images_in(folder)
    else:
        stems, folder = set(map(stem, files)), request.path
        masks = {name: file for name, file in files.items() if re.search(r"[-_]mask$", stem(name), re.IGNORECASE)}
        images = {name: file for name, file in files.items() if name not in masks}
        if not any(stem(name)[:-5] in stems for name in masks):
            return None
    listing = Listing.of("images and masks", images, request.path)
    if request.labelled and masks:
        attach_masks(listing, folder, masks=masks)
    return listing
