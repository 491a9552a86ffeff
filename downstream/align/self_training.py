"""Self-training: a weight-averaged teacher labels plain target images, and the network learns distorted ones.

After Mean Teacher (Tarvainen and Valpola 2017), FixMatch (Sohn et al. 2020), DACS (Tranheden et al. 2021)
and MIC (Hoyer et al. 2023).
"""

import math
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from gen_da.alignment import Alignment, Student, Weighted
from gen_da.engine.phase import Losses, Phase, Step
from gen_da.engine.trainer import follow
from gen_da.nn.augment import close_up, cut_out, patchy, recolour
from gen_da.sample import IGNORE, Sample
from gen_da.settings import Share, Start, Weight, Whole
from gen_da.task import Reading

UNSURE = -1  # in place of a class
SHARE_MOMENTUM = 0.02
WARY = 0.92  # the threshold at first
LISTENING = 25  # steps
SLACK, MOST_SLACK = 1.5, 0.35  # in the logarithm of a share: for each unit of the share, and at most
SMOOTHING = 0.05


def class_mix(source: Sample, target: Sample) -> Sample:
    """Paste about half of each source image's classes, with their true labels, over a target image."""
    assert source.mask is not None and target.mask is not None
    chosen = torch.rand(len(source.mask), IGNORE + 1, device=source.mask.device) < 0.5
    pasted = chosen.gather(1, source.mask.flatten(1).long()).view_as(source.mask) & (source.mask != IGNORE)
    return Sample(source.image.where(pasted[:, None], target.image), mask=source.mask.where(pasted, target.mask))


def littered(images: Tensor, others: Tensor, most: float) -> Tensor:
    """Each image with one of `others` showing through, up to `most` times as strongly, at about its old contrast.

    The other is upside down and wrapped around, so that its middle falls apart into the corners and suggests no class.
    """
    shifts = [round(side * (1 + float(torch.rand(()))) / 3) for side in others.shape[2:]]
    others = others[torch.arange(len(images), device=others.device) % len(others)].flip(2).roll(shifts, (2, 3))
    amount, mean = most * torch.rand(len(images), 1, 1, 1, device=images.device), images.mean((2, 3), keepdim=True)
    mixed = images - mean + amount * (others - others.mean((2, 3), keepdim=True))
    return (mean + mixed * (1 + amount.square()).rsqrt()).clamp(0, 1)


def _shares(labels: Tensor, classes: int) -> Tensor:
    flat = labels.flatten().long().clamp(max=classes)
    counts = torch.zeros(classes + 1, device=flat.device).index_add(0, flat, torch.ones(flat.shape, device=flat.device))
    return counts[:-1] / counts[:-1].sum().clamp(min=1)


class SelfTraining(Alignment):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Weighted):
        start: Start
        alone: Whole
        share: Annotated[float, Field(gt=0, le=1)]
        decay: Share
        threshold: Share
        caution: Whole
        soft: bool
        balance: Share
        temperature: Annotated[float, Field(gt=0, le=1)]
        lift: Share
        class_mix: bool
        colour: Share
        noise: Share
        clutter: Share
        cutout: Share
        patches: Share
        closer: Weight
        litter: Weight

    augmented, supervises = False, True
    shares: Tensor  # of the classes: in the source's labels, in the teacher's of late, and in its first ones
    bias: Tensor

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        self.labels, classes = student.task.problem.labels, student.task.outputs
        self.teacher = deepcopy(student.network).eval().requires_grad_(False)
        self.register_buffer("shares", torch.full((3, classes), 1 / classes))
        self.register_buffer("bias", torch.zeros(classes))

    def begins(self, steps: int) -> int:
        return math.ceil(max(self.settings.start * steps, min(self.settings.alone, 0.5 * steps)))

    def _age(self, step: Step) -> int:
        return step.index - self.begins(step.steps)

    def taught(self, step: Step) -> Sample:
        """The teacher gives up on the target's hardest images, so only true labels can teach what is that hard."""
        if not self.settings.litter or self._age(step) <= 0:
            return step.source
        return replace(step.source, image=littered(step.source.image, step.target, self.settings.litter))

    @torch.no_grad()
    def shown(self, step: Step, target: Sample) -> Sample | None:
        if self._age(step) <= 0:
            return None
        settings, count = self.settings, math.ceil(len(step.target) * self.settings.share)
        task, plain = self.student.task, target.image[:count]
        batch = self._masked(step, plain) if self.labels.masks else task.augment(self._labelled(step, plain))
        image = recolour(batch.image, settings.colour)
        noise, clutter = torch.rand(2, count, 1, 1, 1, device=image.device)
        if settings.clutter:  # a faint copy of another image, upside down so that it suggests no class
            other = image.roll(1, 0).flip(2)
            image = image + settings.clutter * clutter * (other - other.mean((2, 3), keepdim=True))
        if settings.noise:
            image = image + settings.noise * noise * torch.randn(image.shape, device=image.device)
        mean = image.mean((2, 3), keepdim=True)
        return replace(batch, image=patchy(cut_out(image, settings.cutout, mean), settings.patches, mean))

    def _labelled(self, step: Step, images: Tensor) -> Sample:
        task, output = self.student.task, self.teacher(images).float()
        if self.labels.boxes or not self.labels.classes:
            return task.pseudo_labelled(output, Sample(images))
        self.shares[1].lerp_(output.softmax(1).mean(0), SHARE_MOMENTUM)
        # Classes that the teacher gives less often than the source has them are favoured, against collapse.
        favour = self.settings.balance * ((self.shares[0] + 1e-4) / (self.shares[1] + 1e-4)).log()
        step.shared["odds"] = (output + favour).softmax(1)
        confidence, classes = step.shared["odds"].max(1)
        wary = 1 - max(0, self._age(step)) / (min(self.settings.caution, step.steps / 5) + 1)
        threshold = self.settings.threshold + max(0.0, wary) * max(0.0, WARY - self.settings.threshold)
        return Sample(images, label=classes.masked_fill(confidence < threshold, UNSURE))

    def _masked(self, step: Step, images: Tensor) -> Sample:
        """The mask holds the pasted labels, and `step.shared["odds"]` the teacher's probabilities for the rest.

        Hard labels make thin and rare classes either swell or vanish, a little more with each round.
        """
        batch = self.student.task.augment(Sample(images))
        logits = self.teacher(batch.image).float().contiguous() + self.bias[:, None, None]
        odds = (logits / self.settings.temperature).softmax(1)
        image, step.shared["odds"] = close_up([batch.image, odds], self.settings.closer)
        self._hold(_shares(logits[..., ::2, ::2].max(1).indices, len(self.bias)), self._age(step))
        batch = Sample(image, mask=torch.full_like(image[:, 0], IGNORE, dtype=torch.uint8))
        pasted = step.source.rows(-len(images))
        return class_mix(pasted, batch) if self.settings.class_mix else batch

    def _hold(self, shares: Tensor, age: int) -> None:
        """Bias the teacher so that a class's share can move from where it began towards the source's, and not away.

        A large class has some slack: it neither swells nor vanishes, and its first share holds the first mistakes.
        """
        self.shares[1].lerp_(shares, max(1 / age, 1 / LISTENING))
        if age <= LISTENING:
            self.shares[2] = self.shares[1]
            return
        source, now, first = (self.shares + 1e-3).log()
        slack = (SLACK * self.shares[2]).clamp(max=MOST_SLACK)
        wanted = now.clamp(source.minimum(first) - slack, source.maximum(first) + slack)
        self.bias.mul_(0.997).add_(0.03 * (wanted - now).clamp(-1, 1))

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        output = reading.output.float()
        if shown.label is not None and self.settings.soft:
            each = cross_entropy(output, step.shared["odds"], reduction="none") * (shown.label != UNSURE)
        elif shown.label is not None:
            each = cross_entropy(output, shown.label, ignore_index=UNSURE, reduction="none", label_smoothing=SMOOTHING)
        elif shown.mask is not None:
            weights = self.student.task.class_weights(self.shares[0])
            weights = (weights / (weights * self.shares[0]).sum())[:, None, None]
            mask, classes = shown.mask[:, None], torch.arange(len(weights), device=output.device)[:, None, None]
            each = cross_entropy(
                output.contiguous(),
                (step.shared["odds"] * weights**self.settings.lift).where(mask == IGNORE, (mask == classes) * weights),
            )
        else:
            each = self.student.task.loss(output, shown)
        return {"self_training": each.mean()}

    def phases(self) -> list[Phase]:
        def teach(step: Step) -> Losses:
            if (labels := step.source.mask if self.labels.masks else step.source.label) is not None:
                self.shares[0].lerp_(_shares(labels, self.shares.shape[1]), max(1 / (step.index + 1), SHARE_MOMENTUM))
            if self._age(step) <= 0:
                self.shares[1] = self.shares[0]
            follow(self.teacher, self.student.network, max(10 / (step.index + 10), 1 - self.settings.decay))
            return {}

        # Two stretches, so that a budget times the cheap steps before the start and the dear ones after it.
        start = self.settings.start
        return [Phase("teacher", teach, [], None, stop=start), Phase("teacher", teach, [], None, start=start)]
