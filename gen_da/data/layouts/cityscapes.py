"""Cityscapes and Foggy Cityscapes: `leftImg8bit/<split>/<city>/` beside `gtFine/<split>/<city>/`."""

from pathlib import Path

from gen_da.data.description import Description
from gen_da.data.folders import images_in, relative, walk
from gen_da.data.listing import Listing, Request
from gen_da.data.schemes import STREET

_IMAGES = ("leftimg8bit", "leftimg8bit_foggy")


def read(request: Request) -> Listing | None:
    path = request.path
    above = (folder for folder in (path, *path.parents[:2]) if folder.name.lower() in _IMAGES)
    top = request.folder(*_IMAGES) or (next(above, None) if path.is_dir() else None)
    if not top:
        return None
    folder = path if top in path.parents else top
    if folder == top and (splits := request.at(top).folders):
        # The test split's labels are withheld, so val is the held-out one.
        shipped = {name: split for name, split in splits.items() if name != "test" or request.told.split}
        folder = request.choose(shipped or splits)
    listing = Listing.of("Cityscapes", images_in(folder))
    fine = request.at(top.parent).folder("gtfine")
    if not request.labelled or not fine or not (labels := fine / relative(folder, top)).is_dir():
        return listing
    frames: dict[str, dict[str, Path]] = {}
    for name, file in walk(labels):
        frame, _, kind = name.rpartition("_gtFine_")
        frames.setdefault(frame, {})[kind] = file
    # Converters add labelTrainIds, whose ids are mapped already.
    converted = not any("labelIds.png" in files for files in frames.values())
    kind = "labelTrainIds.png" if converted else "labelIds.png"
    listing.task = "segmentation"
    listing.implied = Description(classes=list(STREET)) if converted else Description(label_map="cityscapes")
    for item in listing.items:
        files = frames.get(item.name.rpartition("_leftImg8bit")[0], {})
        item.mask, item.sidecars = files.get(kind), tuple(files.values())
        if item.mask is None:
            listing.problems.append((item.name, f"{item.image} has no _gtFine_{kind} in {labels}."))
    return listing
