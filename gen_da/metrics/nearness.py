"""Whether translations bring a training set nearer to the target, as a network sees them."""

import torch
from torch import Tensor

LEAST_GAP = 0.02  # of the distance between two target images: below this, the source is as good as the target


def _apart(first: Tensor, second: Tensor) -> float:
    """The mean distance between rows. Those in one place may be an image and itself, or its translation."""
    distances = torch.cdist(first, second)
    return float(distances[~torch.eye(*distances.shape, dtype=torch.bool)].mean())


def energy_distance(first: Tensor, second: Tensor) -> float:
    """Székely and Rizzo's, without bias, and so about zero between two samples of one set."""
    return 2 * _apart(first, second) - _apart(first, first) - _apart(second, second)


def gap_closed(source: Tensor, translated: Tensor, target: Tensor) -> float:
    """From tables of features: the share of the source's distance to the target that goes when half is translated."""
    spread = target.std(0)
    source, translated, target = (rows / (spread + 0.3 * spread.mean() + 1e-6) for rows in (source, translated, target))
    before, after = (energy_distance(rows, target) for rows in (source, translated))
    mixed = (before + after) / 2 - energy_distance(source, translated) / 4
    return (before - mixed) / max(before, LEAST_GAP * _apart(target, target), 1e-6)
