"""Images named in a label table or a list file."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gen_da.data.folders import Finder, common_folder, images_in, is_absolute, is_image, relative
from gen_da.data.layouts.columns import Columns
from gen_da.data.layouts.masks import MASK_FOLDERS, image_folder, mask_folder
from gen_da.data.listing import SPLITS, Index, Item, Listing, Renamed, Request
from gen_da.data.pairing import attach_masks
from gen_da.data.tables import Table, read_list, read_table
from gen_da.errors import InputError

_TABLES, _LISTS = (".csv", ".tsv"), (".txt", ".lst", ".list")
_OF_SPLIT = re.compile(rf"(?:labels?_)?({'|'.join(SPLITS)})(?:_labels?|_list)?\.(?:csv|tsv|txt|lst)")

Named = dict[int, dict[int, Path]]  # the files that a table names, by line and column


def read(request: Request) -> Listing | None:
    path = request.path
    if not path.is_dir():
        return listed(request, path) if path.suffix.lower() in _TABLES + _LISTS else None
    if (
        request.task == "segmentation"
        and image_folder(request)
        and "masks" in request.folders
        and "labels.csv" in request.files
    ):
        return None  # masks/ is then the labels, and not the foreground
    for name in ("labels.csv", "labels.tsv", "labels.txt"):
        if (file := request.files.get(name)) and _names_images(file):
            return listed(request, file, image_folder(request) or path)
    files = {m[1]: file for name, file in request.files.items() if (m := _OF_SPLIT.fullmatch(name))}
    if not (files := {split: file for split, file in files.items() if _names_images(file)}):
        return None
    folders = {name: folder for name, folder in request.folders.items() if name in SPLITS}
    chosen = request.choose(folders | files)
    whole = folders.get(request.chosen[-1])
    if chosen.is_dir() or (whole and image_folder(request.at(whole))):
        return None  # the split's folder is a set of its own
    return listed(request, chosen, whole)


def listed(request: Request, file: Path, whole: Path | None = None) -> Listing:
    """The images that a file lists. If it is meant to cover the folder `whole`, that folder says which there are."""
    layout = "label table" if file.suffix.lower() in _TABLES else "list file"
    if whole and not request.labelled:
        with suppress(InputError):
            if "split" in _load(file).keys:
                return listed(request, file)
        return Listing.of(layout, covered(whole, file))
    table, finder, home = _load(file), Finder(), request.at(file.parent)
    rows = _rows_of_split(table, request)
    images = image_folder(home)
    near = [whole, file.parent, images, home.folder(re.sub("_labels?$", "", file.stem.lower())), file.parent.parent]
    base = finder.base(filter(None, near), [row[table.file] for row in rows.values()])
    listing = Listing(layout, [], home=file.parent)
    named: Named = {}
    for line, row in rows.items():
        if (image := finder.find(base, written := row[table.file])) and is_image(image.name):
            named[line] = {table.file: image}
        else:
            cause = f"there is no image '{written}' in {base}" if written else "no image is named"
            listing.problems.append((written.replace("\\", "/"), f"{file}, line {line}: {cause}."))
    found = [files[table.file] for files in named.values()]
    folder = naming_folder(found, [whole, images, base])
    listing.items = [Item(relative(image, folder), image) for image in dict.fromkeys(found)]
    if request.labelled:
        _add_labels(listing, Columns.of(table, request, "classes.txt" in home.files), named, finder, base)
        if not listing.task and (labels := mask_folder(home)):
            attach_masks(listing, labels)
        if whole and len(rows) == len(table.rows):
            add_unlisted(listing, whole, file)
    listing.indexes.append(_index(table, named, base))
    return listing


def covered(folder: Path, file: Path) -> dict[str, Path]:
    """The images in a folder that a label file is meant for. Masks may lie beside the file."""
    masks = MASK_FOLDERS if folder == file.parent else ()
    return {name: image for name, image in images_in(folder).items() if name.partition("/")[0].lower() not in masks}


def add_unlisted(listing: Listing, folder: Path, file: Path) -> None:
    """Make a problem of each image in the folder that the label file leaves out."""
    known = {path for item in listing.items for path in item.files}
    for name, image in covered(folder, file).items():
        if image not in known:
            listing.items.append(Item(name, image))
            listing.problems.append((name, f"{image} has no label in {file}."))


def naming_folder(images: list[Path], candidates: list[Path | None]) -> Path:
    """The folder that names are relative to: the first candidate that holds all the images."""
    shared = common_folder(image.parent for image in images) if images else Path(os.sep)
    return next((folder for folder in candidates if folder and shared.is_relative_to(folder)), shared)


def _add_labels(listing: Listing, columns: Columns, named: Named, finder: Finder, base: Path) -> None:
    table, items = columns.table, {item.files[0]: item for item in listing.items}
    listing.task, listing.columns = columns.task, columns.names
    listing.notes += columns.notes
    firsts: dict[Path, int] = {}
    for line, files in list(named.items()):
        row, item, first = table.rows[line], items[files[table.file]], firsts.setdefault(files[table.file], line)
        try:
            if first != line:
                del named[line]
                if any(row[column] != table.rows[first][column] for column in columns.used):
                    raise InputError(f"{table.path}, lines {first} and {line}: {item.name} has two different labels.")
                continue
            columns.fill(item, line)
            if columns.mask is not None:
                cell = row[columns.mask]
                if not (mask := finder.find(base, cell) or finder.find(table.path.parent, cell)):
                    raise InputError(f"{table.path}, line {line}: there is no mask '{cell}' in {base}.")
                item.mask = files[columns.mask] = mask
        except InputError as error:
            listing.problems.append((item.name, str(error)))


def _index(table: Table, named: Named, base: Path) -> Index:
    def rewrite(path: Path, renamed: Renamed) -> None:
        rows = (
            [relative(renamed(files[c])[copy], base) if c in files else cell for c, cell in enumerate(table.rows[line])]
            for line, files in named.items()
            for copy in range(len(renamed(files[table.file])))
        )
        table.save(path, rows)

    absolute = any(is_absolute(table.rows[line][column]) for line, files in named.items() for column in files)
    return Index(table.path, rewrite, len(named) == len(table.rows) and not absolute, base)


def _load(file: Path) -> Table:
    return read_table(file) if file.suffix.lower() in _TABLES else read_list(file)


def _names_images(file: Path) -> bool:
    """Whether a file lists images. A text file of such a name may hold class names or bare ids."""
    if file.suffix.lower() in _TABLES:
        return True
    with file.open("rb") as content:
        words = content.read(20_000).replace(b"\0", b"").decode("ascii", "ignore")
    return any(map(is_image, re.split(r'[\s,;"]+', words)))


def _rows_of_split(table: Table, request: Request) -> dict[int, list[str]]:
    if "split" not in table.keys:
        return table.rows
    column = table.keys.index("split")
    splits: dict[str, dict[int, list[str]]] = {}
    for line, row in table.rows.items():
        splits.setdefault(row[column].lower(), {})[line] = row
    return replace(request, path=table.path).choose(splits)
