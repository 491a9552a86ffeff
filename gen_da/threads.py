"""Decoding and encoding beside the computation, with bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

THREADS = min(16, os.cpu_count() or 1)


def in_background(work: Callable[[A], B], items: Iterable[A], ahead: int = THREADS) -> Iterator[B]:
    """`map`, in order, with up to `ahead` items being worked on in threads."""
    with ThreadPoolExecutor(ahead) as pool:
        running: deque[Future[B]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
