"""The small YAML file that says what a set's own files cannot."""

import re
import reprlib
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, ValidationError, field_validator

from gen_da.data.limits import MAX_YAML_BYTES, read_bytes
from gen_da.errors import InputError, unknown

_NULLS = ("", "~", "null", "none")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _nulled(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() in _NULLS else value


def _colours(value: Any) -> Any:
    """One colour or several, each as [r, g, b] or '#rrggbb'."""
    if isinstance(value, str) and re.fullmatch(r"#?[0-9a-fA-F]{6}", value):
        return [tuple(bytes.fromhex(value.lstrip("#")))]
    if isinstance(value, list) and all(isinstance(part, list) or len(str(part)) > 3 for part in value):
        return [colour for part in value for colour in _colours(part)]
    return [value]


Byte = Annotated[int, Field(ge=0, le=255)]
Count = Annotated[int, Field(ge=0)]
Globs = Annotated[list[str], BeforeValidator(_listed)]
Colours = Annotated[list[tuple[Byte, Byte, Byte]], BeforeValidator(_colours)]


class Description(BaseModel, frozen=True, extra="forbid"):
    path: str | None = None
    split: str | None = None
    images: str | None = None
    labels: str | None = None
    include: Globs | None = None
    exclude: Globs | None = None
    range: tuple[Count, Annotated[Count | None, BeforeValidator(_nulled)]] | None = None
    classes: list[str] | None = None
    label_map: dict[int, Annotated[Count | None, BeforeValidator(_nulled)]] | str | None = None
    colours: dict[str, Colours] | str | None = None
    ignore: Annotated[list[int], BeforeValidator(_listed)] | None = None
    resize_labels: bool | None = None
    window: tuple[FiniteFloat, FiniteFloat] | None = None

    @field_validator("range", mode="before")
    @classmethod
    def _open_ended(cls, value: Any) -> Any:
        return [*value, None] if isinstance(value, list) and len(value) == 1 else value

    @field_validator("colours", mode="before")
    @classmethod
    def _by_id(cls, value: Any) -> Any:
        return {str(index): colour for index, colour in enumerate(value)} if isinstance(value, list) else value

    @field_validator("images", "labels")
    @classmethod
    def _below(cls, value: str | None) -> str | None:
        if value and (PureWindowsPath(value).anchor or ".." in PureWindowsPath(value).parts):
            raise ValueError("it must name a folder below 'path'")
        return value and value.replace("\\", "/")

    @field_validator("range", "window")
    @classmethod
    def _rising(cls, value: Any) -> Any:
        if value and value[1] is not None and value[0] >= value[1]:
            raise ValueError("the first number must be below the second")
        return value

    def over(self, defaults: "Description") -> "Description":
        """These keys, and for the rest the defaults. Another map of the ids replaces all that was said about them."""
        said = {key: value for key, value in self if value is not None}
        if self.label_map is not None or self.colours is not None:
            said = dict.fromkeys(("classes", "label_map", "colours", "ignore")) | said
        return defaults.model_copy(update=said)

    def selects(self, name: str) -> bool:
        """Whether `include` and `exclude` keep an image."""
        return (self.include is None or _matches(name, self.include)) and not _matches(name, self.exclude or [])


class _Loader(yaml.BaseLoader):
    """Leaves values as text, so that classes called `no` or `007` keep their names, and refuses repeated keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        if len(mapping) < len(keys):
            raise yaml.YAMLError(f"the key '{max(keys, key=keys.count)}' is given twice")
        return mapping


def load_yaml(path: Path) -> dict[str, Any]:
    """A YAML file's keys in lower case, less the empty ones."""
    try:
        content = yaml.load(read_bytes(path, MAX_YAML_BYTES), _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        hint = " Write Windows paths without double quotes." if "double-quoted" in str(error) else ""
        cause = " ".join(re.sub(r'in "<byte string>", |:\n.*\n *\^', " ", str(error)).split())
        raise InputError(f"{path} is not valid YAML: {cause}.{hint}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold keys and values, such as 'path: images'.")
    return {key.lower(): value for key, value in content.items() if _nulled(value) is not None}


def describe(content: dict[str, Any], origin: Path) -> Description:
    for key in content:
        if key not in Description.model_fields:
            raise InputError(f"{origin}: {unknown('key', key, Description.model_fields)}")
    try:
        return Description(**content)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(
            f"{origin}: '{first['loc'][0]}' cannot hold {reprlib.repr(first['input'])}: {cause}."
        ) from error


def _matches(name: str, globs: list[str]) -> bool:
    """Whether a glob fits the whole name, its last part, or a folder that it starts with."""
    patterns = (glob.replace("\\", "/").rstrip("/") for glob in globs)
    last = name.rpartition("/")[2]
    return any(p == name or fnmatchcase(name, p) or fnmatchcase(last, p) or name.startswith(f"{p}/") for p in patterns)
