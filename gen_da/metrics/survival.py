"""Whether each translated image's label still holds, judged without target labels and without trusting any style."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import adaptive_max_pool2d, avg_pool2d, interpolate, pad

from gen_da.boxes import areas, spans
from gen_da.data import ImageSet, spread
from gen_da.engine.view import shrunk
from gen_da.metrics.edges import CELL, Edges, damage
from gen_da.metrics.stray import stray
from gen_da.nn.pixels import resize, with_channels
from gen_da.sample import IGNORE, Sample

HOLDS = 0.5  # the least score of a label that survived
SIDE = 256  # larger images are judged at this short side
OUTLINE = (24, 24)
NEIGHBOURS = 1000
WORST = 12
BOXES_AT_ONCE = 64

# The amounts of damage at which the score falls to HOLDS.
LOST = 0.35  # of the source's edges
MOVED = 0.3
FOREIGN = 0.8  # pixels of foreign edge in a square a quarter as wide as the image, for each pixel of its side
EXCUSED = 9  # and this much more for each unit of texture that covers the whole image, since that is a style
EXCUSED_WITH_A_CLASS = 60  # no mask claims the ground, so a textured one may show nearly anything
OUTVOTED = 0.05  # by how much an image of another class is the better likeness
RECOGNISED = 0.6  # the likeness to its class that excuses a redrawn image


class Verdict(NamedTuple):
    score: float  # from 0 to 1
    classes: list[tuple[str, bool]]  # whether each class that the image shows survived, or each box
    boxes: list[float] | None = None  # the score of each


class Harms:
    """The damage to a batch's edges, in any region, as multiples of what a label bears."""

    def __init__(self, before: Tensor, after: Tensor, excused: float) -> None:
        self.size = size = shrunk(after.shape[2], after.shape[3], SIDE)
        self.scale, self.side = size[0] / after.shape[2], (size[0] * size[1]) ** 0.5
        self.found = damage(Edges(resize(before, size)), Edges(resize(after, size)))
        self.cells, self.tolerated = self.found.edges.shape[2:], FOREIGN + excused * self.found.clutter

    def within(self, regions: Tensor, least: Tensor | None = None) -> Tensor:
        """Lost, moved and foreign. `least` keeps a nearly blank region from being judged by its few specks."""
        found, span = self.found, min(max(4, round(self.side / 4 / CELL)), 2 * min(self.cells) - 1)
        edges, lost, moved = ((part * regions).sum((2, 3)) * CELL**2 for part in (found.edges, found.lost, found.moved))
        # An object's edges lie close together, and a texture's do not.
        foreign = avg_pool2d(found.foreign * regions, span, 1, span // 2).amax((2, 3)) * span * CELL
        edges = edges + (self.side / 2 if least is None else least)
        return torch.stack([lost / edges / LOST, moved / edges / MOVED, foreign / self.tolerated])

    def of_boxes(self, corners: Tensor) -> Tensor:
        each = []
        for part in pad(corners * self.scale, (0, 0, 0, 1)).split(BOXES_AT_ONCE, 1):
            rows, columns = spans(part + torch.tensor([-1, -1, 1, 1]), self.cells[0], self.cells[1], CELL)
            each.append(self.within(rows[..., None] & columns[..., None, :], 2 + areas(part).sqrt() / 2).amax(0))
        return torch.cat(each, 1)[:, :-1]

    def of_classes(self, masks: Tensor) -> list[list[tuple[int, bool]]]:
        """For each image, its classes and whether they survived."""
        masks = interpolate(masks[:, None], self.size, mode="nearest-exact")
        shown: list[list[tuple[int, bool]]] = [[] for _ in masks]
        for kind in masks[masks != IGNORE].unique().tolist():
            region = adaptive_max_pool2d((masks == kind).float(), self.cells)
            for row, there, worst in zip(shown, region.flatten(1).any(1), self.within(region).amax(0), strict=True):
                row += [(kind, bool(worst <= 1))] if there else []
        return shown


def _scores(harm: Tensor) -> list:
    return (1 / (1 + harm.square())).tolist()


class Judge:
    """A label holds when the source's edges are still in place and none were added.

    An image with a class may also be redrawn, as long as the source images that it most resembles have its class.
    """

    def __init__(self, source: ImageSet) -> None:
        self.labels = source.labels
        self.neighbours: tuple[Tensor, Tensor] | None = None
        if self.labels.task == "classification":
            # Large images are slow to read, and photos are seldom recognised by their outlines.
            count = min(NEIGHBOURS, max(1, 2**24 // int(source.sizes.prod(1).mean())))
            small = [
                (resize(one.image[None], OUTLINE), one.label) for one in map(source.__getitem__, spread(source, count))
            ]
            images, labels = zip(*small, strict=True)
            self.neighbours = Edges(torch.cat(images)).outline(), torch.stack(labels)

    @torch.no_grad()
    def __call__(self, batch: Sample, translated: Tensor) -> list[Verdict]:
        before = with_channels(batch.image, min(batch.image.shape[1], translated.shape[1]))
        harms = Harms(before, translated, EXCUSED if batch.label is None else EXCUSED_WITH_A_CLASS)
        names = self.labels.classes
        lost, moved, foreign = harms.within(torch.ones(()))[..., 0]
        harm = torch.maximum(lost, moved)
        if self.neighbours is not None and batch.label is not None:
            harm = self._as_a_class(before, translated, batch.label, lost)
        scores = _scores(harm.maximum(foreign).maximum(stray(before, translated)))
        if batch.boxes is not None:
            boxes = _scores(harms.of_boxes(batch.boxes[..., :4]))
            return [_boxed(*image, names) for image in zip(scores, boxes, batch.boxes[..., 4].tolist(), strict=True)]
        shown: list[list[tuple[int, bool]]] = [[] for _ in scores]
        if batch.mask is not None:
            shown = harms.of_classes(batch.mask)
        elif batch.label is not None:
            shown = [[(kind, score >= HOLDS)] for kind, score in zip(batch.label.tolist(), scores, strict=True)]
        return [
            Verdict(round(score, 3), [(names[kind], holds) for kind, holds in kinds])
            for score, kinds in zip(scores, shown, strict=True)
        ]

    def _as_a_class(self, before: Tensor, after: Tensor, label: Tensor, lost: Tensor) -> Tensor:
        assert self.neighbours is not None
        outlines, labels = self.neighbours
        source, result = (Edges(resize(images, OUTLINE)) for images in (before, after))
        likeness, same = result.outline() @ outlines.T, label[:, None] == labels
        kin, strangers = (likeness.masked_fill(~which, -1).amax(1) for which in (same, ~same))
        own = (source.outline() * result.outline()).sum(1)
        telling = (source.weight.sum((1, 2, 3)) / OUTLINE[0]).clamp(max=1)  # a blank image resembles anything
        outvoted = telling * ((strangers - torch.maximum(own, kin)) / OUTVOTED).clamp(min=0)
        recognised = (kin > RECOGNISED) & (kin > strangers)
        return torch.maximum(outvoted, torch.where(recognised, lost.clamp(max=0.9), lost))


def _boxed(score: float, boxes: list[float], kinds: list[float], names: Sequence[str]) -> Verdict:
    """An image is no sounder than its worst box."""
    objects = [(names[int(kind)], round(box, 3)) for box, kind in zip(boxes, kinds, strict=True) if kind >= 0]
    scores = [box for _, box in objects]
    return Verdict(min([round(score, 3), *scores]), [(name, box >= HOLDS) for name, box in objects], scores)


def summary(names: Sequence[str], verdicts: Sequence[Verdict], classes: Iterable[str]) -> dict[str, Any]:
    """The rates in percent, and the names of the worst images."""
    shown = Counter(name for verdict in verdicts for name, _ in verdict.classes)
    kept = Counter(name for verdict in verdicts for name, holds in verdict.classes if holds)
    broken = sum(verdict.score < HOLDS for verdict in verdicts)
    worst = sorted(range(len(names)), key=lambda at: verdicts[at].score)[:WORST]
    boxes = {"boxes": shown.total(), "broken_boxes": shown.total() - kept.total()}
    return {
        "rate": 100 * (1 - broken / len(names)),
        "images": len(names),
        "broken": broken,
        **(boxes if verdicts[0].boxes is not None else {}),
        "per_class": {name: 100 * kept[name] / shown[name] for name in classes if shown[name]},
        "worst": [{"file": names[at], "index": at, "score": verdicts[at].score} for at in worst],
    }
