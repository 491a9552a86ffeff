"""The defaults that follow from the data, the hardware and the budget."""

import math

import numpy as np

from gen_da.data import Images, ImageSet, spread
from gen_da.engine.hardware import Hardware
from gen_da.engine.view import View, shrunk
from gen_da.errors import InputError
from gen_da.sample import LabelSpace
from gen_da.settings import Settings, Training
from gen_da.translator import SMALL_TARGET

BLANK = 0.35  # the share of a drawing that is its ground
SMALL_SIDE = 64  # images up to this short side are used as they are, and suit the small networks
SMALL_OBJECT = 10  # pixels
SAME_SCALE = 1.5  # domains whose short sides differ by less than this factor are not rescaled


def typical_size(images: Images) -> tuple[int, int]:
    height, width = np.median(images.sizes, axis=0)
    return int(height), int(width)


def effort(settings: Settings, training: Training, hardware: Hardware) -> int:
    """How many times wider than the lightest the networks can be."""
    long = training.steps >= 50_000 if training.steps else (settings.budget_seconds or 0) >= 3600
    return (2 if long else 1) * (2 if hardware.gpu else 1)


def _scaled(size: tuple[int, int], short: int) -> tuple[int, int]:
    return round(size[0] * short / min(size)), round(size[1] * short / min(size))


def _resolution(source: Images, target: Images | None, hardware: Hardware) -> int | None:
    """Crops are taken at full resolution, unless images are very large or one domain's are much the larger."""
    sides = [min(typical_size(images)) for images in (source, target) if images is not None]
    common = min(*sides, 1024 if hardware.gpu else 512)
    return common if max(sides) > SAME_SCALE * common else None


def _crops(training: Training, default: tuple[int, int], source: Images, resolution: int | None) -> View:
    resolution = training.resolution or resolution
    frame = shrunk(*typical_size(source), resolution)
    height, width = (training.size, training.size) if training.size else default
    return View((min(height, frame[0]), min(width, frame[1])), whole=False, resolution=resolution)


def translator_view(training: Training, labels: LabelSpace, source: Images, target: Images, hardware: Hardware) -> View:
    """Small images, and those with one label for the whole image, are seen whole; the others in crops."""
    size = typical_size(source)
    side = 128 if hardware.gpu else SMALL_SIDE
    reduced = any(given and given < min(size) for given in (training.size, training.resolution))
    if min(size) <= SMALL_SIDE and max(size) <= 2 * SMALL_SIDE and not reduced:
        return View(size, whole=True)
    if labels.task is None or labels.spatial or training.resolution:
        return _crops(training, (side, side), source, _resolution(source, target, hardware))
    short = min(min(size), training.size or min(side, max(16, min(typical_size(target)))))
    return View(_scaled(size, short), whole=True, resolution=short if short < min(size) else None)


def translator_cases(source: ImageSet, target: Images, view: View) -> list[str]:
    """Which of the `when` blocks of a translator's config apply.

    crops: it trains on parts of larger images.
    symbols: small images with a class or no label, such as digits. Unlike a scene's, their negative means the same.
    drawings: symbols on a blank ground. drawn_target: the target's are too.
    many_symbols: symbols with a target too large for a critic to memorise.
    """
    if not view.whole:
        return ["crops"]
    if view.resolution or source.labels.spatial or source.labels.columns:
        return []
    drawings = _are_drawings(source)
    found = {
        "drawings": drawings,
        "drawn_target": drawings and _are_drawings(target),
        "many_symbols": len(target) >= SMALL_TARGET,
    }
    return ["symbols", *(case for case, applies in found.items() if applies)]


def _are_drawings(images: Images) -> bool:
    """Whether most of the images are for a good part of one flat colour."""
    pixels = (images[index].image.flatten(1) for index in spread(images, 64))
    blank = [
        ((values - values.quantile(share, 1, True)).abs() < 0.015).all(0).float().mean()
        for values in pixels
        for share in (0.2, 0.8)
    ]
    return bool(np.median(np.reshape(blank, (-1, 2)).max(1)) > BLANK)


def task_cases(source: ImageSet, view: View, target: Images | None) -> list[str]:
    """Which of the `when` blocks of an alignment's config apply.

    busy_target: small drawings with a class, for a target that has no blank ground.
    """
    labels, small = source.labels, view.whole and min(view.size) <= SMALL_SIDE
    symbols = small and labels.task == "classification"
    found = {
        "small": small,
        "busy_target": symbols and target is not None and _are_drawings(source) and not _are_drawings(target),
        "masks": labels.masks,
        "boxes": labels.boxes,
        "binary_masks": labels.masks and len(labels.classes) <= 2,
        "numbers": bool(labels.columns),
    }
    return [case for case, applies in found.items() if applies]


def _around_objects(
    source: ImageSet, crop: tuple[int, int], resolution: int | None
) -> tuple[tuple[int, int], int | None]:
    """A crop and a resolution at which large objects fit into the one, and small ones can still be seen."""
    chosen = [(source.annotation(at)["boxes"], source.sizes[at].min()) for at in spread(source, 2000)]
    sides = np.concatenate([(boxes[:, 2:4] - boxes[:, :2])[boxes[:, 4] >= 0] / short for boxes, short in chosen])
    if not len(sides):
        raise InputError(f"{source.path} has no boxes to learn from.")
    small, large = np.quantile(sides.min(1), 0.1), np.quantile(sides.max(1), 0.9)
    present = resolution or min(typical_size(source))
    short = round(min(present, max(crop[0] / large, SMALL_OBJECT / small, crop[0])))
    growth = round(float(np.clip(large * short / crop[0], 1, 2)), 2)
    height, width = (16 * math.ceil(side * growth / 16) for side in crop)
    return (height, width), short if short < present else resolution


def task_view(training: Training, source: ImageSet, target: Images | None, hardware: Hardware) -> View:
    if source.labels.spatial:
        crop, resolution = (512, 512) if hardware.gpu else (128, 160), _resolution(source, target, hardware)
        if source.labels.boxes:
            crop, resolution = _around_objects(source, crop, resolution)
        return _crops(training, crop, source, resolution)
    size = typical_size(source)
    useful = max(16, min(typical_size(target or source)))  # detail that the target lacks cannot help there
    return View(_scaled(size, training.size or min(*size, useful, 224 if hardware.gpu else 128)), whole=True)


def translator_batch(training: Training, view: View, hardware: Hardware) -> int:
    """Many small steps teach a GAN more than a few large ones."""
    return training.batch or int(
        np.clip((2**17 if hardware.gpu else 13_000) // np.prod(view.size), 4, 64 if hardware.gpu else 16)
    )


def task_batch(training: Training, view: View, hardware: Hardware) -> int:
    least = 16 if view.whole else 8
    return training.batch or int(
        np.clip((2**21 if hardware.gpu else 2**16) // np.prod(view.size), least, 128 if hardware.gpu else 32)
    )
