"""Randomness as a function of position, so that resuming needs a step count and no generator state."""

from hashlib import blake2b


def derive(*position: int | str) -> int:
    return int.from_bytes(blake2b("/".join(map(str, position)).encode(), digest_size=7).digest())
