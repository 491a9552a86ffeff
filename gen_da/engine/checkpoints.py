"""Tensors on disk, and the numbered checkpoints of a training run."""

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


class Checkpoints:
    """The newest few checkpoints in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _saved(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.safetensors"))

    def save(self, done: int, state: Mapping[str, Tensor]) -> None:
        write_tensors(self.folder / f"step-{done:09}.safetensors", state)
        for path in (*self._saved()[:-KEPT], *self.folder.glob(f".step-*{PARTIAL}")):
            path.unlink()

    def latest(self) -> tuple[int, dict[str, Tensor]] | None:
        for path in reversed(self._saved()):
            try:
                return int(path.stem.removeprefix("step-")), read_tensors(path)
            except InputError as error:
                say(f"{error} Going back one checkpoint.")
        return None
