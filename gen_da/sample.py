"""The one sample type, and what a set's labels mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gen_da.boxes import clipped

IGNORE = 255


@dataclass(frozen=True)
class Sample:
    """An image with whichever labels it has. A batch is a Sample whose tensors have one more leading axis."""

    image: Tensor  # float32, C x H x W, in [0, 1]
    label: Tensor | None = None  # int64 scalar: an index into LabelSpace.classes
    mask: Tensor | None = None  # uint8, H x W: class indices, or IGNORE
    foreground: Tensor | None = None  # bool, H x W
    boxes: Tensor | None = None  # float32, K x 5: left, top, right, bottom between pixel edges, class; see boxes.py
    keypoints: Tensor | None = None  # float32, K x 2: x, y between pixel edges
    vector: Tensor | None = None  # float32, one value per LabelSpace.columns; gaze is pitch, yaw in radians
    pose: Tensor | None = None  # float32: the head's pitch and yaw, which is an input and not a label
    weight: Tensor | None = None  # float32 scalar: how much the image counts in the task's loss

    def map(self, change: Callable[[Tensor], Tensor]) -> "Sample":
        return Sample(**{name: change(value) for name, value in vars(self).items() if value is not None})

    def rows(self, start: int, stop: int | None = None) -> "Sample":
        """A part of a batch."""
        return self.map(lambda values: values[start:stop])

    def moved(self, *, maps: Callable[[Tensor], Tensor], points: Callable[[Tensor], Tensor]) -> "Sample":
        """The sample with its spatial labels moved. `maps` gets each H x W label; `points` gets rows of x, y."""
        changes = {name: maps(value) for name in ("mask", "foreground") if (value := getattr(self, name)) is not None}
        if self.keypoints is not None:
            changes["keypoints"] = points(self.keypoints)
        if self.boxes is not None:
            left, top, right, bottom, kind = self.boxes.unbind(-1)
            corners = torch.stack([points(torch.stack([x, y], -1)) for x in (left, right) for y in (top, bottom)])
            changes["boxes"] = torch.cat([corners.amin(0), corners.amax(0), kind[..., None]], -1)
        return replace(self, **changes)

    def within(self, height: int, width: int) -> "Sample":
        """The sample with its boxes cut to a frame."""
        return self if self.boxes is None else replace(self, boxes=clipped(self.boxes, height, width))

    def to(self, device: torch.device) -> "Sample":
        return self.map(lambda tensor: tensor.to(device, non_blocking=device.type == "cuda"))


def stack(samples: Sequence[Sample]) -> Sample:
    """Batch samples of one size. Boxes and keypoints are padded to one length with rows of -1."""
    fields = {}
    for name, first in vars(samples[0]).items():
        if first is not None:
            values = [getattr(sample, name) for sample in samples]
            ragged = name in ("boxes", "keypoints")
            fields[name] = pad_sequence(values, True, -1.0) if ragged else torch.stack(values)
    return Sample(**fields)


def joined(batches: Sequence[Sample]) -> Sample:
    """Batches as one, with the labels that they all have."""
    if len(batches) == 1:
        return batches[0]
    fields = {}
    for name in vars(batches[0]):
        parts = [getattr(batch, name) for batch in batches]
        if all(part is not None for part in parts):
            ragged = name in ("boxes", "keypoints")
            fields[name] = (
                pad_sequence([row for part in parts for row in part], True, -1.0) if ragged else torch.cat(parts)
            )
    return Sample(**fields)


@dataclass(frozen=True)
class LabelSpace:
    """What a set's labels mean. `task` is None for a set without labels."""

    task: str | None = None  # classification, segmentation, gaze, regression or detection
    classes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # the names of Sample.vector's values
    pose: bool = False  # whether samples carry Sample.pose
    foreground: bool = False  # whether samples carry Sample.foreground
    ids: tuple[int | str, ...] = field(default=(), compare=False, repr=False)  # of the classes, in a COCO file

    @property
    def class_ids(self) -> Sequence[int | str]:
        return self.ids or range(len(self.classes))

    @property
    def masks(self) -> bool:
        return self.task == "segmentation"

    @property
    def boxes(self) -> bool:
        return self.task == "detection"

    @property
    def spatial(self) -> bool:
        """Whether labels belong to places in the image, so that a crop has labels of its own."""
        return self.masks or self.boxes
