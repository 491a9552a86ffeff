"""Cheap measures of how images look, which need no pretrained network."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pixel_unshuffle

from gen_da.nn.pixels import padded, with_channels

PROJECTIONS = 64


def casts(images: Tensor) -> Tensor:
    """A row for each image: how far its mean colour is from grey."""
    images = images.float()
    return 2 * (images.mean((2, 3)) - images.mean((1, 2, 3))[:, None])


def looks(images: Tensor) -> Tensor:
    """A row for each image: its colour and contrast, and its usual and its strong slopes at three scales."""
    images = padded(images.float(), 4, least=8)
    spreads = [images.var((2, 3), correction=0).add(1e-6).sqrt()]
    for scale in (1, 2, 4):
        grey = with_channels(avg_pool2d(images, scale) if scale > 1 else images, 1)
        slopes = torch.cat([grey.diff(dim=axis).flatten(2) for axis in (2, 3)], 2)
        usual = slopes.abs().add(0.004).log().mean(2).exp()  # flat areas decide it, so it tells grain from detail
        spreads += [2 * usual, slopes.square().square().mean(2).add(1e-10) ** 0.25]
    return torch.cat([images.mean((1, 2, 3))[:, None], casts(images), (torch.cat(spreads, 1) + 0.02).log() / 5], 1)


def levels(images: Tensor) -> Tensor:
    """A row for each drawing: the tones of its ink and its ground, however much of it each covers."""
    ordered = images.float().flatten(2).sort().values
    darkest, dark, middle, light, lightest = (
        ordered[..., round(share * (ordered.shape[2] - 1))] for share in (0.01, 0.2, 0.5, 0.8, 0.99)
    )
    ground = dark.where(middle - dark < light - middle, light)
    return torch.cat([darkest, ground, lightest], 1)


def sliced_distance(first: Tensor, second: Tensor) -> Tensor:
    """The Wasserstein distance between two equally long lists of rows, averaged over random directions."""
    directions = torch.randn(first.shape[1], PROJECTIONS, device=first.device)
    ours, theirs = ((rows[:, :, None] * directions).sum(1).sort(0).values for rows in (first, second))
    return ((ours - theirs).abs() / directions.norm(dim=0)).mean()


class RunningDistance(nn.Module):
    """`sliced_distance` as a loss, with the last `memory` rows of both sides counted too.

    Between a few rows alone, chance decides which are paired, and the loss is least when all of them are average.
    """

    past: Tensor

    def __init__(self, memory: int, width: int) -> None:
        super().__init__()
        self.register_buffer("past", torch.zeros(2, memory, width), persistent=memory > 0)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Scaled so that each fresh row pulls as hard whatever the memory."""
        rows = torch.cat([torch.stack([first, second]), self.past], 1)
        self.past.copy_(rows.detach()[:, : self.past.shape[1]])
        return sliced_distance(*rows) * rows.shape[1] / len(first)


def _patches(images: Tensor, scale: int) -> Tensor:
    """Rows of 4 x 4 pixels, less their mean."""
    cut = pixel_unshuffle(avg_pool2d(padded(images, 4 * scale), scale), 4).movedim(1, -1).flatten(0, 2)
    cut = cut[:: len(cut) // 4096 + 1]
    return 4 * (cut - cut.mean(1, keepdim=True))


def distance(first: Tensor, second: Tensor) -> Tensor:
    """Between two batches of one shape: by the images' looks, and by their patches at two scales."""
    rows = [(looks(images), _patches(images, 1), _patches(images, 2)) for images in (first, second)]
    return torch.stack([sliced_distance(*pair) for pair in zip(*rows, strict=True)]).mean()


def variety(images: Tensor) -> float:
    """How much the images' looks differ from one another."""
    return float(looks(images).var(0, correction=0).sum().sqrt())
