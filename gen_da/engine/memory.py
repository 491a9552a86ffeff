"""Refuses a training step that will not fit in memory, before the system kills the process for it."""

import os
from contextlib import AbstractContextManager

import psutil
import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks

from gen_da.errors import TOO_LARGE, InputError


def require(size: int, device: torch.device) -> None:
    if device.type == "cuda":
        room = torch.cuda.get_device_properties(device).total_memory
    else:
        room = psutil.virtual_memory().total // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if size > room:
        raise InputError(f"A training step needs more than the {room / 2**30:.0f} GB of memory there is. {TOO_LARGE}")


def watched() -> AbstractContextManager:
    """Counts what the host keeps for the backward pass, which needs about half as much again."""
    sizes: dict[int, int] = {}

    def keep(tensor: Tensor) -> Tensor:
        if tensor.is_cpu:
            storage = tensor.untyped_storage()
            sizes[storage.data_ptr()] = storage.nbytes()
            if storage.nbytes() > 2**24:
                require(sum(sizes.values()) * 3 // 2 + 4 * storage.nbytes(), tensor.device)
        return tensor.detach()

    return saved_tensors_hooks(keep, lambda tensor: tensor)
