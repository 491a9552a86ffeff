"""Label tables and list files, as spreadsheets and Windows save them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gen_da.data.folders import SUFFIXES, is_image
from gen_da.data.limits import read_text
from gen_da.errors import InputError
from gen_da.files import atomic

FILE_COLUMNS = ("file", "filename", "file_name", "path", "filepath", "image", "img", "image_id", "name", "id")
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_LINE = re.compile(rf"\"?(.+?(?:{'|'.join(map(re.escape, SUFFIXES))}))\"?(?:[\s,;]+(.*))?", re.IGNORECASE)


@dataclass
class Table:
    path: Path
    header: list[str]
    rows: dict[int, list[str]]  # by line number; no row is shorter than the header
    file: int  # the column that names the images
    delimiter: str  # a space for a list file, which has no header of its own

    @property
    def keys(self) -> list[str]:
        return [_key(name) for name in self.header]

    def number(self, line: int, column: int) -> float:
        cell = self.rows[line][column]
        value = to_number(cell)
        if value is None:
            raise InputError(f"{self.path}, line {line}: {self.header[column]} is '{cell}', which is not a number.")
        grouped = _GROUPED.fullmatch(cell)
        if grouped and grouped[1] != self._decimal_mark:
            raise InputError(
                f"{self.path}, line {line}: '{cell}' may be a fraction or thousands. "
                "Write numbers with a decimal point and no thousands separator."
            )
        return value

    @cached_property
    def _decimal_mark(self) -> str:
        """The mark in the first fraction that cannot be thousands, or else the one that the delimiter suggests."""
        cells = (cell for row in self.rows.values() for cell in row if _NUMBER.fullmatch(cell))
        sure = (mark for cell in cells if not _GROUPED.fullmatch(cell) for mark in ".," if mark in cell)
        return next(sure, "," if self.delimiter == ";" else ".")

    def save(self, path: Path, rows: Iterable[Sequence[str]]) -> None:
        """Write other rows in this table's form."""
        if self.delimiter != " ":
            return write_table(path, self.header, rows, self.delimiter)
        write_lines(path, (" ".join(row).rstrip() for row in rows))


def to_number(cell: str) -> float | None:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    value = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.inf
    return value if abs(value) < 1e38 else None


def read_table(path: Path) -> Table:
    """A CSV file with any usual delimiter, below any title rows."""
    text = read_text(path)
    tables = (_parse(path, text, delimiter) for delimiter in ",;\t|")
    if table := max(filter(None, tables), key=lambda table: len(table.header), default=None):
        return table
    raise InputError(f"{path} names no image files. It needs a header such as 'file,label' and a row for each image.")


def read_list(path: Path) -> Table:
    """Lines of an image's path, alone or followed by its class, its numbers or its mask's path."""
    rows: dict[int, list[str]] = {}
    for line, text in enumerate(map(str.strip, re.split(r"\r\n|\r|\n", read_text(path))), 1):
        if match := None if text.startswith("# ") else _LINE.fullmatch(text):
            rows[line] = [match[1], (match[2] or "").strip('"')]
        elif rows and text and not text.startswith("#"):
            rows[line] = [text, ""]
    if not rows:
        raise InputError(f"{path} names no image files. Each line needs an image's path, then its label if it has one.")
    rests = [rest for _, rest in rows.values()]
    header = ["file", "mask" if any(map(is_image, rests)) else "label" if any(rests) else ""]
    values = rests[0].split()
    if len(values) > 1 and all(to_number(value) is not None for value in values):
        header = ["file", *(f"value{index}" for index in range(1, len(values) + 1))]
        rows = {line: _padded([file, *rest.split()], header) for line, (file, rest) in rows.items()}
    return Table(path, header, rows, 0, " ")


def read_classes(path: Path) -> list[str]:
    """One name a line, in the order of the ids, with or without those ids in front."""
    names = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    numbered = [re.fullmatch(rf"{index}[\s,;:=]+(.+)", name) for index, name in enumerate(names)]
    return [match[1] for match in numbered if match] if all(numbered) else names


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with atomic(path) as temporary:
        temporary.write_text("".join(f"{line}\n" for line in lines), "utf-8", "surrogateescape")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float]], delimiter: str = ",") -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` takes off."""
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        writer.writerow(map(_guarded, header))
        writer.writerows(map(_guarded, row) for row in rows)


def _guarded(cell: str | float) -> str:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else str(cell)


def _unguarded(cell: str) -> str:
    return (cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell).strip()


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def _padded(row: list[str], header: list[str]) -> list[str]:
    return row + [""] * (len(header) - len(row))


def _parse(path: Path, text: str, delimiter: str) -> Table | None:
    """The table as this delimiter splits it, if that yields a column of image files."""
    if delimiter not in text[:100_000] and delimiter != ",":
        return None
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, cells) for row in reader if any(cells := [_unguarded(cell) for cell in row])]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Is a quotation mark left open?") from error
    top = rows[:50]
    first = next((index for index, (_, row) in enumerate(top) if any(map(is_image, row))), len(top))
    named = [(line, row) for line, row in top[:first] if any(_key(cell) in FILE_COLUMNS for cell in row)]
    if named:
        start, header = max(reversed(named), key=lambda pair: sum(map(bool, pair[1])))
    elif first == len(top):
        return None
    elif first and sum(map(bool, top[first - 1][1])) > 1:
        start, header = top[first - 1]
    else:
        start, header = top[first][0] - 1, [""] * len(top[first][1])
    keys = [_key(name) for name in header]
    columns = [index for index, cell in enumerate(top[first][1]) if is_image(cell)] if first < len(top) else []
    by_name = [keys.index(name) for name in FILE_COLUMNS if name in keys]
    file = next(iter([index for index in by_name if index in columns] + columns + by_name))
    if file >= len(header):
        return None
    if not any(header):
        if len(header) > 2:
            raise InputError(f"{path} has no header. Add a first row such as 'file,label' or 'file,pitch,yaw'.")
        header = ["file" if index == file else "label" for index in range(len(header))]
    body = {line: _padded(row, header) for line, row in rows if line > start and row != header}
    return Table(path, header, body, file, delimiter) if body else None
