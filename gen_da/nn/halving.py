"""3 x 3 convolution of stride 2 and its transpose, with the weights' gradient as a matrix product.

On large channels_last maps in float32, oneDNN takes three times as long for that gradient as for the convolution.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d, conv_transpose2d, pad


def _weight_gradient(fine: Tensor, coarse: Tensor) -> Tensor:
    patches = pad(fine, (1, 1, 1, 1)).unfold(2, 3, 2).unfold(3, 3, 2).permute(4, 0, 2, 3, 5, 1)
    cells = coarse.movedim(1, 3).flatten(0, 2).T
    rows = [cells @ row.reshape(cells.shape[1], -1) for row in patches]
    return torch.stack(rows, 1).unflatten(2, (3, -1)).movedim(3, 1)


class Halving(torch.autograd.Function):
    """The larger map must have even sides."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None, transposed: bool) -> Tensor:
        context.save_for_backward(x, weight)
        context.transposed = transposed
        return conv_transpose2d(x, weight, bias, 2, 1, 1) if transposed else conv2d(x, weight, bias, 2, 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), wanted = context.saved_tensors, context.needs_input_grad
        maps = (gradient, x) if context.transposed else (x, gradient)
        return (
            Halving.apply(gradient, weight, None, not context.transposed) if wanted[0] else None,
            _weight_gradient(*maps) if wanted[1] else None,
            gradient.sum((0, 2, 3)) if wanted[2] else None,
            None,
        )
