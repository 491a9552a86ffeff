"""Deep CORAL (Sun and Saenko 2016): both domains' features get the same covariance."""

from torch import Tensor

from gen_da.alignment import Alignment
from gen_da.engine.phase import Losses, Step
from gen_da.sample import Sample
from gen_da.task import Reading


def covariance(rows: Tensor) -> Tensor:
    centred = rows - rows.mean(0)
    return (centred.T @ centred).float() / max(1, len(rows) - 1)


def coral(source: Tensor, target: Tensor) -> Tensor:
    return (covariance(source) - covariance(target)).square().mean() / 4


class Coral(Alignment):
    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        return {"coral": coral(source.rows(), reading.rows())}
