"""Attaches the content losses that the settings ask for to any translator's phases."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.func import functional_call

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn import losses
from gen_da.nn.pixels import with_channels
from gen_da.sample import Sample
from gen_da.settings import Content
from gen_da.translator import Learned, Translator, Workshop

# A judge that learns from the source alone has no say while its loss there is above this.
JUDGE_READY = 1.0


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Keep a network's batch statistics out of another network's update."""
    module.eval()
    try:
        yield
    finally:
        module.train()


def training_phases(translator: Translator, workshop: Workshop) -> list[Phase]:
    phases = translator.phases(workshop)
    if not isinstance(translator.settings, Learned):
        return phases
    weights = translator.settings.content
    lpips = losses.Lpips(weights.lpips_backbone) if weights.lpips else None
    semantic = weights.semantic > 0 and workshop.task is not None

    def content(step: Step) -> Losses:
        source, fake, terms = step.source, step.translated, {}
        if weights.masked_pmse and source.foreground is not None:
            terms["masked_pmse"] = weights.masked_pmse * losses.pmse(source.image, fake, source.foreground)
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
        if semantic:
            terms["semantic"] = weights.semantic * semantic_loss(workshop, replace(source, image=fake))
        return terms

    def attached(phase: Phase) -> Phase:
        def loss(step: Step) -> Losses:
            own = phase.loss(step)
            fresh = "translated" in step.shared and step.translated.requires_grad
            return own | content(step) if fresh else own

        return replace(phase, loss=loss, uses=[*phase.uses, *([lpips] if lpips else [])])

    phases = [attached(phase) for phase in phases]
    return [*phases, _judge_phase(workshop, weights)] if semantic else phases


def _identity(translator: Translator, step: Step) -> Tensor:
    """An image already in the domain that a generator draws should come out as it went in."""
    loss = losses.l1(translator.restyle(step.target), step.target)
    if translator.two_way:
        source = with_channels(step.source.image, translator.context.target_channels)
        loss = loss + losses.l1(translator.reverse(source, translator.noise(source)), step.source.image)
    return loss


def semantic_loss(workshop: Workshop, batch: Sample) -> Tensor:
    """The task's own loss on `batch` in the judge's eyes, or zero while the judge is not ready."""
    assert workshop.task is not None
    with evaluating(workshop.judge):
        loss = workshop.task.loss(workshop.judge(batch.image, batch.pose), batch)
    return loss * workshop.judge.get_buffer("ready")


def _judge_phase(workshop: Workshop, weights: Content) -> Phase:
    task, judge = workshop.task, workshop.judge
    assert task is not None
    judge.register_buffer("ready", torch.tensor(weights.judge == "both"))
    name, first = next((name, layer) for name, layer in judge.named_modules() if isinstance(layer, nn.Conv2d))
    private = [deepcopy(first)] if weights.private_stem else []

    def learn(step: Step) -> Losses:
        source = replace(step.source, image=with_channels(step.source.image, task.problem.channels))
        stem: dict[str, Tensor] = {
            f"{name}.{key}": value for layer in private for key, value in layer.named_parameters()
        }
        if weights.judge == "source" or "translated" not in step.shared:
            terms = {"source": task.loss(functional_call(judge, stem, (source.image, source.pose)), source)}
        else:
            fake = with_channels(step.translated, task.problem.channels)
            if private:
                outputs = functional_call(judge, stem, (source.image, source.pose)), judge(fake, source.pose)
            else:  # one batch, so that the running statistics are those that both halves were normalised with
                pose = None if source.pose is None else source.pose.repeat(2, 1)
                outputs = judge(torch.cat([source.image, fake]), pose).chunk(2)
            terms = {"source": task.loss(outputs[0], source), "translated": task.loss(outputs[1], source)}
        if weights.judge == "source":
            judge.get_buffer("ready").copy_(terms["source"] < JUDGE_READY)
        return terms

    return replace(task.phase(judge), name="judge", loss=learn, trains=[judge, *private])
