"""Finds a change that is confined to one small part of an image, as a pasted object is and a style is not."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from gen_da.engine.view import shrunk
from gen_da.nn.pixels import resize, softened

SIDE = 32
PART = 0.45  # of each side
ROUNDS = 4
GRAIN = 0.02  # errors below this are not told apart
ALONE = 5.5  # times the error of the rest
PLAIN = 0.6  # times the image's contrast


def _retoned(before: Tensor, after: Tensor) -> Tensor:
    """The change of tone, colour and sharpness that brings most pixels of `before` closest to `after`."""
    terms = torch.cat([torch.ones_like(before[:, :1]), before, before.square(), softened(before)], 1).flatten(2)
    wanted, weights = after.flatten(2), torch.ones(())
    for _ in range(ROUNDS):
        weighted = terms * weights
        steadied = weighted @ terms.mT + 1e-2 * torch.eye(terms.shape[1])
        fitted = torch.linalg.solve(steadied, weighted @ wanted.mT).mT @ terms
        errors = (wanted - fitted).square().mean(1, keepdim=True)
        weights = 1 / (1 + errors / (errors.median(2, keepdim=True).values + GRAIN**2))
    return fitted.view_as(after)


def stray(before: Tensor, after: Tensor) -> Tensor:
    """Above 1 where the part that retoning explains least stands out from the rest, and is not faint."""
    size = shrunk(after.shape[2], after.shape[3], SIDE)
    before, after = (resize(images.float(), size).contiguous() for images in (before, after))
    retoned = _retoned(before, after)
    errors = (after - retoned).square().mean(1, keepdim=True)
    height, width = (max(1, round(PART * side)) for side in size)
    part, share = avg_pool2d(errors, (height, width), 1).amax((1, 2, 3)), height * width / (size[0] * size[1])
    rest = ((errors.mean((1, 2, 3)) - share * part) / max(1 - share, PART)).clamp(min=0)
    contrast = retoned.var((2, 3), correction=0).mean(1)
    return (part / torch.maximum(ALONE**2 * (rest + GRAIN**2), PLAIN**2 * (contrast + GRAIN**2))).sqrt()
