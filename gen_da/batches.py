"""Groups a set's images into batches of one size."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def equal_sizes(sizes: Any, indices: Iterable[int], most: Callable[[int, int], int]) -> Iterator[list[int]]:
    """Lists of indices that share a (height, width) in `sizes`, each at most `most(height, width)` long."""
    by_size: dict[tuple[int, int], list[int]] = defaultdict(list)
    for index in indices:
        height, width = sizes[index]
        by_size[int(height), int(width)].append(index)
    for size, members in by_size.items():
        count = max(1, most(*size))
        yield from (members[start : start + count] for start in range(0, len(members), count))
