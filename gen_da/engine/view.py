"""The scale and size at which a network meets images."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from gen_da.nn.pixels import resize
from gen_da.sample import Sample


def shrunk(height: int, width: int, resolution: int | None) -> tuple[int, int]:
    """The size of an image whose short side is at most `resolution`."""
    factor = min(1.0, resolution / min(height, width)) if resolution else 1.0
    return round(height * factor), round(width * factor)


@dataclass(frozen=True)
class View:
    size: tuple[int, int]  # of a training image: height, width
    whole: bool  # each image is resized to `size`; otherwise `size` is a crop
    resolution: int | None = None  # the short side to which larger images are shrunk

    def __str__(self) -> str:
        scale = f" of images shrunk to a short side of {self.resolution}" if self.resolution else ""
        return f"{self.size[1]}x{self.size[0]} " + ("images" if self.whole else f"crops{scale}")

    def frame_size(self, height: int, width: int) -> tuple[int, int]:
        """The working size of an image. One too small to give a crop is enlarged until it does."""
        if self.whole:
            return self.size
        height, width = shrunk(height, width, self.resolution)
        factor = max(1.0, self.size[0] / height, self.size[1] / width)
        return round(height * factor), round(width * factor)

    def frame(self, sample: Sample) -> Sample:
        """The sample at its working size, labels included."""
        height, width = sample.image.shape[-2:]
        size = self.frame_size(height, width)
        if size == (height, width):
            return sample

        def nearest(labels: Tensor) -> Tensor:
            return interpolate(labels[None, None].byte(), size, mode="nearest-exact")[0, 0].to(labels.dtype)

        factors = torch.tensor([size[1] / width, size[0] / height])
        moved = sample.moved(maps=nearest, points=lambda points: points * factors)
        return replace(moved, image=resize(sample.image[None], size)[0])
