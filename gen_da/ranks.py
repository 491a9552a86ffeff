"""The processes that torchrun starts for one job. With a single process, nothing here does anything.

All of them run the same code in the same order, and share a file system. The first, the leader, writes what there is
only one of.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch import distributed as dist

from gen_da.errors import InputError, RunError
from gen_da.progress import console

T = TypeVar("T")


@contextmanager
def joined() -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    dist.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    console.quiet = not leading()
    try:
        yield
    finally:
        dist.destroy_process_group()


def count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if count() > 1 else 0


def leading() -> bool:
    return rank() == 0


def gathered(value: T) -> list[T]:
    """Every process's value, in their order."""
    values: list[Any] = [value] * count()
    if count() > 1:
        dist.all_gather_object(values, value)
    return values


def agreed(value: T) -> T:
    """The leader's value."""
    return gathered(value if leading() else None)[0]  # type: ignore[return-value]


def by_leader(work: Callable[[], T]) -> T:
    """Once all have come this far the leader does the work, and all get its result or its error."""
    if count() == 1:
        return work()
    gathered(None)
    result = failure = None
    try:
        result = work() if leading() else None
    except (InputError, RunError, OSError) as error:
        failure = error
    result, failure = agreed((result, failure))
    if failure:
        raise failure
    return result  # type: ignore[return-value]


def share(items: Iterable[T]) -> Iterator[T]:
    """This process's part of the items."""
    return islice(items, rank(), None, count())


def in_order(results: Iterable[T]) -> Iterator[T]:
    """From each process's results for its `share`, all the results in the items' order."""
    own = iter(results)
    while turn := [result for result in gathered(next(own, None)) if result is not None]:
        yield from turn


def average(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its mean over the processes, in one exchange."""
    if count() > 1 and tensors:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        dist.all_reduce(flat)
        parts = flat.div_(count()).split([tensor.numel() for tensor in tensors])
        torch._foreach_copy_(
            list(tensors), [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]
        )
