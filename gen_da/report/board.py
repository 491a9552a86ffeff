"""TensorBoard: losses and sample grids."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from gen_da import ranks
from gen_da.progress import say

FOLDER = "tensorboard"


class Board:
    def __init__(self, writer: SummaryWriter) -> None:
        self.writer = writer

    def scalars(self, values: Mapping[str, float], step: int) -> None:
        for name, value in values.items():
            self.writer.add_scalar(name, value, step)

    def images(self, grids: Mapping[str, Tensor], step: int) -> None:
        for name, grid in grids.items():
            self.writer.add_image(f"samples/{name}", grid, step)

    def hparams(self, translator: str, results: Mapping[str, float]) -> None:
        values = {f"compare/{name}": value for name, value in results.items()}
        self.writer.add_hparams({"translator": translator}, values, run_name=translator)

    def embedding(self, features: Tensor, names: Sequence[str]) -> None:
        with redirect_stdout(None):  # it prints a warning when a continued run writes it again
            self.writer.add_embedding(features, list(names), tag="features")


@contextmanager
def open_board(out: Path, name: str) -> Iterator[Board]:
    """One TensorBoard run per stage or arm, all under `out`. Only the leader's is kept."""
    place = nullcontext(out / FOLDER) if ranks.leading() else TemporaryDirectory()
    with place as folder, SummaryWriter(Path(folder, name), flush_secs=10) as writer:
        yield Board(writer)


def announce(out: Path) -> None:
    say(f"Watch it with: tensorboard --logdir {shlex.quote(str(out / FOLDER))}")
