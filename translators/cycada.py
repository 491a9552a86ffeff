"""CyCADA's pixel stage (Hoffman et al. 2018): CycleGAN, where a source task network must read both ways alike."""

from dataclasses import dataclass

import torch

from gen_da.content import judged, semantic_loss
from gen_da.engine.phase import Losses, Step
from gen_da.sample import Sample
from gen_da.settings import Weight
from gen_da.translator import Workshop

from .cyclegan import CycleGAN


class CyCADA(CycleGAN):
    @dataclass(frozen=True, kw_only=True)
    class Settings(CycleGAN.Settings):
        target_semantic: Weight

    needs_labels = True

    def constraints(self, workshop: Workshop, step: Step) -> Losses:
        """Adds the target's half of the semantic loss. The source's half, with true labels, is a content loss."""
        losses, weight = super().constraints(workshop, step), self.settings.content.semantic
        if workshop.judge:
            # Target images have no head pose. Any will do, as long as both readings get the same one.
            reversed_batch = Sample(step.shared["reversed"], pose=step.source.pose)
            with torch.no_grad():
                output = judged(workshop, Sample(step.target, pose=step.source.pose))
            guessed = workshop.judge[0].pseudo_labelled(output, reversed_batch)
            share = self.settings.target_semantic
            losses["target_semantic"] = share * weight * semantic_loss(workshop, guessed)
        return losses
