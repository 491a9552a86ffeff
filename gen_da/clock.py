"""The wall clock that `budget=` is measured on. Downloads do not count."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

DEFAULT_SECONDS = 600.0

_excused = 0.0


def now() -> float:
    return time.monotonic() - _excused


@contextmanager
def off_the_clock() -> Iterator[None]:
    global _excused
    start = time.monotonic()
    try:
        yield
    finally:
        _excused += time.monotonic() - start


class Clock:
    def __init__(self, budget: float | None, start: float | None = None) -> None:
        self.budget = budget or DEFAULT_SECONDS
        self.start = now() if start is None else start

    @property
    def spent(self) -> float:
        return now() - self.start

    @property
    def left(self) -> float:
        return self.budget - self.spent
