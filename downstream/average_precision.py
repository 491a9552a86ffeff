"""Average precision of detections, by pycocotools."""

from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from gen_da.data.writing import coco_annotation
from gen_da.errors import InputError


def _coco(images: Sequence[np.ndarray], classes: int) -> COCO:
    rows = ((image, row) for image, boxes in enumerate(images) for row in boxes.tolist())
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(images))],
        "categories": [{"id": kind} for kind in range(classes)],
        "annotations": [
            coco_annotation(number, image, row[:5], range(classes)) | {"score": row[-1]}
            for number, (image, row) in enumerate(rows, 1)
        ],
    }
    coco.createIndex()
    return coco


def average_precision(pairs: Sequence[tuple[np.ndarray, np.ndarray]], classes: Sequence[str]) -> dict[str, Any]:
    """From each image's detections and true boxes. A class without a true box has no score."""
    with redirect_stdout(StringIO()):
        found, truth = (_coco(side, len(classes)) for side in zip(*pairs, strict=True))
        evaluation = COCOeval(truth, found, "bbox")
        evaluation.params.areaRng, evaluation.params.maxDets = [[0, np.inf]], [100]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"][..., 0, 0].mean(1)  # overlaps from 0.5 to 0.95 x classes; -1 if absent
    per_class = {
        name: {"ap50": 100 * float(values[0]), "ap": 100 * float(values.mean())}
        for name, values in zip(classes, precision.T, strict=True)
        if values[0] >= 0
    }
    if not per_class:
        raise InputError("The test set has no boxes, so there is nothing to score.")
    score, coco = np.mean([list(scores.values()) for scores in per_class.values()], 0).tolist()
    return {"score": score, "coco_map": coco, "per_class": per_class}
