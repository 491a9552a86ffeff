"""Whose statistics normalise an image: its own, which its tiles can share, or those of a part of its batch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_exporting
from torch.nn.functional import batch_norm, instance_norm
from torch.overrides import TorchFunctionMode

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


class LeadingStatistics(TorchFunctionMode):
    """Within this block, batch norm measures only the first `leading` of `total` images, and normalises all by them.

    It replaces the function and not the layers, some of which hold an activation too.
    """

    def __init__(self, leading: int, total: int) -> None:
        super().__init__()
        self.leading, self.total = leading, total

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not batch_norm or not kwargs["training"] or len(args[0]) != self.total:
            return func(*args, **kwargs or {})
        first, rest = args[0].tensor_split([self.leading])
        variance, mean = torch.var_mean(first.float(), (0, *range(2, first.ndim)), correction=0)
        scale = (variance + kwargs["eps"]).rsqrt() * (1 if kwargs["weight"] is None else kwargs["weight"])
        shift = (0 if kwargs["bias"] is None else kwargs["bias"]) - mean * scale
        shape = (-1, *[1] * (first.ndim - 2))
        following = torch.addcmul(shift.view(shape), rest, scale.view(shape)).to(rest.dtype)
        return torch.cat([func(first, *args[1:], **kwargs), following])
