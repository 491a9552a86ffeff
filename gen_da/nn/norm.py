"""Normalisation by an image's own statistics, which the tiles of one image can share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.compiler import is_exporting
from torch.nn.functional import batch_norm, instance_norm

EPSILON = 1e-5


class ImageNorm(nn.Module):
    """Instance norm without parameters.

    In channels_last, `InstanceNorm2d` gives wrong gradients at batch 1, and `GroupNorm(C, C)` is several times slower
    on CPUs than batch norm over a table with one column for each channel of each image, which is the same thing.
    """

    def __init__(self) -> None:
        super().__init__()
        self.sharing = False
        self.statistics: tuple[Tensor, Tensor] | None = None

    def forward(self, x: Tensor) -> Tensor:
        if is_exporting():
            return instance_norm(x, eps=EPSILON)
        if not self.sharing:
            count, channels, height, width = x.shape
            table = x.permute(2, 3, 0, 1).reshape(height * width, count * channels).contiguous()
            normed = batch_norm(table, None, None, training=True, eps=EPSILON).view(height, width, count, channels)
            return normed.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)
        if self.statistics is None:
            variance, mean = torch.var_mean(x.float(), (2, 3), correction=0, keepdim=True)
            scale = (variance + EPSILON).rsqrt()
            self.statistics = scale, -mean * scale
        scale, shift = self.statistics
        return torch.addcmul(shift, x, scale).to(x.dtype)


@contextmanager
def shared_statistics(model: nn.Module, survey: Callable[[], object]) -> Iterator[None]:
    """Within this block `model` normalises with the statistics that it met during `survey()`."""
    norms = [module for module in model.modules() if isinstance(module, ImageNorm)]
    try:
        for norm in norms:
            norm.sharing = True
        if norms:
            survey()
        yield
    finally:
        for norm in norms:
            norm.sharing, norm.statistics = False, None
