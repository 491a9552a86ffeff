"""Which columns of a table are the labels, and of which task."""

import math
import re
from dataclasses import dataclass, field

import numpy as np

from gen_da.data.folders import is_image
from gen_da.data.listing import Item, Request
from gen_da.data.tables import FILE_COLUMNS, Table, to_number
from gen_da.errors import InputError

_CLASS = ("label", "class", "class_name", "category", "labels", "class_id", "label_id", "target")
_NEVER = (*FILE_COLUMNS, "", "split", "index", "unnamed_0")
_ANGLE = re.compile(r"(?:gaze_)?((?:head_)?(?:pitch|yaw))(?:_(rad|deg)[a-z]*)?")
_BOX = ({"xmin", "ymin", "xmax", "ymax"}, {"x1", "y1", "x2", "y2"}, {"bbox"})


@dataclass
class Columns:
    table: Table
    task: str | None = None
    label: int | None = None
    mask: int | None = None
    vector: list[int] = field(default_factory=list)
    pose: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, table: Table, request: Request, has_classes: bool) -> "Columns":
        keys, task = table.keys, request.task
        cells = {c: [row[c] for row in table.rows.values() if row[c]] for c in range(len(keys)) if c != table.file}
        free = [c for c in cells if keys[c] not in _NEVER or (keys[c] and len(keys) == 2 and keys[c] != "split")]
        if twice := [table.header[c] for c in free if keys.count(keys[c]) > 1]:
            raise InputError(f"{table.path} has two columns called '{twice[0]}'.")
        if any(box <= set(keys) for box in _BOX):
            raise InputError(f"{table.path} holds boxes, which are read from COCO or YOLO files only.")
        numeric = [c for c in free if 2 * sum(map(_numberlike, cells[c])) >= len(cells[c]) > 0]
        masks = [c for c in free if cells[c] and is_image(cells[c][0])]
        angles = {match[1]: c for c in free if (match := _ANGLE.fullmatch(keys[c]))}
        named = [keys.index(name) for name in _CLASS if name in keys and keys.index(name) in set(free) - set(masks)]
        label = named[0] if named else free[0] if len(free) == 1 and not masks else None
        fractions = label is not None and any((to_number(cell) or 0) % 1 for cell in cells[label])
        classes = request.told.classes or has_classes or label not in numeric or (named and not fractions)
        gaze = {"pitch", "yaw"} <= angles.keys()
        options = {  # in the order of preference, where no task is asked for
            "gaze": gaze and cls(table, vector=[angles["pitch"], angles["yaw"]]),
            "segmentation": masks and cls(table, mask=masks[0]),
            "classification": label is not None and (classes or task) and cls(table, label=label),
            "regression": numeric and cls(table, vector=[c for c in numeric if c in named] or numeric),
        }
        possible = {name: option for name, option in options.items() if isinstance(option, cls)}
        if not possible:
            if any(cells[c] for c in free):
                raise InputError(f"{table.path}: call the column of classes 'label'. It has {', '.join(table.header)}.")
            return cls(table)
        name = task if task and task in possible else next(iter(possible))
        columns = possible[name]
        columns.task = name
        if name == "gaze" and {"head_pitch", "head_yaw"} <= angles.keys():
            columns.pose = [angles["head_pitch"], angles["head_yaw"]]
        if unused := [table.header[c] for c in free if c not in columns.used]:
            columns.notes.append(f"{table.path} gives {name} labels; its columns {', '.join(unused)} are not used.")
        return columns

    @property
    def used(self) -> list[int]:
        return [column for column in (self.label, self.mask, *self.vector, *self.pose) if column is not None]

    @property
    def names(self) -> tuple[str, ...]:
        return ("pitch", "yaw") if self.task == "gaze" else tuple(self.table.header[c] for c in self.vector)

    def fill(self, item: Item, line: int) -> None:
        """Give an item the labels of its row, other than a mask."""
        table, row = self.table, self.table.rows[line]
        width = max(column for column, name in enumerate(table.header) if name or column == table.file) + 1
        if any(row[width:]):
            raise InputError(
                f"{table.path}, line {line} has more cells than the header, from '{next(filter(None, row[width:]))}'. "
                "Quote cells that hold the separator, or write numbers with a decimal point."
            )
        if empty := [table.header[column] for column in self.used if not row[column]]:
            raise InputError(f"{table.path}, line {line}: '{row[table.file]}' has no {empty[0]}.")
        if self.label is not None:
            item.label = re.sub(r"^(-?[0-9]+)[.,]0{1,2}$", r"\1", row[self.label])  # whole numbers saved as floats
        if self.vector:
            read = self._angle if self.task == "gaze" else table.number
            item.vector = np.array([read(line, column) for column in self.vector])
        if self.pose:
            item.pose = np.array([self._angle(line, column) for column in self.pose])

    def _angle(self, line: int, column: int) -> float:
        table, name = self.table, self.table.header[column]
        value = table.number(line, column)
        radians = math.radians(value) if "_deg" in table.keys[column] else value
        if abs(radians) > (math.pi / 2 if "pitch" in name.lower() else math.pi) + 0.001:
            raise InputError(
                f"{table.path}, line {line}: {name} is {value:g}, too large for an angle in radians. "
                "If these are degrees, convert them, or call the columns pitch_deg and yaw_deg."
            )
        return radians


def _numberlike(cell: str) -> bool:
    """Whether a cell is meant as a number, even if one with grouped digits or a unit sign that will be refused."""
    return bool(re.fullmatch(r"[-+\N{MINUS SIGN}($€£]*[0-9.,'\s]+([eE][-+]?[0-9]+)?[\s%°)€-]*", cell))
