"""MNIST-M: a folder of images for each split, beside a list file named after it."""

from dataclasses import replace

from gen_da.data.folders import images_in
from gen_da.data.layouts.table import listed
from gen_da.data.listing import Listing, Request

_PREFIX = "mnist_m_"


def read(request: Request) -> Listing | None:
    folders = {request.path.name.lower(): request.path} if request.path.is_dir() else {}
    splits = {
        split: folder
        for split in ("train", "test")
        if (folder := request.folder(_PREFIX + split) or folders.get(_PREFIX + split))
    }
    if not splits:
        return None
    folder = request.choose(splits)
    labels = folder.with_name(f"{folder.name}_labels.txt")
    if not request.labelled or not labels.is_file():
        return Listing.of("MNIST-M", images_in(folder))
    return replace(listed(request, labels, folder), layout="MNIST-M")
