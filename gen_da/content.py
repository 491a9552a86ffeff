"""Attaches the content losses that the settings ask for to any translator's phases."""

from contextlib import nullcontext
from dataclasses import replace

import torch
from torch import Tensor

from gen_da.boxes import covered
from gen_da.engine.phase import Losses, Phase, Step
from gen_da.errors import InputError
from gen_da.joint import PrivateStem, evaluating, fitted
from gen_da.nn import losses
from gen_da.sample import Sample
from gen_da.settings import Content
from gen_da.translator import Learned, Translator, Workshop

# A judge that learns from the source alone has no say while its loss there is above this.
JUDGE_READY = 1.0


def training_phases(translator: Translator, workshop: Workshop) -> list[Phase]:
    if not isinstance(translator.settings, Learned):
        return translator.phases(workshop)
    weights = translator.settings.content
    lpips = losses.Lpips(weights.lpips_backbone) if weights.lpips else None
    if weights.class_cycle and not translator.two_way:
        raise InputError("translator.content.class_cycle= needs a two-way translator, such as cyclegan.")
    if (weights.semantic or weights.class_cycle) and workshop.task is not None:
        shared = workshop.joint if weights.judge == "both" else None
        workshop.judge = shared or (workshop.task, workshop.task.network())

    def content(step: Step) -> Losses:
        source, fake, terms = step.source, step.translated, {}
        if weights.masked_pmse and (objects := foreground(source)) is not None:
            terms["masked_pmse"] = weights.masked_pmse * losses.pmse(source.image, fake, objects)
        if weights.pmse:
            terms["pmse"] = weights.pmse * losses.pmse(source.image, fake)
        if weights.correlation:
            terms["correlation"] = weights.correlation * losses.correlation(source.image, fake)
        if weights.mind:
            terms["mind"] = weights.mind * losses.mind(source.image, fake)
        if lpips is not None:
            terms["lpips"] = weights.lpips * lpips(source.image, fake).mean()
        if weights.identity:
            terms["identity"] = weights.identity * _identity(translator, step)
        if workshop.judge and step.index % weights.judge_every == 0:
            if weights.semantic:
                terms["semantic"] = weights.semantic * semantic_loss(workshop, replace(source, image=fake))
            if weights.class_cycle:
                returned = replace(source, image=translator.restore(fake))
                terms["class_cycle"] = weights.class_cycle * semantic_loss(workshop, returned)
        return terms

    def attached(phase: Phase) -> Phase:
        def loss(step: Step) -> Losses:
            own = phase.loss(step)
            fresh = "translated" in step.shared and step.translated.requires_grad
            return own | content(step) if fresh else own

        return replace(phase, loss=loss, uses=[*phase.uses, *([lpips] if lpips else []), *(workshop.joint or ())[1:]])

    phases = [attached(phase) for phase in translator.phases(workshop)]
    own_judge = workshop.judge not in (None, workshop.joint)
    return [*phases, _judge_phase(workshop, weights)] if own_judge else phases


def foreground(batch: Sample) -> Tensor | None:
    """The set's own foreground masks, or else the insides of its boxes."""
    if batch.foreground is None and batch.boxes is not None:
        return covered(batch.boxes, batch.boxes[..., 4] >= 0, *batch.image.shape[2:])
    return batch.foreground


def _identity(translator: Translator, step: Step) -> Tensor:
    """An image already in the domain that a generator draws should come out as it went in."""
    loss = losses.l1(translator.restyle(step.target, step.groups), step.target)
    if translator.two_way:
        loss = loss + losses.l1(translator.restore(step.source.image), step.source.image)
    return loss


def judged(workshop: Workshop, batch: Sample) -> Tensor:
    """The judge's output for a batch of the translator's."""
    assert workshop.judge is not None
    task, judge = workshop.judge
    with evaluating(judge):
        return judge(fitted(batch.image, task), batch.pose)


def semantic_loss(workshop: Workshop, batch: Sample) -> Tensor:
    """The task's own loss on `batch` in the judge's eyes, or zero while the judge is not ready."""
    assert workshop.judge is not None
    task, judge = workshop.judge
    return task.loss(judged(workshop, batch), batch) * getattr(judge, "ready", 1)


def _judge_phase(workshop: Workshop, weights: Content) -> Phase:
    assert workshop.judge is not None
    task, judge = workshop.judge
    judge.register_buffer("ready", torch.tensor(weights.judge == "both"))
    stems = [PrivateStem(judge)] if weights.private_stem and weights.judge == "both" else []

    def learn(step: Step) -> Losses:
        source, seen = step.source, {"source": step.source.image}
        if weights.judge == "both" and "translated" in step.shared:
            seen["translated"] = step.translated
        # One batch, so that the running statistics are those that both halves were normalised with.
        images = torch.cat([fitted(images, task) for images in seen.values()])
        with stems[0].reading(judge, len(source.image)) if stems else nullcontext():
            outputs = judge(images, None if source.pose is None else source.pose.repeat(len(seen), 1))
        terms = {name: task.loss(output, source) for name, output in zip(seen, outputs.chunk(len(seen)), strict=True)}
        if weights.judge == "source":
            judge.get_buffer("ready").copy_(terms["source"] < JUDGE_READY)
        return terms

    return replace(task.phase(judge), name="judge", loss=learn, trains=[judge, *stems], every=weights.judge_every)


def learns_the_source_too(translator: Translator) -> bool:
    """PixelDA's guard against a generator and a task network that agree to swap two classes."""
    content = translator.settings.content if isinstance(translator.settings, Learned) else Content()
    return content.semantic > 0 and content.judge == "both"


def with_private_stem(translator: Translator, workshop: Workshop, phase: Phase, untranslated: int) -> Phase:
    """A joint task network's phase, with its own first layer for the untranslated images if the settings ask."""
    if not (workshop.joint and learns_the_source_too(translator) and translator.settings.content.private_stem):
        return phase
    network = workshop.joint[1]
    stem = PrivateStem(network)

    def learn(step: Step) -> Losses:
        with stem.reading(network, untranslated):
            return phase.loss(step)

    return replace(phase, loss=learn, trains=[*phase.trains, stem])
