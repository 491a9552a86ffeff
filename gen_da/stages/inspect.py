"""What a reader sees in a set, and everything that is wrong with it."""

import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np

from gen_da.clock import Clock
from gen_da.data import ImageSet
from gen_da.data.opening import examine
from gen_da.errors import InputError
from gen_da.settings import Settings

_MOST_CLASSES = 100


def inspect(settings: Settings, clock: Clock) -> None:
    path = settings.path("source")
    images, problems = examine(path, settings.split)
    lines = [f"{key:<10} {value}" for key, value in _facts(images)] + list(_labels(images))
    lines += [f"Note: {note}" for note in images.notes] + [f"Problem: {problem}" for problem in problems]
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))
    if problems:
        raise InputError(f"{path} has {len(problems)} problem{'s' * (len(problems) > 1)}. The first: {problems[0]}")
    print("No problems found.")


def _facts(images: ImageSet) -> Iterator[tuple[str, str]]:
    listed, repeats = len(images.origin.listing.items), len(images) - len(np.unique(images.digests))
    yield "Set", str(images.path)
    yield "Layout", images.layout + (", translated" if images.made_by is not None else "")
    usable = f", of which {len(images)} usable" * (len(images) < listed)
    yield "Images", f"{listed}{usable}" + f" ({repeats} repeat another)" * bool(repeats)
    if not len(images):
        return
    pictures = [entry.picture for entry in images.entries]
    yield "Sizes", _commonest(Counter(f"{width}x{height}" for height, width in images.sizes.tolist()))
    modes = Counter((picture.shape[2], picture.dtype) for picture in pictures)
    yield "Modes", ", ".join(f"{'RGB' if c == 3 else 'grey'} {dtype} ({n})" for (c, dtype), n in modes.most_common())
    window = f", window {images.window[0]:g} to {images.window[1]:g}" if images.window else ""
    yield "Depth", f"{images.depth}-bit{window}"
    space = images.labels
    extras = ", head pose" * space.pose + ", foreground masks" * space.foreground
    yield "Labels", (space.task or "none") + f", {len(space.classes)} classes" * bool(space.classes) + extras


def _labels(images: ImageSet) -> Iterator[str]:
    """Each class's share of the images, pixels or boxes; or each column's range."""
    space = images.labels
    if not space.task or not len(images):
        return
    if space.columns:
        vectors = np.array([entry.item.vector for entry in images.entries])
        for name, values in zip(space.columns, vectors.T, strict=True):
            yield f"  {name}: {values.min():.4g} to {values.max():.4g}, mean {values.mean():.4g}"
        return
    counts: list[tuple[str, int]]
    if images.class_pixels is not None:
        counts = list(zip(space.classes, images.class_pixels.sum(0).tolist(), strict=True))
        pixels = sum(sum(entry.mask.counts.values()) for entry in images.entries if entry.mask)
        counts.append(("(ignored)", pixels - int(images.class_pixels.sum())))
    elif images.class_boxes is not None:
        counts = list(zip(space.classes, images.class_boxes.sum(0).tolist(), strict=True))
    else:
        seen = Counter(int(images.annotation(index)["label"]) for index in range(len(images)))
        counts = [(name, seen[index]) for index, name in enumerate(space.classes)]
    total, shown = max(1, sum(count for _, count in counts)), counts[:_MOST_CLASSES]
    unit = {"segmentation": "pixels", "detection": "boxes"}.get(space.task, "images")
    width = max((len(name) for name, _ in shown), default=0)
    for name, count in shown:
        yield f"  {name:<{width}} {100 * count / total:6.2f}%  {count} {unit}"
    if len(counts) > len(shown):
        yield f"  and {len(counts) - len(shown)} more"


def _commonest(counts: Counter[str]) -> str:
    others = f" and {len(counts) - 5} others" * (len(counts) > 5)
    return ", ".join(f"{name} ({count})" for name, count in counts.most_common(5)) + others
