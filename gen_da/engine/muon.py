"""Muon (Jordan et al. 2024): each weight matrix moves along its orthogonalised momentum.

torch's own takes only two-dimensional parameters, which leaves out convolutions.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ROUNDS = 4


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with the same singular vectors, and all but its faintest singular values near 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.mT if tall else matrix
    x = x / (x.norm() + 1e-7)
    a, b, c = NEWTON_SCHULZ
    if x.dtype == torch.float32 and x.shape[1] > 2 * len(x):
        # The same rounds on the small Gram matrix alone, for which bf16 is too coarse.
        gram = x @ x.mT
        total = identity = torch.eye(len(x), device=x.device)
        for left in reversed(range(ROUNDS)):
            factor = torch.addmm(a * identity + b * gram, gram, gram, alpha=c)
            total = factor if total is identity else factor @ total
            if left:
                gram = factor @ gram @ factor
        x = total @ x
    else:
        for _ in range(ROUNDS):
            gram = x @ x.mT
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


class Muon(torch.optim.Optimizer):
    """Its steps are scaled to the size of Adam's (Liu et al. 2025), so that both can share a learning rate."""

    def __init__(self, groups: Iterable[dict[str, Any]], momentum: float, weight_decay: float, bf16: bool) -> None:
        super().__init__(groups, {"lr": 0.0, "momentum": momentum, "weight_decay": weight_decay})
        self.dtype = torch.bfloat16 if bf16 else torch.float32

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                if not (state := self.state[weight]):
                    state["momentum"] = torch.zeros_like(weight)
                state["momentum"].lerp_(weight.grad, 1 - group["momentum"])
                # With the inputs last, a channels_last kernel is a matrix without being copied.
                ahead = weight.grad.lerp(state["momentum"], group["momentum"]).movedim(1, -1)
                matrix = orthogonalised(ahead.flatten(1).to(self.dtype))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                size = 0.2 * max(matrix.shape) ** 0.5
                weight.add_(matrix.reshape(ahead.shape).movedim(-1, 1), alpha=-group["lr"] * size)
