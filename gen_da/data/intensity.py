"""How a set's raw values map to [0, 1], and back for writing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gen_da.data.survey import Picture

Window = tuple[float, float]


@dataclass(frozen=True)
class Intensity:
    """8-bit files span 0 to 255; deeper ones span the window."""

    window: Window | None
    unit_floats: bool  # float files within [0, 1] beside 16-bit ones keep their values

    @classmethod
    def of(cls, pictures: Sequence[Picture], given: Window | None) -> "Intensity":
        floats = [picture for picture in pictures if picture.dtype.kind == "f"]
        integers = [picture for picture in pictures if picture.dtype.kind != "f" and picture.dtype != np.uint8]
        if not floats and not integers:
            return cls(None, False)
        unit = all(picture.extremes[0] >= 0 and picture.extremes[1] <= 1 for picture in floats)
        windowed = integers if unit else integers + floats
        low, high = (0.0, 1.0)
        if windowed:
            low, high = min(p.extremes[0] for p in windowed), max(p.extremes[1] for p in windowed)
            if len(windowed) < len(pictures) and low >= 0:  # stretching only some files would set them apart
                low, high = 0.0, next((float(top) for top in (255, 1023, 4095, 65535) if high <= top), high)
        low, high = given or (low, high if high > low else low + 1)
        return cls((float(low), float(high)), unit and bool(integers))

    @classmethod
    def for_writing(cls, source: "Intensity", dtypes: set[np.dtype], wanted: Window | None) -> "Intensity":
        """The wanted window, or the files' full range where they cannot hold it or would get only a few levels."""
        if source.window is None:
            return source
        ranges = [np.iinfo(dtype) for dtype in dtypes if dtype.kind != "f" and dtype != np.uint8]
        if not ranges:
            return cls(wanted or (0.0, 1.0), False)
        low, high = float(max(r.min for r in ranges)), float(min(r.max for r in ranges))
        fits = wanted is not None and low <= wanted[0] <= wanted[1] - 32 and wanted[1] <= high
        return cls(wanted if fits else (low, high), source.unit_floats)

    def span(self, dtype: np.dtype) -> Window:
        if dtype == np.uint8 or self.window is None:
            return 0.0, 255.0
        return (0.0, 1.0) if self.unit_floats and dtype.kind == "f" else self.window

    def clips(self, picture: Picture) -> bool:
        low, high = self.span(picture.dtype)
        return picture.extremes[0] < low or picture.extremes[1] > high

    def to_unit(self, pixels: np.ndarray) -> np.ndarray:
        """H x W x C raw values as C x H x W float32 in [0, 1]."""
        planes = pixels.transpose(2, 0, 1)
        if pixels.dtype == np.uint8:
            return np.divide(planes, 255, dtype=np.float32, order="C")
        low, high = self.span(pixels.dtype)
        unit = np.subtract(planes, low, dtype=np.promote_types(pixels.dtype, np.float32), order="C")
        unit /= high - low
        return unit.clip(0, 1, out=unit).astype(np.float32, copy=False)

    def to_raw(self, unit: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """The inverse of `to_unit`."""
        low, high = self.span(dtype)
        raw = unit.transpose(1, 2, 0).clip(0, 1).astype(np.promote_types(dtype, np.float32), copy=False)
        raw *= high - low
        raw += low
        return (raw if dtype.kind == "f" else raw.round(out=raw)).astype(dtype, order="C")


EIGHT_BIT = Intensity(None, False)
