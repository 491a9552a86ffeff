"""Appearance adaptation (Zhang et al. 2018): its own deep features, and the target's mean Gram matrices."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.backbones import FrozenEncoder
from gen_da.nn.losses import gram, relative_error
from gen_da.nn.resnet_generator import Shape
from gen_da.settings import Weight
from gen_da.translator import Learned, Workshop

from .one_way import OneWay


class MeanGrams(nn.Module):
    """Of all the images that it has been shown, at each level."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        for level, width in enumerate(widths):
            self.register_buffer(f"level{level}", torch.zeros(width, width))

    @torch.no_grad()
    def forward(self, levels: list[Tensor], index: int) -> list[Tensor]:
        pairs = zip(self.buffers(), levels, strict=True)
        return [mean.lerp_(gram(features).mean(0), 1 / (index + 1)) for mean, features in pairs]


class Gram(OneWay):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Learned):
        generator: Shape
        encoder: str
        pretrained: bool
        weights: Path | None
        levels: Annotated[int, Field(ge=1, le=4)]
        style: Weight

    appetite = 1.0

    def phases(self, workshop: Workshop) -> list[Phase]:
        settings = self.settings
        encoder = FrozenEncoder(settings.encoder, settings.levels, settings.pretrained, settings.weights)
        means = MeanGrams(encoder.widths)

        def generate(step: Step) -> Losses:
            step.translated = self.restyle(step.source.image)
            features, wanted = encoder(step.translated), means(encoder(step.target), step.index)
            style = [relative_error(gram(ours).mean(0), theirs) for ours, theirs in zip(features, wanted, strict=True)]
            content = relative_error(features[-1].float(), encoder(step.source.image)[-1].float())
            return {"content": content, "style": settings.style * torch.stack(style).mean()}

        return [Phase("generator", generate, [self], settings.optimizer, uses=[encoder, means])]
