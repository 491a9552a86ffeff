"""Operations on Sample.boxes: rows of left, top, right, bottom and class, with any leading axes.

A class of PADDING marks a row that only fills a batch. One below that marks a vague region, such as a crowd, in which
objects are neither taught nor missed: `vague(k)` for objects of class k.
"""

from typing import Any

import torch
from torch import Tensor

PADDING = -1
VISIBLE = 0.3  # the least share of its area that a cut box must keep to stay an object


def vague(kind: Any) -> Any:
    """The mark of a vague region of a class, and the class of such a mark."""
    return -2 - kind


def areas(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:4] - boxes[..., :2]).prod(-1)


def clipped(boxes: Tensor, height: int, width: int) -> Tensor:
    """The boxes within a frame. What is left of one that lies mostly outside becomes vague."""
    left, top, right, bottom, kind = boxes.unbind(-1)
    cut = torch.stack([left.clamp(0, width), top.clamp(0, height), right.clamp(0, width), bottom.clamp(0, height)], -1)
    kind = torch.where((kind >= 0) & (areas(cut) < VISIBLE * areas(boxes)), vague(kind), kind)
    return torch.cat([cut, kind.masked_fill(areas(cut) <= 0, PADDING)[..., None]], -1)


def spans(boxes: Tensor, height: int, width: int, cell: float = 1) -> tuple[Tensor, Tensor]:
    """Which of a grid's rows, and which of its columns, each box touches. Its cells are `cell` pixels wide."""

    def touched(low: Tensor, high: Tensor, count: int) -> Tensor:
        starts = cell * torch.arange(count, device=boxes.device)
        return (starts < high[..., None]) & (starts + cell > low[..., None])

    return touched(boxes[..., 1], boxes[..., 3], height), touched(boxes[..., 0], boxes[..., 2], width)


def covered(boxes: Tensor, chosen: Tensor, height: int, width: int, cell: float = 1) -> Tensor:
    """N x height x width: the cells that any of the N x K `chosen` boxes touches."""
    rows, columns = spans(boxes, height, width, cell)
    return (rows & chosen[..., None]).float().mT @ columns.float() > 0
