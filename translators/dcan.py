"""DCAN's generator (Wu et al. 2018): each feature channel takes the mean and spread of a random target image."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.joint import convolutions, evaluating
from gen_da.nn.backbones import FrozenEncoder
from gen_da.nn.blocks import Padding, conv
from gen_da.nn.losses import gram, relative_error
from gen_da.nn.norm import EPSILON, ImageNorm
from gen_da.settings import Count, Weight
from gen_da.translator import REFERENCES, Context, Learned, Noise, Translator, Workshop


def moments(features: Tensor) -> Tensor:
    """N x 2 x C: the mean and the deviation of each channel of each image."""
    variance, mean = torch.var_mean(features.float(), (2, 3), correction=0)
    return torch.stack([mean, (variance + EPSILON).sqrt()], 1)


def with_moments(normalised: Tensor, style: Tensor) -> Tensor:
    return normalised * style[:, 1, :, None, None] + style[:, 0, :, None, None]


class DCAN(Translator):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Learned):
        encoder: str
        pretrained: bool
        weights: Path | None
        levels: Annotated[int, Field(ge=1, le=4)]
        convolutions: Count
        padding: Padding
        style: Weight
        task_layer: Count

    code_size = 1
    references: Tensor

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.encoder = self._encoder(pretrained=False)
        width, stride = self.encoder.widths[-1], self.encoder.stride
        self.multiple, self.reach = stride, (12 + 2 * settings.convolutions) * stride
        self.norm = ImageNorm()
        self.register_buffer("references", torch.ones(REFERENCES, 2, width))
        layers: list[nn.Module] = []
        while stride > 1:  # the encoder mirrored, halving the width at each doubling of the size
            for outputs in [width] * (settings.convolutions - 1) + [max(width // 2, 32)]:
                layers += [conv(width, outputs, padding=settings.padding), nn.ReLU(inplace=True)]
            layers.append(nn.Upsample(scale_factor=2))
            width, stride = outputs, stride // 2
        last = conv(width, context.target_channels, padding=settings.padding)
        self.decoder = nn.Sequential(*layers, conv(width, width, padding=settings.padding), nn.ReLU(inplace=True), last)

    def _encoder(self, pretrained: bool) -> FrozenEncoder:
        return FrozenEncoder(self.settings.encoder, self.settings.levels, pretrained, self.settings.weights)

    def prepare(self, references: Iterable[Tensor], sources: Iterable[Tensor]) -> None:
        if self.settings.pretrained:
            self.encoder.load_state_dict(self._encoder(pretrained=True).state_dict())
        for slot, image in zip(self.references, references, strict=True):
            slot.copy_(moments(self.encoder(image[None])[-1])[0])

    def aligned(self, image: Tensor, style: Tensor) -> Tensor:
        return with_moments(self.norm(self.encoder(image)[-1]), style)

    def decode(self, aligned: Tensor, image: Tensor) -> Tensor:
        # Linear, as in AdaIN. A sigmoid saturates on a black background, and the decoder then draws nothing else.
        return 0.5 + self.decoder(aligned)[..., : image.shape[-2], : image.shape[-1]].float() / 2

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        return self.decode(self.aligned(image, self.references[noise.choice(REFERENCES)]), image)

    def phases(self, workshop: Workshop) -> list[Phase]:
        def generate(step: Step) -> Losses:
            styles = self.encoder(step.target)
            aligned = self.aligned(step.source.image, moments(styles[-1]))
            step.translated = self.decode(aligned, step.source.image)
            features = self.encoder(step.translated)
            grams = [(gram(ours), gram(theirs)) for ours, theirs in zip(features, styles, strict=True)]
            style = torch.stack([relative_error(*pair) for pair in grams]).mean()
            return {"content": relative_error(features[-1].float(), aligned), "style": self.settings.style * style}

        return [Phase("generator", generate, [self], self.settings.optimizer)]

    def beside(self, workshop: Workshop, phase: Phase) -> Phase:
        """The second alignment: an early layer of the task network gives each image a target image's statistics."""
        assert workshop.joint is not None
        network = workshop.joint[1]
        layers = convolutions(network.backbone) or convolutions(network)
        layer = layers[min(self.settings.task_layer, len(layers)) - 1]

        def learn(step: Step) -> Losses:
            styles: list[Tensor] = []
            listening = layer.register_forward_hook(lambda _, inputs, output: styles.append(moments(output)))
            with listening, torch.no_grad(), evaluating(network):
                network(step.target)

            def align(layer: nn.Module, inputs: object, output: Tensor) -> Tensor:
                ours, rest = output.tensor_split([len(step.source.image)])
                return torch.cat([with_moments(self.norm(ours), styles[0]).to(output.dtype), rest])

            with layer.register_forward_hook(align):
                return phase.loss(step)

        return replace(phase, loss=learn)
