"""UNIT (Liu, Breuel and Kautz 2017): a VAE-GAN per domain, with one latent space and shared inner layers."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.joint import SharedCritics
from gen_da.nn.blocks import Residual
from gen_da.nn.losses import l1
from gen_da.nn.resnet_generator import ResnetGenerator, Shape
from gen_da.settings import Count, Weight
from gen_da.translator import Context, Gan, Noise, Translator, Workshop

SOURCE, TARGET = 0, 1


class UNIT(Translator):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Gan):
        generator: Shape
        shared_blocks: Count
        reconstruction: Weight
        cycle: Weight
        kl: Weight
        classifier: Weight
        pair_features: Weight

    two_way = True

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        shape = settings.generator
        self.coders = [
            ResnetGenerator(channels, channels, shape, context.size, context.effort)
            for channels in (context.source_channels, context.target_channels)
        ]
        self.source, self.target = self.coders

        def blocks(count: int) -> nn.Module:
            return nn.Sequential(*(Residual(self.source.widths[-1], padding=shape.padding) for _ in range(count)))

        self.shared_encoder, self.shared_decoder = blocks(settings.shared_blocks), blocks(settings.shared_blocks)
        self.private_decoders = nn.ModuleList([blocks(shape.blocks), blocks(shape.blocks)])
        self.multiple = self.source.multiple
        self.reach = self.source.reach + 2 * self.multiple * (2 * settings.shared_blocks + shape.blocks)

    def encode(self, image: Tensor, domain: int) -> Tensor:
        """The mean of the latent map, whose variance is fixed at 1."""
        return self.shared_encoder(self.coders[domain].encode(image))

    def expand(self, mean: Tensor) -> Tensor:
        """The decoders' shared half. Training decodes a sample, and translating the mean."""
        return self.shared_decoder(mean + torch.randn_like(mean) if self.training else mean)

    def decode(self, expanded: Tensor, domain: int, like: Tensor) -> Tensor:
        return self.coders[domain].decode(self.private_decoders[domain](expanded), like)

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        return self.decode(self.expand(self.encode(image, SOURCE)), TARGET, image)

    def reverse(self, image: Tensor, noise: Noise) -> Tensor:
        return self.decode(self.expand(self.encode(image, TARGET)), SOURCE, image)

    def phases(self, workshop: Workshop) -> list[Phase]:
        def one_way(image: Tensor, here: int, there: int) -> tuple[Tensor, Tensor]:
            mean = self.encode(image, here)
            expanded = self.expand(mean)
            translated = self.decode(expanded, there, image)
            second_mean = self.encode(translated, there)
            rebuilt = l1(self.decode(expanded, here, image), image)
            returned = l1(self.decode(self.expand(second_mean), here, translated), image)
            # Twice the KL divergence of N(mean, 1) from N(0, 1), per element.
            kl = mean.float().square().mean() + second_mean.float().square().mean()
            return translated, torch.stack([rebuilt, returned, kl])

        def generate(step: Step) -> Losses:
            step.translated, ours = one_way(step.source.image, SOURCE, TARGET)
            step.shared["reversed"], theirs = one_way(step.target, TARGET, SOURCE)
            terms = zip(("reconstruction", "cycle", "kl"), ours + theirs, strict=True)
            return {name: getattr(self.settings, name) * value for name, value in terms}

        if workshop.joint is None:
            return workshop.two_way_game(self, generate)
        shared = SharedCritics(*workshop.joint)

        def classify(step: Step) -> Losses:
            pairs = (step.source.image, step.translated), (step.shared["reversed"], step.target)
            return {
                "classifier": self.settings.classifier * shared.classifier_loss(step.source),
                "pair_features": self.settings.pair_features
                * (shared.pair_loss(*pairs[0]) + shared.pair_loss(*pairs[1])),
            }

        generator, *critics = workshop.two_way_game(self, generate, shared.critics())
        return [generator, shared.phase(*critics, Phase("classifier", classify, [], None))]
