"""Boxes with classes, from torchvision's FCOS head on one level of features."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, max_pool2d, pad
from torchvision.models.detection.fcos import FCOSClassificationHead, FCOSRegressionHead
from torchvision.ops import box_iou, sigmoid_focal_loss

from gen_da.boxes import PADDING, areas, covered, vague
from gen_da.data import ImageSet
from gen_da.data.writing import write_bytes
from gen_da.engine.feed import Focus
from gen_da.sample import Sample
from gen_da.settings import Count, Share
from gen_da.task import Network, Reading, Task, TaskSettings

from .average_precision import average_precision
from .dense import Pyramid, rare_classes

STRIDE = 4
CORNERS, CENTRED, CLASSES = slice(0, 4), 4, slice(5, None)  # the channels of the output
CENTRE = 0.2  # cells answer for a box within this share of its sides from its middle, or within a cell and a half
CELLS = 9  # a box with more cells than this counts no more for them
MOST = 100  # detections in an image, as COCO scores them
OVERLAP = 0.5  # of two boxes of a class that are the same object
FAINT = 0.05


class Detector(Pyramid):
    """Gives for each cell a box's corners in pixels, a logit for lying at its middle, and a logit for each class."""

    def __init__(self, task: "Detection", fetch: bool) -> None:
        super().__init__(task, fetch, finest=STRIDE)
        depth, classes = task.settings.depth, len(task.problem.labels.classes)
        self.classes = FCOSClassificationHead(self.width, 1, classes, depth, norm_layer=nn.BatchNorm2d)
        self.places = FCOSRegressionHead(self.width, 1, depth, norm_layer=nn.BatchNorm2d)
        nn.init.constant_(self.places.bbox_reg.bias, math.log(2 * STRIDE))
        self.multiple = math.lcm(self.multiple, STRIDE)

    def read(self, image: Tensor, pose: Tensor | None = None) -> Reading:
        x = self.decoded(grown := self.grown(image))
        if self.stride != STRIDE:
            x = interpolate(x, [side // STRIDE for side in grown.shape[2:]], mode="bilinear")
        rows = torch.cat([*self.places([x]), self.classes([x])], 2).float()
        maps = rows.mT.unflatten(2, x.shape[2:])
        # One level serves every size, so the head gives the logarithms of the distances to the sides.
        reach, middle = maps[:, CORNERS].clamp(max=9).exp(), _middles(maps)
        return Reading(x, torch.cat([middle - reach[:, :2], middle + reach[:, 2:], maps[:, CENTRED:]], 1))


def _middles(maps: Tensor) -> Tensor:
    """2 x H x W: the x and y of each cell's middle."""
    y, x = ((torch.arange(side, device=maps.device) + 0.5) * STRIDE for side in maps.shape[2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def generalised_iou(first: Tensor, second: Tensor) -> Tensor:
    """Of boxes in pairs. torchvision's loss picks rows by a mask, which makes a GPU wait."""
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    shared = (low[..., 2:] - high[..., :2]).clamp(min=0).prod(-1)
    union, hull = areas(first) + areas(second) - shared, (high[..., 2:] - low[..., :2]).prod(-1)
    return shared / (union + 1e-6) - (hull - union) / (hull + 1e-6)


def candidates(output: Tensor) -> Tensor:
    """N x cells x (4 + classes): each cell's box, and its score for each class."""
    rows = output.float().flatten(2).mT
    scores = (rows[..., CLASSES].sigmoid() * rows[..., CENTRED, None].sigmoid()).sqrt()
    return torch.cat([rows[..., CORNERS], scores], 2)


def detections(output: Tensor, count: int) -> Tensor:
    """N x up to `count` x 6: corners, class and score, the surest first. A second box for an object scores 0."""
    rows = candidates(output)
    scores, classes = rows[..., 4:].max(2)
    # Peaks come first, or the many cells of a few large objects would leave no room for the others.
    peaks = scores == max_pool2d(scores.unflatten(1, output.shape[2:]), 3, 1, 1).flatten(1)
    cells = (scores + peaks).topk(min(8 * count, rows.shape[1])).indices
    scores, order = scores.gather(1, cells).sort(descending=True, stable=True)
    cells = cells.gather(1, order)
    corners, classes = rows[..., CORNERS].gather(1, cells[..., None].expand(-1, -1, 4)), classes.gather(1, cells)
    same = torch.stack([box_iou(boxes, boxes) > OVERLAP for boxes in corners]) & (
        classes[:, None] == classes[..., None]
    )
    same, kept = same.triu(1), torch.ones_like(scores, dtype=torch.bool)
    for _ in range(5):  # greedy suppression as a fixed point (Zheng et al. 2020), in tensors of a known size
        kept = ~(same & kept[..., None]).any(1)
    found = torch.cat([corners, classes[..., None], (scores * kept)[..., None]], 2)
    return found.gather(1, found[..., 5].topk(min(count, found.shape[1])).indices[..., None].expand(-1, -1, 6))


class Detection(Task):
    @dataclass(frozen=True, kw_only=True)
    class Settings(TaskSettings):
        width: Count | None
        depth: Count
        stride: Count
        rare: Share
        sure: Share
        unsure: Share

    metric = "map50"

    @property
    def outputs(self) -> int:
        return super().outputs + 1

    def network(self, fetch: bool = True) -> Network:
        return Detector(self, fetch)

    def logits(self, output: Tensor) -> Tensor:
        """The background comes first."""
        return pad(output[:, CLASSES], (0, 0, 0, 0, 1, 0))

    def loss(self, output: Tensor, batch: Sample) -> Tensor:
        """FCOS's three terms: focal for the classes, generalised IoU for the boxes, and how central a cell is."""
        assert batch.boxes is not None
        height, width = output.shape[2:]
        rows, boxes = output.float().flatten(2).mT, pad(batch.boxes, (0, 0, 0, 1), value=PADDING)
        points = _middles(output).flatten(1).T
        sides, middles = boxes[..., 2:4] - boxes[..., :2], (boxes[..., 2:4] + boxes[..., :2]) / 2
        near = (CENTRE * sides).clamp(min=1.5 * STRIDE).minimum(sides / 2).clamp(min=STRIDE / 2)
        claims = ((points[:, None] - middles[:, None]).abs() <= near[:, None]).all(3) & (boxes[:, None, :, 4] >= 0)
        owner = areas(boxes)[:, None].where(claims, torch.inf).argmin(2)  # the smallest box that claims a cell
        taught, truth = claims.any(2), boxes.gather(1, owner[..., None].expand(-1, -1, 5))
        cells = torch.zeros_like(boxes[..., 0]).scatter_add(1, owner, taught.float()).gather(1, owner)
        weights = taught * CELLS / cells.clamp(min=CELLS)
        ground = ~taught & ~covered(boxes, boxes[..., 4] < PADDING, height, width, STRIDE).flatten(1)
        wanted = (truth[..., 4:] == torch.arange(self.outputs - 1, device=rows.device)) & taught[..., None]
        focal = sigmoid_focal_loss(rows[..., CLASSES], wanted.float()).sum(2)
        before, after = (points - truth[..., :2]).clamp(min=1), (truth[..., 2:4] - points).clamp(min=1)
        central = (before.minimum(after) / before.maximum(after)).prod(2).sqrt()
        placing = 1 - generalised_iou(rows[..., CORNERS], truth[..., :4])
        centring = binary_cross_entropy_with_logits(rows[..., CENTRED], central, reduction="none")
        total = (focal * (weights + ground) + weights * (2 * placing + centring)).sum()
        return total / weights.sum().clamp(min=CELLS)

    def pseudo_labelled(self, output: Tensor, batch: Sample) -> Sample:
        """Sure detections are objects. Unsure ones are vague, so that a missed object is not taught as ground.

        So is the whole of an image with no sure one: a network that is not ready finds nothing anywhere.
        """
        corners, kind, score = detections(output.detach(), MOST // 3).split([4, 1, 1], 2)
        kind = kind.where(score >= self.settings.sure, vague(kind)).masked_fill(score < self.settings.unsure, PADDING)
        blind = torch.where((kind >= 0).any(1, keepdim=True), PADDING, vague(0)).float()
        everywhere = pad(pad(blind, (2, 0), value=max(batch.image.shape[2:])), (2, 0))
        return replace(batch, boxes=torch.cat([torch.cat([corners, kind], 2), everywhere], 1))

    def focus(self, images: ImageSet) -> Focus | None:
        assert images.class_boxes is not None
        return rare_classes(images.class_boxes, self.settings.rare)

    def predict(self, network: Network, batch: Sample, sizes: Sequence[tuple[int, int]]) -> list[Tensor]:
        (height, width), results = batch.image.shape[2:], []
        for found, (tall, wide) in zip(detections(network(batch.image), MOST).cpu(), sizes, strict=True):
            edges = torch.tensor([wide, tall] * 2)
            found[:, CORNERS] = (found[:, CORNERS] * edges / torch.tensor([width, height] * 2)).clamp(0 * edges, edges)
            results.append(found[(found[:, 5] >= FAINT) & (areas(found) > 0)])
        return results

    def exported(self, output: Tensor, seen: Sequence[int], size: Sequence[int]) -> Tensor:
        left, top, right, bottom, scores = candidates(output).split([1, 1, 1, 1, self.outputs - 1], 2)
        x, y = ([side * size[at] / seen[at] for side in pair] for at, pair in ((1, (left, right)), (0, (top, bottom))))
        return torch.cat([x[0], y[0], x[1], y[1], scores], 2)

    def score(self, results: Iterable[tuple[Tensor, Sample]]) -> dict[str, Any]:
        pairs = [(found.numpy(), np.asarray(truth.boxes)) for found, truth in results]
        return average_precision(pairs, self.problem.labels.classes)

    def write(self, out: Path, images: ImageSet, predictions: Iterable[Tensor]) -> None:
        labels = self.problem.labels
        results = [
            {
                "image_id": key,
                "file": name,
                "category_id": labels.class_ids[int(kind)],
                "category": labels.classes[int(kind)],
                "bbox": [round(value, 2) for value in (left, top, right - left, bottom - top)],
                "score": round(score, 5),
            }
            for name, key, found in zip(images.names, images.keys, predictions, strict=True)
            for left, top, right, bottom, kind, score in found.tolist()
        ]
        write_bytes(out / "predictions.json", json.dumps(results).encode())
