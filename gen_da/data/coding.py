"""What the values in label files mean: the classes of a set, and which stored value is which class."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

from gen_da.data.description import Description
from gen_da.data.folders import loose, natural
from gen_da.data.limits import MAX_CLASSES, MAX_MASK_CLASSES
from gen_da.data.schemes import spelled_out
from gen_da.data.survey import COLOUR, Entry
from gen_da.errors import InputError
from gen_da.sample import IGNORE

BINARY = ("background", "object")


@dataclass
class Coding:
    classes: tuple[str, ...] = ()
    index: dict = field(default_factory=dict)  # stored value -> index into classes, or IGNORE in a mask
    problems: list[str] = field(default_factory=list)


def numbers(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def unnamed(classes: Sequence[str]) -> bool:
    return tuple(classes) in (numbers(len(classes)), BINARY)


def whole(text: str) -> int | None:
    return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else None


def same_name(name: str) -> str | int:
    """Equal for class names that differ only in letter case or leading zeros."""
    number = whole(name)
    return loose(name) if number is None else number


def code_classes(entries: Sequence[Entry], told: Description) -> Coding:
    """Labels are class names; where `classes` is declared, they may also be positions in it."""
    examples = {entry.item.label or "": entry.item for entry in reversed(entries)}
    classes = _checked(told.classes or sorted(examples, key=natural), MAX_CLASSES)
    positions: dict[str | int, int] = {same_name(name): index for index, name in enumerate(classes)}
    positions |= {name: index for index, name in enumerate(classes)}
    index = {label: positions.get(label, positions.get(same_name(label))) for label in examples}
    by_id = {label: n if (n := whole(label)) is not None and 0 <= n < len(classes) else None for label in examples}
    index = min(index, by_id, key=lambda table: list(table.values()).count(None))
    problems = [
        f"{examples[label].name} has the label '{label}', which is not among the {len(classes)} declared classes."
        for label, position in index.items()
        if position is None
    ]
    spellings: dict[str | int, str] = {}
    for name in () if told.classes else classes:  # single letters may well be told apart by their case
        if (
            len(name) > 1
            and (first := spellings.setdefault(same_name(normalize("NFKC", name).rstrip(".")), name)) != name
        ):
            problems.append(
                f"{examples[first].name} has the label '{first}' and {examples[name].name} has '{name}'. "
                "Spell them alike, or list both under 'classes' in a YAML description."
            )
    return Coding(classes, {label: position or 0 for label, position in index.items()}, problems)


def code_boxes(entries: Sequence[Entry], told: Description) -> Coding:
    ids = [(e.item, int(e.item.boxes[:, 4].max())) for e in entries if e.item.boxes is not None and len(e.item.boxes)]
    count = min(MAX_CLASSES, max((top + 1 for _, top in ids), default=0))
    classes = _checked(told.classes or numbers(count), MAX_CLASSES)
    problems = [
        f"{item.files[-1] if item.files else item.name} has a box of class {top}, beyond the {len(classes)} classes."
        for item, top in ids
        if top >= len(classes)
    ]
    return Coding(classes, {index: index for index in range(len(classes))}, problems)


def code_masks(entries: Sequence[Entry], told: Description) -> Coding:
    pixels: Counter[int] = Counter()
    for entry in entries:
        pixels.update(entry.mask.counts if entry.mask else {})
    lenient = isinstance(told.colours, str)  # the public sets hold stray colours, which count as void
    told = spelled_out(told)
    classes, ignored = tuple(told.classes or ()), {IGNORE, *(told.ignore or ())}
    ids = sorted(value for value in pixels if value < COLOUR)
    advice = "Declare it under 'classes', 'ignore' or 'label_map' in a YAML description"
    index: dict[int, int]
    if isinstance(told.colours, dict):
        classes, index = _colour_table(told.colours, classes)
        index = dict.fromkeys(pixels if lenient else (), IGNORE) | index
    elif isinstance(told.label_map, dict):
        table = {key: to for key, to in told.label_map.items() if to not in (None, IGNORE) and to is not None}
        classes = classes or numbers(min(max(table.values(), default=0), MAX_MASK_CLASSES) + 1)
        if beyond := [to for to in table.values() if to >= len(classes) and to not in ignored]:
            raise InputError(f"'label_map' leads to id {beyond[0]}, beyond the {len(classes)} classes.")
        table = {key: to for key, to in table.items() if to < len(classes) and key not in (told.ignore or ())}
        index = {value: table.get(value, IGNORE) for value in ids}
    elif IGNORE in ids and set(ids) <= {0, IGNORE} and len(classes) <= 2 and IGNORE not in (told.ignore or ()):
        classes, index = (*BINARY[: 2 - len(classes)], *classes) if classes else BINARY, {0: 0, IGNORE: 1}
    else:
        if not classes:
            count, advice = _count_ids([value for value in ids if value not in ignored], pixels, advice)
            classes = numbers(count)
        index = {value: value for value in range(len(classes))} | dict.fromkeys(ignored, IGNORE)
    coding = Coding(_checked(classes, MAX_MASK_CLASSES), index)
    for entry in entries:
        if stray := [value for value in (entry.mask.counts if entry.mask else ()) if value not in index]:
            if stray[-1] >= COLOUR:
                colour = list((stray[-1] - COLOUR).to_bytes(3))
                cause = f"the colour {colour}, which has no class. Declare it under 'colours' in a YAML description"
            else:
                cause = f"the value {stray[0]}, outside the classes 0 to {len(classes) - 1}. {advice}"
            coding.problems.append(f"{mask_name(entry)} holds {cause}.")
    if entries and all(index.get(value) == IGNORE for value in pixels):
        coding.problems.append(f"Every pixel of {mask_name(entries[0])} and the other masks is ignored: check the ids.")
    coding.index = {value: index.get(value, IGNORE) for value in sorted(pixels)}
    return coding


def mask_name(entry: Entry) -> str:
    return str(next((file for file in entry.item.files if file is entry.item.mask), f"The mask of {entry.item.name}"))


def _count_ids(ids: list[int], pixels: Counter[int], advice: str) -> tuple[int, str]:
    """How many classes undeclared ids make, and what to say of the rest. Grey levels are not taken for ids."""
    if len(ids) > 32 and IGNORE in pixels and pixels[0] + pixels[IGNORE] > 0.75 * pixels.total() and ids[-1] > 200:
        return 1, "These look like binary masks with soft edges: threshold them to 0 and 255"
    plausible = [value for value in ids if 0 <= value < min(MAX_MASK_CLASSES, max(50, 8 * len(ids)))]
    return max(plausible, default=0) + 1, advice


def _colour_table(colours: dict, classes: tuple[str, ...]) -> tuple[tuple[str, ...], dict[int, int]]:
    """Colours are keyed by class name or by id; those under `ignore` belong to no class."""
    keys = [key for key in colours if key not in ("ignore", str(IGNORE))]
    ids = [number for key in keys if (number := whole(key)) is not None and 0 <= number < IGNORE]
    classes = classes or (numbers(max(ids) + 1) if keys and len(ids) == len(keys) else tuple(keys))
    positions = {str(index): index for index in range(len(classes))} | {name: i for i, name in enumerate(classes)}
    index: dict[int, int] = {}
    for key, members in colours.items():
        if key in keys and key not in positions:
            raise InputError(f"'colours' names the class '{key}', which is not among 'classes'.")
        for colour in members:
            position = positions[key] if key in keys else IGNORE
            if index.setdefault(COLOUR + int.from_bytes(colour), position) != position:
                raise InputError(f"'colours' gives {list(colour)} to two classes.")
    return classes, index


def _checked(classes: Sequence[str], limit: int) -> tuple[str, ...]:
    if len(classes) > limit:
        raise InputError(f"There are {len(classes):,} classes; the limit for this task is {limit:,}.")
    if twice := [name for name, count in Counter(classes).items() if count > 1]:
        raise InputError(f"The class '{twice[0]}' is listed twice.")
    return tuple(classes)
