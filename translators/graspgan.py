"""GraspGAN's generator (Bousmalis et al. 2018): a U-Net that must also draw the source's masks."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from gen_da.content import foreground
from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.blocks import conv
from gen_da.nn.pixels import with_channels
from gen_da.nn.resnet_generator import Shape
from gen_da.sample import IGNORE, Sample
from gen_da.settings import Weight
from gen_da.translator import Gan, Workshop

from .one_way import OneWay


def mask_loss(drawn: Tensor, batch: Sample) -> Tensor:
    """The squared error of a map for each class of the masks, or of one for the foreground."""
    if batch.mask is None:
        objects = foreground(batch)
        assert objects is not None
        return mse_loss(drawn, objects[:, None].float())
    mask, classes = batch.mask[:, None], torch.arange(drawn.shape[1], device=drawn.device)[:, None, None]
    return ((drawn - (mask == classes).float()).square() * (mask != IGNORE)).sum(1).mean()


class GraspGAN(OneWay):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Gan):
        generator: Shape
        mask: Weight

    def phases(self, workshop: Workshop) -> list[Phase]:
        settings, adversary = self.settings, workshop.adversary(self.settings)
        labels = workshop.task.problem.labels if workshop.task else None
        maps = (len(labels.classes) if labels.masks else int(labels.boxes or labels.foreground)) if labels else 0
        heads = [conv(self.generator.widths[0], maps)] if maps and settings.mask else []

        def generate(step: Step) -> Losses:
            image = with_channels(step.source.image, self.channels)
            last = self.generator.last_features(image)
            step.translated = self.generator.painted(last, image)
            losses = {"adversarial": adversary.fool(step.translated)}
            for head in heads:
                drawn = head(last).float()[..., : image.shape[2], : image.shape[3]]
                losses["mask"] = settings.mask * mask_loss(drawn, step.source)
            return losses

        # PMSE and the task's anchor are content losses.
        return [Phase("generator", generate, [self, *heads], settings.optimizer), adversary.phase(settings.optimizer)]
