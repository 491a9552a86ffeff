"""Images in one folder for each class, or nested at will without labels."""

from itertools import islice
from pathlib import Path

from gen_da.data.folders import images_in, is_image, walk
from gen_da.data.listing import Listing, Request
from gen_da.data.pixels import not_read
from gen_da.errors import InputError


def read(request: Request) -> Listing:
    path = request.path
    images = images_in(path) if path.is_dir() else {path.name: path} if is_image(path.name) else {}
    if not images:
        raise _nothing(path)
    tops = {name.partition("/")[0] for name in images if "/" in name}
    # masks/ holds foreground masks if it repeats the class folders, and is otherwise a class itself.
    if (masks := request.folder("masks")) and tops & {folder.name for folder in request.at(masks).folders.values()}:
        images = {name: file for name, file in images.items() if not name.startswith(f"{masks.name}/")}
    listing = Listing.of("images", images)
    if request.labelled:
        _add_classes(listing, request)
    return listing


def _add_classes(listing: Listing, request: Request) -> None:
    parts = [item.name.split("/") for item in listing.items]
    depth = 0  # a lone folder round the class folders, as archives unpack, is not a class
    while len({p[depth] for p in parts}) == 1 and min(map(len, parts)) > depth + 2:
        if parts[0][depth] in (request.told.classes or ()):
            break
        depth += 1
    outside = [item for item, p in zip(listing.items, parts, strict=True) if len(p) <= depth + 1]
    if outside and len(outside) < len(parts):
        listing.notes.append(f"Its folders are not taken for classes, because {outside[0].image} lies outside them.")
    if outside or (len({p[depth] for p in parts}) == 1 and request.task != "classification"):
        return
    listing.layout, listing.task, listing.home = "class folders", "classification", request.path
    for item, p in zip(listing.items, parts, strict=True):
        item.label = p[depth]


def _nothing(path: Path) -> InputError:
    files = [file for _, file in islice(walk(path), 20)] if path.is_dir() else [path]
    for file in filter(Path.is_file, files):
        with file.open("rb") as content:
            if content.read(132)[128:] == b"DICM":
                return InputError(f"{file} cannot be read: {not_read('DICOM')}.")
        if file.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar")):
            return InputError(f"{path} holds no images. Unpack {file.name} first.")
        if file.suffix.lower() in (".xlsx", ".xls", ".ods") and file == path:
            return InputError(f"{path} is a spreadsheet. Save it as 'CSV UTF-8'.")
    return InputError(f"{path} holds no images" + ("." if path.is_dir() else ", and is in no known layout."))
