"""Images named in a label table or a list file."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gen_da.data.folders import Finder, common_folder, images_in, is_absolute, is_image, relative
from gen_da.data.layouts.columns import Columns
from gen_da.data.layouts.masks import IMAGE_FOLDERS, MASK_FOLDERS, mask_folder
from gen_da.data.listing import SPLITS, Index, Item, Listing, Renamed, Request
from gen_da.data.pairing import attach_masks
from gen_da.data.tables import Table, read_list, read_table
from gen_da.errors import InputError

_TABLES, _LISTS = (".csv", ".tsv"), (".txt", ".lst", ".list")
_OF_SPLIT = re.compile(rf"(?:labels?_)?({'|'.join(SPLITS)})(?:_labels?|_list)?\.(?:csv|tsv|txt|lst)")


def read(request: Request) -> Listing | None:
    path = request.path
    if not path.is_dir():
        return listed(request, path) if path.suffix.lower() in _TABLES + _LISTS else None
    for name in ("labels.csv", "labels.tsv", "labels.txt"):
        if (file := request.files.get(name)) and (name != "labels.txt" or _names_images(file)):
            return listed(request, file, request.folder(*IMAGE_FOLDERS) or path)
    files = {m[1]: file for name, file in request.files.items() if (m := _OF_SPLIT.fullmatch(name))}
    if files := {split: file for split, file in files.items() if _names_images(file)}:
        # A split with a folder and no table, as competitions ship their test images, is still that split.
        folders = {name: request.folders[name] for name in SPLITS if name in request.folders and len(files) == 1}
        chosen = request.choose(folders | files if not request.labelled or request.told.split else files)
        if chosen.is_dir():
            return Listing.of("images", images_in(chosen))
        whole = request.folder(request.chosen[-1])
        if whole and request.at(whole).folders:  # a set in its own right, whose folders say more than the list
            return None
        return listed(request, chosen, whole)
    return None


def listed(request: Request, file: Path, whole: Path | None = None) -> Listing:
    """The images that a file lists. If it is meant to cover the folder `whole`, that folder says which there are."""
    layout = "label table" if file.suffix.lower() in _TABLES else "list file"
    present = {} if whole is None else images_in(whole)
    present = {name: image for name, image in present.items() if name.partition("/")[0].lower() not in MASK_FOLDERS}
    if whole and not request.labelled:
        with suppress(InputError):
            if "split" in _load(file).keys:
                return listed(request, file)
        return Listing.of(layout, present)
    table = _load(file)
    rows = _rows_of_split(table, request)
    finder, home = Finder(), request.at(file.parent)
    near = [whole, file.parent, home.folder(*IMAGE_FOLDERS), home.folder(re.sub("_labels?$", "", file.stem.lower()))]
    base = finder.base(filter(None, [*near, file.parent.parent]), [row[table.file] for row in rows.values()])
    found = {line: finder.find(base, row[table.file]) for line, row in rows.items()}
    folder = _images_folder([image for image in found.values() if image], [whole, near[2], base])
    listing = Listing(layout, [], home=file.parent)
    columns = Columns.of(table, request.task, request.told, "classes.txt" in home.files) if request.labelled else None
    items: dict[Path, tuple[int, Item]] = {}
    paths: dict[int, dict[int, Path]] = {}  # the files that each row names, by column
    for line, image in found.items():
        written = rows[line][table.file]
        if image is None or not is_image(image.name):
            cause = f"there is no image '{written}' in {base}" if written else "no image is named"
            listing.problems.append((written.replace("\\", "/"), f"{file}, line {line}: {cause}."))
            continue
        first, item = items.setdefault(image, (line, Item(relative(image, folder), image)))
        try:
            if columns and first == line:
                paths[line] = {table.file: image}
                columns.fill(item, line)
                if columns.mask is not None:
                    cell = rows[line][columns.mask]
                    if not (mask := finder.find(base, cell) or finder.find(file.parent, cell)):
                        raise InputError(f"{file}, line {line}: there is no mask '{cell}' in {base}.")
                    item.mask = paths[line][columns.mask] = mask
            elif columns and any(rows[line][column] != rows[first][column] for column in columns.used):
                raise InputError(f"{file}, lines {first} and {line}: '{written}' has two different labels.")
        except InputError as error:
            listing.problems.append((item.name, str(error)))
    listing.items = [item for _, item in items.values()]
    if not columns:
        return listing
    listing.task, listing.columns = columns.task, columns.names
    listing.notes += columns.notes
    if not listing.task and (labels := mask_folder(home)):
        attach_masks(listing, labels)
    if len(rows) == len(table.rows):
        masks = {item.mask for item in listing.items if isinstance(item.mask, Path)}
        unlisted = {name: image for name, image in present.items() if image not in items and image not in masks}
        listing.items += [Item(name, image) for name, image in unlisted.items()]
        listing.problems += [(name, f"{image} has no label in {file}.") for name, image in unlisted.items()]

    def rewrite(path: Path, renamed: Renamed) -> None:
        table.save(
            path,
            (
                [relative(renamed(named[c])[copy], base) if c in named else cell for c, cell in enumerate(rows[line])]
                for line, named in paths.items()
                for copy in range(len(renamed(named[table.file])))
            ),
        )

    absolute = any(is_absolute(rows[line][column]) for line, named in paths.items() for column in named)
    listing.indexes.append(Index(file, rewrite, len(rows) == len(table.rows) and not absolute, base))
    return listing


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
    column, splits = table.keys.index("split"), {}  # type: ignore[var-annotated]
    for line, row in table.rows.items():
        splits.setdefault(row[column].lower(), {})[line] = row
    return replace(request, path=table.path).choose(splits)


def _images_folder(images: list[Path], candidates: list[Path | None]) -> Path:
    """The folder that names are relative to."""
    shared = common_folder(image.parent for image in images) if images else Path(os.sep)
    return next((folder for folder in candidates if folder and shared.is_relative_to(folder)), shared)
