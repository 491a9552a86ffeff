"""The one pass that decodes every image and mask of a set, and keeps as many as fit in memory."""

import hashlib
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from gen_da.data import limits
from gen_da.data.listing import Item, Source
from gen_da.data.pixels import read_image, read_mask
from gen_da.errors import InputError
from gen_da.progress import progress

COLOUR = 1 << 24  # added to 0xRRGGBB, to tell a colour from an id


@dataclass(slots=True)
class Picture:
    source: Source  # the pixels themselves, where they were kept
    shape: tuple[int, ...]
    dtype: np.dtype
    digest: int
    extremes: tuple[float, float]
    flattened: bool

    def pixels(self) -> np.ndarray:
        return _load(self.source)[0]


@dataclass(slots=True)
class Mask:
    runs: "Callable[[], Runs]"
    shape: tuple[int, ...]
    digest: int
    counts: dict[int, int]  # pixels of each stored value


@dataclass(slots=True)
class Runs:
    """A mask as runs of one value, which is small and makes counting and mapping its values cheap."""

    shape: tuple[int, ...]
    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, source: Source, by_colour: bool = False, foreground: bool = False) -> "Runs":
        mask = read_mask(source, by_colour) if isinstance(source, Path) else source() if callable(source) else source
        if foreground:  # soft edges are cut at half strength; 0/1 masks and instance ids count wherever they are not 0
            mask = mask.max(2) if mask.ndim == 3 else mask
            mask = mask > (127 if mask.max() == 255 else 0)
        if mask.ndim == 3:
            red, green, blue = np.moveaxis(mask.astype(np.int32), -1, 0)
            mask = COLOUR | red << 16 | green << 8 | blue
        flat = mask.ravel()
        starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
        return cls(mask.shape, flat[starts].astype(np.int32), np.diff(starts, append=flat.size).astype(np.int32))

    def paint(self, values: np.ndarray, size: Sequence[int]) -> np.ndarray:
        """The mask with these values for its runs, brought to `size` by nearest neighbour."""
        mask = np.repeat(values, self.lengths).reshape(self.shape)
        if self.shape == tuple(size):
            return mask
        rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(self.shape, size, strict=True))
        return mask[np.ix_(rows, columns)]


@dataclass(slots=True)
class Entry:
    """An item that could be decoded."""

    item: Item
    picture: Picture
    mask: Mask | None
    foreground: Mask | None


def survey(items: Sequence[Item], title: str, by_colour: bool = False) -> tuple[list[Entry], list[str]]:
    """The items that decode, and a message for each that does not."""
    room, lock = limits.CACHE_BYTES, threading.Lock()

    def fits(size: int) -> bool:
        nonlocal room
        with lock:
            room -= size
            return room >= 0

    def picture(source: Source) -> Picture:
        pixels, flattened = _load(source)
        extremes = (0.0, 255.0) if pixels.dtype == np.uint8 else (float(pixels.min()), float(pixels.max()))
        kept = pixels if pixels is source or fits(pixels.nbytes) else source
        return Picture(kept, pixels.shape, pixels.dtype, fingerprint(pixels), extremes, flattened)

    def mask(source: Source | None, **how: bool) -> Mask | None:
        if source is None:
            return None
        read = partial(Runs.of, source, **how)
        runs = read()
        values, places = np.unique(runs.values, return_inverse=True)
        counts = dict(zip(values.tolist(), np.bincount(places, runs.lengths).astype(int).tolist(), strict=True))
        digest = fingerprint(np.stack([runs.values, runs.lengths]))
        return Mask((lambda: runs) if fits(2 * runs.values.nbytes) else read, runs.shape, digest, counts)

    def examine(item: Item) -> Entry | str:
        try:
            image = picture(item.image)
            return Entry(item, image, mask(item.mask, by_colour=by_colour), mask(item.foreground, foreground=True))
        except InputError as error:
            return str(error)

    results: list[Entry | str] = []
    threads = 1 if all(isinstance(item.image, np.ndarray) for item in items) else min(8, os.cpu_count() or 1)
    step = min(64, len(items) // (8 * threads) + 1)
    chunks = [items[start : start + step] for start in range(0, len(items), step)]
    pool = ThreadPoolExecutor(threads)
    try:
        with progress(title, len(items)) as advance:
            for done in pool.map(lambda chunk: [examine(item) for item in chunk], chunks):
                results += done
                advance(len(done))
    finally:
        pool.shutdown(cancel_futures=True)
    return [r for r in results if isinstance(r, Entry)], [r for r in results if isinstance(r, str)]


def fingerprint(array: np.ndarray) -> int:
    digest = hashlib.sha256(f"{array.shape}{array.dtype.str}".encode())
    digest.update(np.ascontiguousarray(array).data)
    return int.from_bytes(digest.digest()[:8])


def _load(source: Source) -> tuple[np.ndarray, bool]:
    if isinstance(source, np.ndarray):
        return source, False
    return (source(), False) if callable(source) else read_image(source)
