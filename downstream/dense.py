"""What the tasks with labels at places share: a top-down decoder, and crops that favour rare classes."""

from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import interpolate

from gen_da.engine.feed import Focus
from gen_da.nn.backbones import SmallNet
from gen_da.nn.blocks import activated, conv
from gen_da.nn.pixels import padded
from gen_da.task import Network, Task


class Pyramid(Network):
    """A backbone and a decoder that narrows as it grows. It ends at the first stride of `finest` or more."""

    def __init__(self, task: Task, fetch: bool, finest: int) -> None:
        super().__init__()
        if task.settings.backbone == "small":
            self.backbone = SmallNet(task.problem.channels, task.problem.widen)
            widths, strides = self.backbone.widths, [1, 2, 4]
        else:
            self.backbone = task.timm(fetch, features_only=True, out_indices=_levels(task, finest))
            widths, strides = self.backbone.model.feature_info.channels(), self.backbone.model.feature_info.reduction()
        used = sum(stride >= finest for stride in strides)
        widths, strides = widths[-used:], strides[-used:]
        self.stride, self.multiple = strides[0], strides[-1]
        wide = task.settings.width or round(64 * task.problem.widen)
        inner = [wide if stride > 2 else max(wide // 2, 1) for stride in strides]
        self.laterals = nn.ModuleList(conv(a, b, 1) for a, b in zip(widths, inner, strict=True))
        outputs = [inner[0], *inner[:-1]]
        self.merges = nn.ModuleList(activated(conv(a, b), nn.BatchNorm2d) for a, b in zip(inner, outputs, strict=True))
        self.width = inner[0]

    def grown(self, image: Tensor) -> Tensor:
        return padded(image, self.multiple, least=2 * self.multiple)

    def decoded(self, grown: Tensor) -> Tensor:
        levels = self.backbone(grown)[-len(self.laterals) :]
        x = self.merges[-1](self.laterals[-1](levels[-1]))
        for level, lateral, merge in reversed(list(zip(levels, self.laterals, self.merges, strict=True))[:-1]):
            detail = lateral(level)
            x = merge(detail + interpolate(x, detail.shape[-2:]).to(detail.dtype))
        return x


def _levels(task: Task, finest: int) -> list[int]:
    """The backbone's feature levels down to the deepest stride that the settings allow."""
    info: Any = task.timm(fetch=False, features_only=True).model.feature_info
    strides = info.reduction()
    deepest = max(task.settings.stride, finest, strides[0])
    return [level for level, stride in zip(info.out_indices, strides, strict=True) if stride <= deepest]


def rare_classes(amounts: np.ndarray, share: float) -> Focus | None:
    """For `share` of the crops: draw a class, the rarer the likelier, then an image by how much of it that shows."""
    amounts = amounts.astype(float)
    present = np.flatnonzero(amounts.sum(0))
    odds = amounts.sum(0)[present] ** -0.5
    by_image = amounts[:, present].cumsum(0).T

    def draw(random: np.random.Generator) -> tuple[int, int] | None:
        if random.random() >= share:
            return None
        kind = random.choice(len(present), p=odds / odds.sum())
        index = np.searchsorted(by_image[kind], random.random() * by_image[kind, -1], side="right")
        return int(index), int(present[kind])

    return draw if len(present) else None
