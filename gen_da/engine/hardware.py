"""The device and the precision that work runs in."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn

from gen_da import ranks
from gen_da.errors import InputError

M = TypeVar("M", bound=nn.Module)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool = False

    @classmethod
    def choose(cls, device: str | None = None, precision: str | None = None) -> "Hardware":
        """CUDA when there is one, and bf16 only where it is native: emulated, it is slower than float32."""
        name = (device or ("cuda" if torch.cuda.is_available() else "cpu")).lower()
        cards = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
        present = ["cpu", *(cards if torch.cuda.is_available() else [])]
        if name not in present:
            raise InputError(f"device={device} is not available. This machine has: {', '.join(present)}.")
        chosen = torch.device(name)
        if chosen.type == "cuda":
            chosen = torch.device(
                "cuda", int(os.environ.get("LOCAL_RANK", 0)) if chosen.index is None else chosen.index
            )
            torch.cuda.set_device(chosen)
            torch.backends.cudnn.benchmark = True
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        return cls(chosen, native if precision is None else precision == "bf16")

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.gpu else f"{torch.get_num_threads()} CPU threads"
        processes = f"{ranks.count()} processes of " * (ranks.count() > 1)
        return f"{processes}{name}, {'bf16' if self.bf16 else 'float32'}"

    @property
    def gpu(self) -> bool:
        return self.device.type == "cuda"

    def autocast(self) -> AbstractContextManager:
        # With the cache on, some releases of torch reuse weights cast under no_grad, which then get no gradient.
        return torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False) if self.bf16 else nullcontext()

    def place(self, module: M) -> M:
        return module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def sent(self, values: Tensor) -> Tensor:
        """On the device. From pinned memory the copy does not wait for the work that is queued there."""
        pinned = values.contiguous().pin_memory() if self.gpu and values.is_cpu else values
        return pinned.to(self.device, non_blocking=self.gpu)

    def images(self, batch: Tensor) -> Tensor:
        return self.sent(batch).contiguous(memory_format=torch.channels_last)

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.gpu:
            torch.cuda.manual_seed(seed)

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Draw from `seed`, and leave the caller's random state as it was."""
        with torch.random.fork_rng([self.device] if self.gpu else []):
            self.seed(seed)
            yield

    def wait(self) -> None:
        if self.gpu:
            torch.cuda.synchronize(self.device)
