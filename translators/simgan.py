"""SimGAN (Shrivastava et al. 2017): a refiner held near its input, against a critic of small patches."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.blocks import Residual, conv, normal_weights
from gen_da.nn.losses import l1
from gen_da.nn.pixels import SMALL, padded, paint, signed
from gen_da.settings import Count, Weight
from gen_da.translator import Context, Gan, Noise, Translator, Workshop

Pretraining = Annotated[float, Field(ge=0, lt=0.5)]


def feature_map(kind: str, image: Tensor) -> Tensor:
    """What self-regularisation compares: the pixels, the mean of the channels, or the derivatives of that mean."""
    if kind == "identity":
        return image
    mean = image.mean(1, keepdim=True)
    return mean if kind == "mean" else torch.cat([mean.diff(dim=2).flatten(1), mean.diff(dim=3).flatten(1)], 1)


class SimGAN(Translator):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Gan):
        architecture: Literal["light", "paper"]
        width: Count | None
        blocks: Count
        residual: bool | None
        regularisation: Weight
        features: Literal["identity", "mean", "derivatives"]
        refiner_steps: Count
        pretrain_refiner: Pretraining
        pretrain_critic: Pretraining

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        width = settings.width or 32 * min(context.effort, 2)
        blocks = [
            layer for _ in range(settings.blocks) for layer in (Residual(width, nn.Identity, "reflect"), nn.ReLU())
        ]
        last = conv(width, context.target_channels, 1)
        self.refiner = nn.Sequential(conv(context.source_channels, width, padding="reflect"), nn.ReLU(), *blocks, last)
        self.residual = min(context.size) > SMALL if settings.residual is None else settings.residual
        self.reach = 2 * settings.blocks + 1
        normal_weights(last)

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        return paint(self.refiner(signed(padded(image, 1, least=2))), image, self.residual)

    def phases(self, workshop: Workshop) -> list[Phase]:
        settings = self.settings
        critic = PaperCritic(self.context.target_channels) if settings.architecture == "paper" else None
        adversary = workshop.adversary(settings, critic=critic)

        def drift(source: Tensor, refined: Tensor) -> Tensor:
            return l1(feature_map(settings.features, refined), feature_map(settings.features, source))

        def copy(step: Step) -> Losses:
            return {"self_regularisation": l1(self.restyle(step.source.image), step.source.image)}

        def refine(step: Step) -> Losses:
            step.translated = self.restyle(step.source.image)
            return {
                "adversarial": adversary.fool(step.translated),
                "self_regularisation": settings.regularisation * drift(step.source.image, step.translated),
            }

        def refined(step: Step) -> Losses:
            step.translated = self.restyle(step.source.image)
            return {}

        optimizer, copied = settings.optimizer, settings.pretrain_refiner
        ready = copied + settings.pretrain_critic
        return [
            Phase("pretrain_refiner", copy, [self], optimizer, stop=copied),
            Phase("pretrain_critic", refined, [], None, start=copied, stop=ready),
            replace(adversary.phase(optimizer, "pretrain_critic"), start=copied, stop=ready),
            Phase("generator", refine, [self], optimizer, start=ready),
            replace(adversary.phase(optimizer), start=ready, every=settings.refiner_steps),
        ]


class PaperCritic(nn.Module):
    """Each logit sees 23 x 23 pixels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(conv(channels, 96, stride=2), nn.ReLU(), conv(96, 64, stride=2), nn.ReLU(), nn.MaxPool2d(3, 1, 1)),
            *(conv(64, 32), nn.ReLU(), conv(32, 32, 1), nn.ReLU(), conv(32, 1, 1)),
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(signed(images))
