"""GTA5: the plain layout, with numbered files and palette labels whose indices are Cityscapes' ids."""

import re
from itertools import islice
from pathlib import Path

from PIL import Image

from gen_da.data.description import Description
from gen_da.data.folders import walk
from gen_da.data.layouts import masks
from gen_da.data.listing import Listing, Request
from gen_da.data.schemes import STREET


def read(request: Request) -> Listing | None:
    labels = request.folder("labels")
    if not request.labelled or not labels or not request.folder("images") or "classes.txt" in request.files:
        return None
    numbered = [file for _, file in islice(walk(labels), 5) if re.fullmatch(r"[0-9]{5}\.png", file.name)]
    palettes = [palette for file in numbered if (palette := _palette(file))]
    named = "split.mat" in request.files or "gta" in request.path.name.lower()
    road, _, colour = STREET["road"]
    if not any(named or tuple(palette[3 * road : 3 * road + 3]) == colour for palette in palettes):
        return None
    if listing := masks.read(request):
        listing.layout, listing.implied = "GTA5", Description(label_map="gta5", resize_labels=True)
    return listing


def _palette(file: Path) -> list[int] | None:
    try:
        with Image.open(file, formats=["PNG"]) as image:
            return image.getpalette() if image.mode == "P" else None
    except Exception:  # the check of every file names it
        return None
