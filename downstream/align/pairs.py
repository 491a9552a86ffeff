"""Pair alignment (Tzeng et al. 2018): an image and its translation get the same features."""

from dataclasses import replace

from gen_da.alignment import Alignment
from gen_da.engine.phase import Losses, Step
from gen_da.nn.losses import relative_error
from gen_da.sample import Sample, joined
from gen_da.task import Reading


class Pairs(Alignment):
    restyles, augmented = True, False

    def paired(self, batch: Sample, reverse: bool = False) -> Sample:
        """Half of a batch, and then the same half through the translator."""
        half = batch.rows(0, (len(batch.image) + 1) // 2)
        return joined([half, replace(half, image=self.student.restyled(half.image, reverse=reverse))])

    def taught(self, step: Step) -> Sample:
        return self.paired(step.source)

    def shown(self, step: Step, target: Sample) -> Sample | None:
        return None

    def own_losses(self, step: Step, source: Reading) -> Losses:
        original, translated = source.features.float().chunk(2)
        return {"pairs": step.ramp * relative_error(translated, original.detach())}
