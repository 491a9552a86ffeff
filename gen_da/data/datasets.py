"""Reads a torch Dataset whose items are images, or pairs of an image and its label."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gen_da.data.opening import from_samples
from gen_da.data.sets import ImageSet
from gen_da.errors import InputError
from gen_da.sample import IGNORE, LabelSpace, Sample


def as_image(value: Any) -> Tensor:
    """C x H x W float32 in [0, 1], from a PIL image, an H x W (x C) array or a (C x) H x W tensor."""
    if isinstance(value, Image.Image):
        value = np.array(value if value.mode in ("L", "I", "I;16", "F") else value.convert("RGB"))
    if isinstance(value, np.ndarray):
        value = torch.tensor(np.atleast_3d(value).copy()).permute(2, 0, 1)
    if not isinstance(value, Tensor) or value.ndim not in (2, 3) or (value.ndim == 3 and len(value) not in (1, 3)):
        found = getattr(value, "shape", type(value))
        raise InputError(f"An image must be grey or RGB, with a tensor's channels first, and not {found}.")
    image = value.detach().float() / (255 if value.dtype == torch.uint8 else 1)
    if not (image.min() >= -1e-3 and image.max() <= 1 + 1e-3):
        found = f"from {image.min():.3g} to {image.max():.3g}"
        raise InputError(f"An image runs {found}. Give bytes, or values from 0 to 1 before any normalisation.")
    return image.clamp(0, 1).reshape(-1, *image.shape[-2:])


def _as_label(value: Any) -> Tensor:
    label = value if isinstance(value, Tensor) else torch.tensor(np.array(value))
    return label[0] if label.ndim == 3 and len(label) == 1 else label


def from_dataset(dataset: Any, key: str, task: str | None, known: LabelSpace | None, labelled: bool) -> ImageSet:
    """Whole numbers are classes, maps of them are masks, and fractions are for regression, or gaze if `task` says so.

    Classes take their names from `dataset.classes`, or else from `known`.
    """
    images, labels = [], []
    try:
        for index in range(len(dataset)):
            image, *rest = item if isinstance(item := dataset[index], tuple | list) else (item,)
            images.append((as_image(image).cpu() * 255).round().byte())
            labels += [_as_label(rest[0]).cpu()] if rest and labelled else []
    except (InputError, TypeError) as error:
        raise InputError(f"{key}, item {len(images)}: {error}") from error
    if not images:
        raise InputError(f"{key} is empty.")
    space, field = LabelSpace(), ""
    if labels and labels[0].is_floating_point():
        if labels[0].ndim > 1:
            raise InputError(f"{key}: a mask must hold whole numbers. ToTensor divides them by 255; use PILToTensor.")
        gaze = (known.task if known else task) == "gaze"
        columns = ("pitch", "yaw") if gaze else tuple(f"value{at + 1}" for at in range(labels[0].numel()))
        space, field = (
            LabelSpace("gaze" if gaze else "regression", columns=known.columns if known else columns),
            "vector",
        )
        labels = [label.float().flatten() for label in labels]
    elif labels:
        masks = labels[0].ndim == 2
        ids = torch.cat([label.long().unique() for label in labels]).unique()
        if binary := masks and set(ids.tolist()) == {0, IGNORE}:
            labels = [label // IGNORE for label in labels]
        top = 1 if binary else int(ids[ids != IGNORE].max() if masks else ids.max())
        names = getattr(dataset, "classes", None) or (known.classes if known else range(top + 1))
        if ids.min() < 0 or top >= min(len(names), IGNORE if masks else len(names)):
            raise InputError(f"{key}: its labels run from {ids.min()} to {top}, outside its {len(names)} classes.")
        space = LabelSpace("segmentation" if masks else "classification", tuple(map(str, names)))
        field, labels = (
            ("mask", [label.byte() for label in labels]) if masks else ("label", [one.reshape(()) for one in labels])
        )

    def samples() -> Iterator[Sample]:
        for index, image in enumerate(images):
            yield Sample(image / 255, **({field: labels[index]} if labels else {}))

    return from_samples(samples(), space)
