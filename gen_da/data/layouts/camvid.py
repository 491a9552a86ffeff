"""CamVid: the original, with colour labels called `<frame>_L.png`, and the SegNet copy, with `trainannot/`."""

from pathlib import Path

from gen_da.data.description import Description
from gen_da.data.folders import images_in
from gen_da.data.listing import SPLITS, Listing, Request
from gen_da.data.pairing import attach_masks

_LABELS = ("annot", "_labels")  # what a split's label folder adds to its name


def read(request: Request) -> Listing | None:
    images, labels = _folders(request)
    masks = images_in(labels) if labels else {}
    if not images or (labels and not masks):
        return None
    in_colour = any(name.endswith("_L.png") for name in masks)
    known = in_colour or (labels is not None and labels.name.lower().endswith("annot"))
    listing = Listing.of("CamVid" if known else "images and masks", images_in(images), images.parent)
    if request.labelled and labels:
        attach_masks(listing, labels, masks=masks)
        if known and "classes.txt" not in request.at(images.parent).files:
            listing.implied = Description(colours="camvid") if in_colour else Description(label_map="camvid")
    return listing


def _folders(request: Request) -> tuple[Path | None, Path | None]:
    if images := request.folder("701_stillsraw_full"):
        return images, request.folder("labeledapproved_full")
    one = request.path.name.lower() in SPLITS and request.path.is_dir()
    home = request.at(request.path.parent) if one else request
    splits = {
        name: folder for name, folder in home.folders.items() if name in SPLITS and (folder == request.path or not one)
    }
    labels = {name: home.folder(*(name + ending for ending in _LABELS)) for name in splits}
    if not any(labels.values()):
        return None, None
    return request.choose({name: (folder, labels[name]) for name, folder in splits.items()})
