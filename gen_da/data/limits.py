"""How large an input may be, and reading within those limits."""

import bz2
import gzip
import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gen_da.errors import InputError

MB = 2**20
MAX_PIXELS = 150_000_000
MAX_CLASSES = 100_000
MAX_MASK_CLASSES = 255
MAX_YAML_BYTES = 4 * MB
MAX_TEXT_BYTES = 256 * MB
MAX_JSON_BYTES = 1024 * MB
MAX_PACKED_BYTES = 2048 * MB
CACHE_BYTES = 512 * MB

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open}


def read_bytes(path: Path, limit: int) -> bytes:
    """A file's content, unpacked if it is .gz or .bz2."""
    chunks: list[bytes] = []
    try:
        over = path.stat().st_size > limit
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            while not over and (chunk := file.read(MB)):
                chunks.append(chunk)
                over = len(chunks) > limit // MB
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    if over:
        raise InputError(f"{path} is larger than the limit of {limit // MB} MB for such a file.")
    return b"".join(chunks)


def read_text(path: Path) -> str:
    try:
        return read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in a spreadsheet).") from error


def load_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path, MAX_JSON_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def load_mat(path: Path, *names: str) -> list[Any]:
    """The named variables of a MATLAB file."""
    from scipy.io import loadmat

    try:
        if path.stat().st_size > MAX_PACKED_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_PACKED_BYTES // MB} MB")
        content = loadmat(path, variable_names=names)
    except Exception as error:  # SciPy raises many kinds on a damaged file
        raise InputError(f"{path} cannot be read as a MATLAB file: {error}.") from error
    if missing := [name for name in names if name not in content]:
        raise InputError(f"{path} lacks the variable '{missing[0]}'.")
    return [content[name] for name in names]
