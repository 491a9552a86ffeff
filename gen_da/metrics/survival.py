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
        size = shrunk(translated.shape[2], translated.shape[3], SIDE)
        before = with_channels(batch.image, min(batch.image.shape[1], translated.shape[1]))
        found = damage(Edges(resize(before, size)), Edges(resize(translated, size)))
        excused = EXCUSED if batch.label is None else EXCUSED_WITH_A_CLASS
        side = (size[0] * size[1]) ** 0.5
        span = min(max(4, round(side / 4 / CELL)), 2 * min(found.edges.shape[2:]) - 1)  # in cells

        def harms(within: Tensor, least: Tensor | float = side / 2) -> Tensor:
            """Lost, moved and foreign, each over its limit, in each of the regions that `within` marks."""
            edges, lost, moved = (
                (part * within).sum((2, 3)) * CELL**2 for part in (found.edges, found.lost, found.moved)
            )
            # An object's edges lie close together, and a texture's do not.
            foreign = avg_pool2d(found.foreign * within, span, 1, span // 2).amax((2, 3)) * span * CELL
            edges = edges + least  # so that a nearly blank region is not judged by its few specks
            return torch.stack(
                [lost / edges / LOST, moved / edges / MOVED, foreign / (FOREIGN + excused * found.clutter)]
            )

        lost, moved, foreign = harms(torch.ones(()))[..., 0]
        harm = torch.maximum(lost, moved)
        if self.neighbours is not None and batch.label is not None:
            harm = self._as_a_class(before, translated, batch.label, lost)
        scores = (1 / (1 + torch.maximum(harm, foreign).square())).tolist()
        names = self.labels.classes
        if batch.boxes is not None:
            each = []
            for part in pad(batch.boxes[..., :4] * (size[0] / translated.shape[2]), (0, 0, 0, 1)).split(
                BOXES_AT_ONCE, 1
            ):
                rows, columns = spans(
                    part + torch.tensor([-1, -1, 1, 1]), found.edges.shape[2], found.edges.shape[3], CELL
                )
                each.append(harms(rows[..., None] & columns[..., None, :], 2 + areas(part).sqrt() / 2).amax(0))
            boxes = (1 / (1 + torch.cat(each, 1)[:, :-1].square())).tolist()
            return [_boxed(*image, names) for image in zip(scores, boxes, batch.boxes[..., 4].tolist(), strict=True)]
        if batch.mask is not None:
            mask = interpolate(batch.mask[:, None], size, mode="nearest-exact")
            kinds = [kind for kind in mask.unique().tolist() if kind != IGNORE]
            shown: list[list[tuple[str, bool]]] = [[] for _ in scores]
            for kind in kinds:
                within = adaptive_max_pool2d((mask == kind).float(), found.edges.shape[-2:])
                for row, there, worst in zip(shown, within.flatten(1).any(1), harms(within).amax(0), strict=True):
                    row += [(names[kind], bool(worst <= 1))] if there else []
        elif batch.label is not None:
            shown = [[(names[kind], score >= HOLDS)] for kind, score in zip(batch.label.tolist(), scores, strict=True)]
        else:
            shown = [[] for _ in scores]
        return [Verdict(round(score, 3), classes) for score, classes in zip(scores, shown, strict=True)]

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
