"""Tensors on disk, and the numbered checkpoints of a training run."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from gen_da.errors import InputError
from gen_da.files import PARTIAL, atomic
from gen_da.progress import say

FORMAT = 1
KEPT = 3


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    # Copies, because safetensors takes neither channels_last nor tensors that share memory.
    copies = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }
    with atomic(path) as temporary:
        temporary.write_bytes(save(copies, metadata={"gen-da": str(FORMAT)}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        with safe_open(path, "pt") as file:
            if int((file.metadata() or {}).get("gen-da", FORMAT)) > FORMAT:
                raise InputError(f"{path} was written by a newer gen-da. Upgrade gen-da.")
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"{path} is missing or damaged: {error}") from error


def _checksum(state: Mapping[str, Tensor]) -> Tensor:
    total = 0
    for name in sorted(state):
        total = zlib.crc32(state[name].detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data, total)
    return torch.tensor(total)


def write_checked(path: Path, state: Mapping[str, Tensor]) -> None:
    write_tensors(path, {**state, "checksum": _checksum(state)})


def read_checked(path: Path) -> dict[str, Tensor] | None:
    """What `write_checked` wrote, or None with a message if it has been damaged."""
    try:
        state = read_tensors(path)
        if state.pop("checksum", None) == _checksum(state):
            return state
        say(f"{path} is damaged, and is passed over.")
    except InputError as error:
        if error.__cause__ is None:  # it is sound, and newer
            raise
        say(f"{error} It is passed over.")
    return None


class Checkpoints:
    """The newest few checkpoints in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _saved(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.safetensors"))

    def save(self, done: int, state: Mapping[str, Tensor]) -> None:
        write_checked(self.folder / f"step-{done:09}.safetensors", state)
        for path in (*self._saved()[:-KEPT], *self.folder.glob(f".step-*{PARTIAL}")):
            path.unlink()

    def latest(self) -> tuple[int, dict[str, Tensor]] | None:
        for path in reversed(self._saved()):
            if state := read_checked(path):
                return int(path.stem.removeprefix("step-")), state
        return None
