"""The contract of a translator plug-in."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.errors import InputError
from gen_da.nn.adversary import Adversary
from gen_da.nn.critics import Critic, PatchCritic
from gen_da.nn.pixels import with_channels
from gen_da.settings import Adversarial, Content, Optimizer, Options
from gen_da.task import Network, Task

REFERENCES = 256
SMALL_TARGET = 500
CORRELATION = 2.0


@dataclass(frozen=True)
class Context:
    """What a translator's networks are built from, besides its settings. It is stored with the model."""

    source_channels: int
    target_channels: int
    size: tuple[int, int]  # of a training image
    frame: tuple[int, int]  # of a typical source image at the working scale
    effort: int = 1  # 1, 2 or 4: how many times wider than the lightest a network can afford to be
    groups: tuple[str, ...] = ()  # the target's sub-folders, for a translator that asks for them


@dataclass(frozen=True, kw_only=True)
class Learned(Options):
    """The settings of a translator that trains."""

    optimizer: Optimizer = Optimizer()
    content: Content = Content()


@dataclass(frozen=True, kw_only=True)
class Gan(Learned):
    """The settings of a translator that trains against a critic."""

    adversarial: Adversarial = Adversarial()
    critic: Critic = Critic()


class Noise(NamedTuple):
    """Picks one of the restylings of each image."""

    code: Tensor  # N x code_size, uniform in [0, 1)
    field: Tensor  # N x field_channels x H x W, standard normal

    def choice(self, options: int) -> Tensor:
        """An index below `options` for each image."""
        return (self.code[:, 0] * options).long().clamp(max=options - 1)


@dataclass
class Workshop:
    """What `Translator.phases` may draw on. None of it is stored with the model."""

    context: Context
    batch: int
    target_count: int
    task: Task | None  # None when the source has no labels
    joint: tuple[Task, Network] | None = None  # the task network that learns along, under joint=true
    judge: tuple[Task, Network] | None = None  # the one behind the semantic loss, when that is on

    def adversary(
        self,
        settings: Any,
        channels: int | None = None,
        critic: nn.Module | None = None,
        size: tuple[int, int] | None = None,
        groups: int = 1,
    ) -> Adversary:
        """An opponent for images of `channels` (the target's), by default with the critic that the settings give."""
        channels = channels or self.context.target_channels
        rules = settings.adversarial
        if rules.augment is None and self.target_count < SMALL_TARGET:
            rules = replace(rules, augment=("shift", "cutout"))
        critic = critic or PatchCritic(channels, settings.critic, self.context.size, self.context.effort, groups)
        return Adversary(critic, rules, (self.batch, channels, *(size or self.context.size)))

    def two_way_game(
        self,
        translator: "Translator",
        generate: Callable[[Step], Losses],
        critics: Sequence[nn.Module | None] = (None, None),
    ) -> list[Phase]:
        """The phases of a method with a critic per domain: the generators', the target critic's and the source's.

        `generate` sets `step.translated` and `step.shared["reversed"]`, and returns its other losses.
        """
        settings = translator.settings
        source = self.adversary(settings, self.context.source_channels, critics[0])
        target = self.adversary(settings, critic=critics[1], groups=len(self.context.groups) or 1)

        def fool_both(step: Step) -> Losses:
            losses = generate(step)
            fooled = target.fool(step.translated, step.groups) + source.fool(step.shared["reversed"])
            return losses | {"adversarial": fooled}

        return [
            Phase("generator", fool_both, [translator], settings.optimizer),
            target.phase(settings.optimizer, grouped=True),
            source.phase(settings.optimizer, "source_critic", "source", "reversed"),
        ]


class Translator(nn.Module):
    """Restyles source images as the target. Images are N x C x H x W in [0, 1], of any size.

    The module holds what translating needs and no more: it is averaged, saved and loaded whole. Critics and other
    aids belong to `phases`.
    """

    Settings: ClassVar[type[Options]] = Options
    two_way: ClassVar[bool] = False  # whether `reverse` works
    keeps_geometry: ClassVar[bool] = True  # whether masks and boxes still fit the result
    needs_labels: ClassVar[bool] = False

    appetite = 3.5  # the time that a run gives it, for each unit that a plain arm gets
    code_size = 0  # the noise that `forward` takes; with none, an image has one restyling
    field_channels = 0
    reach: int | None = None  # how many pixels away an input can affect an output; None rules out tiling
    multiple = 1  # tiles start at multiples of this
    styles: tuple[str, ...] = ()  # that can be asked for by name. `noise.choice` picks among them

    @classmethod
    def settled(cls, settings: Any, cases: Collection[str]) -> Any:
        """The settings that are stored, with what they leave to the data filled in. See `sizing.translator_cases`."""
        if isinstance(settings, Learned) and settings.content.correlation is None:
            weight = 0.0 if "symbols" in cases else CORRELATION
            return replace(settings, content=replace(settings.content, correlation=weight))
        return settings

    @classmethod
    def grouped(cls, settings: Any) -> bool:
        """Whether it learns from the target's sub-folders, which are then in `context.groups` and `step.groups`."""
        return False

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__()
        self.settings, self.context = settings, context

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        """The restyled batch: the same size, with the target's channels."""
        raise NotImplementedError

    def reverse(self, image: Tensor, noise: Noise) -> Tensor:
        """Target images restyled as the source."""
        raise NotImplementedError

    def prepare(self, references: Iterable[Tensor], sources: Iterable[Tensor]) -> None:
        """Called once before training with REFERENCES images of the target and of the source (repeated if need be)."""

    def phases(self, workshop: Workshop) -> list[Phase]:
        """How to train. The content losses join whichever phase sets `step.translated`."""
        return []

    def beside(self, workshop: Workshop, phase: Phase) -> Phase:
        """The task network's phase under joint=true, for a method that changes it."""
        return phase

    def assess(self, image: Tensor, noise: Noise) -> dict[str, Tensor]:
        """Scores per image for the translated set's manifest."""
        return {}

    def samples(self, count: int) -> dict[str, Tensor]:
        """Further batches of images for TensorBoard."""
        return {}

    def noise(self, image: Tensor, generator: torch.Generator | None = None) -> Noise:
        count, _, height, width = image.shape
        device = generator.device if generator else image.device
        code = torch.rand(count, self.code_size, generator=generator, device=device)
        field = torch.randn(count, self.field_channels, height, width, generator=generator, device=device)
        return self.shaped(Noise(code, field))

    def shaped(self, noise: Noise) -> Noise:
        """A chance to work on the noise of a whole image, before it is cut into tiles."""
        return noise

    def style_named(self, name: str | None) -> int | None:
        if name is None:
            return None
        places = {style.casefold(): at for at, style in enumerate(self.styles)}
        places |= {style: at for at, style in enumerate(self.styles)}
        if (place := places.get(name, places.get(name.casefold()))) is None:
            raise InputError(f"style={name} is unknown: this model has {', '.join(self.styles) or 'none by name'}.")
        return place

    def asking(self, noise: Noise, style: Tensor | int | None) -> Noise:
        """The noise, made to pick one of `styles`, for each image or for all."""
        if style is None or not self.styles:
            return noise
        first = torch.zeros_like(noise.code[:, 0]) + (style + 0.5) / len(self.styles)
        return Noise(torch.cat([first[:, None], noise.code[:, 1:]], 1), noise.field)

    def restyle(self, image: Tensor, styles: Tensor | None = None) -> Tensor:
        """`forward` with fresh noise, for a batch of either domain."""
        return self(with_channels(image, self.context.source_channels), self.asking(self.noise(image), styles))

    def restore(self, image: Tensor) -> Tensor:
        """The same for `reverse`."""
        return self.reverse(with_channels(image, self.context.target_channels), self.noise(image))
