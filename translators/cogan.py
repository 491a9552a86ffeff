"""CoGAN (Liu and Tuzel 2016): two GANs that share their abstract layers draw one content in two styles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.joint import SharedCritics, evaluating
from gen_da.nn.blocks import activated, conv
from gen_da.nn.losses import l1
from gen_da.nn.pixels import resize, signed
from gen_da.sample import Sample
from gen_da.settings import Adversarial, Count, Weight, Whole
from gen_da.task import Task
from gen_da.translator import Context, Learned, Noise, Translator, Workshop

SOURCE, TARGET = 0, 1
PAPER_CANVAS = (28, 28)
LARGEST_SIDE = 64


class CoGAN(Translator):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Learned):
        adversarial: Adversarial
        architecture: Literal["light", "paper"]
        width: Count | None
        latent: Count
        classifier: Weight
        pair_features: Weight
        search: Whole

    keeps_geometry = False

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.paper = settings.architecture == "paper"
        self.width = width = settings.width or 32 * context.effort
        self.channels = context.source_channels, context.target_channels
        factor = min(1.0, LARGEST_SIDE / min(context.size))
        height, breadth = (max(8, 4 * round(side * factor / 4)) for side in context.size)
        self.canvas = PAPER_CANVAS if self.paper else (height, breadth)
        if self.paper:
            widths = [settings.latent, 1024, 512, 256, 128]
            ups = [nn.ConvTranspose2d(widths[0], 1024, 4)]
            ups += [nn.ConvTranspose2d(widths[level], widths[level + 1], 3, 2, 1) for level in (1, 2, 3)]
            layers = (nn.Sequential(up, nn.BatchNorm2d(up.out_channels, affine=False), nn.PReLU()) for up in ups)
            self.trunk = nn.Sequential(nn.Unflatten(1, (-1, 1, 1)), *layers)
            self.painters = nn.ModuleList(nn.ConvTranspose2d(128, channels, 6, 1, 1) for channels in self.channels)
        else:
            start = (2 * width, height // 4, breadth // 4)
            self.trunk = nn.Sequential(
                *(nn.Linear(settings.latent, math.prod(start)), nn.Unflatten(1, start)),
                *(nn.BatchNorm2d(start[0]), nn.ReLU(), activated(conv(start[0], start[0]), nn.BatchNorm2d)),
                *(nn.Upsample(scale_factor=2), activated(conv(start[0], width, padding="reflect"), nn.BatchNorm2d)),
                *(nn.Upsample(scale_factor=2), activated(conv(width, width, padding="reflect"), nn.BatchNorm2d)),
            )
            self.painters = nn.ModuleList(conv(width, channels, padding="reflect") for channels in self.channels)
        self.encoder = nn.Sequential(*self._reader(context.source_channels), nn.Linear(8 * width, settings.latent))

    def _reader(self, channels: int) -> list[nn.Module]:
        """The light layers from a canvas to 8 x width features."""
        width, cells = self.width, (self.canvas[0] // 4) * (self.canvas[1] // 4)
        layers = conv(channels, width, 4, 2), conv(width, 2 * width, 4, 2), nn.Linear(2 * width * cells, 8 * width)
        return [layers[0], nn.LeakyReLU(0.2), layers[1], nn.LeakyReLU(0.2), nn.Flatten(), layers[2], nn.LeakyReLU(0.2)]

    def pair(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        """One content, in the source's style and in the target's."""
        shared = self.trunk(latent)
        return self.painters[SOURCE](shared).float().sigmoid(), self.painters[TARGET](shared).float().sigmoid()

    def invert(self, canvas: Tensor) -> Tensor:
        """The latent that best redraws each source image: the encoder's guess, refined by `search` steps."""
        latent = self.encoder(signed(canvas)).float()
        if self.training or not self.settings.search:
            return latent
        latent = latent.detach().requires_grad_()
        optimizer = torch.optim.Adam([latent], 0.05)
        with torch.enable_grad():
            for _ in range(self.settings.search):
                (latent.grad,) = torch.autograd.grad((self.pair(latent)[SOURCE] - canvas).square().sum(), latent)
                optimizer.step()
        return latent.detach()

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        return resize(self.pair(self.invert(resize(image, self.canvas)))[TARGET], image.shape[-2:])

    def assess(self, image: Tensor, noise: Noise) -> dict[str, Tensor]:
        canvas = resize(image, self.canvas)
        return {"reconstruction_error": (self.pair(self.invert(canvas))[SOURCE] - canvas).abs().mean((1, 2, 3))}

    def samples(self, count: int) -> dict[str, Tensor]:
        pair = self.pair(torch.randn(count, self.settings.latent, device=next(self.parameters()).device))
        return {"sampled_source": pair[SOURCE], "sampled_target": pair[TARGET]}

    def _critics(self, workshop: Workshop) -> "Critics":
        if self.paper:
            stems = [nn.Sequential(nn.Conv2d(channels, 20, 5), nn.MaxPool2d(2)) for channels in self.channels]
            shared = nn.Sequential(
                nn.Conv2d(20, 50, 5), nn.MaxPool2d(2), nn.Conv2d(50, 500, 4), nn.PReLU(), nn.Flatten()
            )
        else:
            stems = [nn.Sequential(*self._reader(channels)[:2]) for channels in self.channels]
            shared = nn.Sequential(*self._reader(1)[2:])
        readers = [nn.Sequential(Canvas(self.canvas), stem, shared) for stem in stems]
        return Critics(
            readers, 500 if self.paper else 8 * self.width, workshop.task if self.settings.classifier else None
        )

    def phases(self, workshop: Workshop) -> list[Phase]:
        settings = self.settings
        critics = SharedCritics(*workshop.joint) if workshop.joint else self._critics(workshop)
        adversaries = [
            workshop.adversary(settings, channels, critic, self.canvas)
            for channels, critic in zip(self.channels, critics.critics(), strict=True)
        ]

        def generate(step: Step) -> Losses:
            step.shared["latent"] = torch.randn(workshop.batch, settings.latent, device=step.target.device)
            pair = step.shared["source"], step.shared["target"] = self.pair(step.shared["latent"])
            return {
                "adversarial": (adversaries[SOURCE].fool(pair[SOURCE]) + adversaries[TARGET].fool(pair[TARGET])) / 2
            }

        def criticise(step: Step) -> Losses:
            reals, pair = (step.source.image, step.target), (step.shared["source"], step.shared["target"])
            games = [adversaries[at].judge(resize(reals[at], self.canvas), pair[at], step.index) for at in (0, 1)]
            losses = {name: (games[SOURCE][name] + games[TARGET][name]) / 2 for name in games[SOURCE]}
            losses["pair_features"] = settings.pair_features * critics.pair_loss(*pair)
            if critics.task is not None:
                losses["classifier"] = settings.classifier * critics.classifier_loss(step.source)
            return losses

        def encode(step: Step) -> Losses:
            canvas = resize(step.source.image, self.canvas)
            guessed, latent = self.encoder(signed(torch.cat([step.shared["source"], canvas]))).float().chunk(2)
            with evaluating(self.trunk):
                redrawn, translated = self.pair(latent)
            step.translated = resize(translated, step.source.image.shape[-2:])
            return {"latent": (guessed - step.shared["latent"]).square().mean(), "redrawn": 5 * l1(redrawn, canvas)}

        critic = Phase("critic", criticise, [*adversaries, critics], settings.optimizer)
        return [
            Phase("generator", generate, [self.trunk, self.painters], settings.optimizer),
            critics.phase(critic) if isinstance(critics, SharedCritics) else critic,
            Phase("encoder", encode, [self.encoder], settings.optimizer),
        ]


class Critics(nn.Module):
    """CoGAN's own pair, for when no task network takes their place."""

    def __init__(self, readers: Sequence[nn.Module], width: int, task: Task | None) -> None:
        super().__init__()
        self.readers, self.verdict, self.task = nn.ModuleList(readers), nn.Linear(width, 1), task
        self.classifier = nn.Linear(width, task.outputs) if task else nn.Identity()

    def critics(self) -> list[nn.Module]:
        return [nn.Sequential(reader, self.verdict) for reader in self.readers]

    def classifier_loss(self, source: Sample) -> Tensor:
        assert self.task is not None
        return self.task.loss(self.classifier(self.readers[SOURCE](source.image)), source)

    def pair_loss(self, as_source: Tensor, as_target: Tensor) -> Tensor:
        return (self.readers[SOURCE](as_source) - self.readers[TARGET](as_target)).float().square().sum(1).mean()


class Canvas(nn.Module):
    """Brings images to the one size that the networks know."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size

    def forward(self, images: Tensor) -> Tensor:
        return signed(resize(images, self.size))
