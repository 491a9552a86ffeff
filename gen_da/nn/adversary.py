"""The adversarial game, once for every translator: its losses, the history buffer and differentiable augmentation."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import relu, softplus

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.augment import cut_out, recolour, shifted
from gen_da.nn.critics import Variety
from gen_da.settings import Adversarial, Optimizer

R1_EVERY = 4


def critic_loss(kind: str, real: Tensor, fake: Tensor) -> Tensor:
    match kind:
        case "least_squares":
            return ((real - 1).square().mean() + fake.square().mean()) / 2
        case "hinge":
            return relu(1 - real).mean() + relu(1 + fake).mean()
    return softplus(-real).mean() + softplus(fake).mean()


def generator_loss(kind: str, fake: Tensor) -> Tensor:
    match kind:
        case "least_squares":
            return (fake - 1).square().mean()
        case "hinge":
            return -fake.mean()
    return softplus(-fake).mean()


def reversed_gradient(x: Tensor, strength: float) -> Tensor:
    return x.detach() - strength * (x - x.detach())


class History(nn.Module):
    """Earlier outputs. Once it is full, half of each batch trades places with stored images."""

    images: Tensor
    seen: Tensor

    def __init__(self, capacity: int, batch_shape: Sequence[int]) -> None:
        super().__init__()
        batch, *image_shape = batch_shape
        self.register_buffer("images", torch.zeros(capacity + -capacity % batch, *image_shape))
        self.register_buffer("seen", torch.zeros((), dtype=torch.long))

    def forward(self, fresh: Tensor) -> Tensor:
        count, capacity, device = len(fresh), len(self.images), fresh.device
        full = self.seen >= capacity
        next_free = self.seen + torch.arange(count, device=device)
        slots = torch.where(full, torch.randperm(capacity, device=device)[:count], next_free)
        half = torch.randperm(count, device=device) + torch.rand((), device=device) < count / 2
        traded = (full & half).view(-1, 1, 1, 1)
        stored = self.images[slots]
        self.images[slots] = torch.where(traded | ~full, fresh.float(), stored)
        self.seen += count
        return torch.where(traded, stored, fresh)


def disguise(images: Tensor, policy: Sequence[str]) -> Tensor:
    """Differentiable augmentation (Zhao et al. 2020), for real and translated images alike."""
    if "colour" in policy:
        images = recolour(images, 0.4)
    if "shift" in policy:
        images = shifted(images, 0.125)
    return cut_out(images, 0.4, 0.5) if "cutout" in policy else images


class Adversary(nn.Module):
    """A critic with its rules. The critic maps images to logits of any shape, or to a list of them, one per scale."""

    def __init__(self, critic: nn.Module, settings: Adversarial, batch_shape: Sequence[int]) -> None:
        super().__init__()
        self.critic, self.settings = critic, settings
        self.history = History(settings.history, batch_shape) if settings.history else nn.Identity()
        # Batch norm would let a mixed batch tell real from translated by comparison.
        self._apart = any(isinstance(layer, nn.BatchNorm2d | Variety) for layer in critic.modules())

    def _logits(self, images: Tensor, groups: Tensor | None) -> list[Tensor]:
        logits = self.critic(disguise(images, self.settings.augment or ()))
        scales = [scale.float() for scale in ([logits] if isinstance(logits, Tensor) else logits)]
        if groups is None:
            return scales
        chosen = groups.repeat(len(images) // len(groups)).view(-1, 1, 1, 1)
        return [scale.take_along_dim(chosen, 1) for scale in scales]

    def fool(self, fake: Tensor, groups: Tensor | None = None) -> Tensor:
        """The generator's loss. `groups` says which of the critic's outputs judges each image."""
        losses = [generator_loss(self.settings.loss, logits) for logits in self._logits(fake, groups)]
        return self.settings.weight * torch.stack(losses).sum()

    def judge(self, real: Tensor, fake: Tensor, index: int, groups: Tensor | None = None) -> Losses:
        """The critic's losses at step `index`. The history knows no groups, and is passed over where there are some."""
        fake = self.history(fake.detach()) if groups is None else fake.detach()
        if self._apart:
            pairs = list(zip(self._logits(real, groups), self._logits(fake, groups), strict=True))
        else:
            pairs = [(both[: len(real)], both[len(real) :]) for both in self._logits(torch.cat([real, fake]), groups)]
        losses = {"adversarial": torch.stack([critic_loss(self.settings.loss, *pair) for pair in pairs]).sum()}
        if self.settings.r1 and index % R1_EVERY == 0:
            real = real.detach().requires_grad_()
            total = torch.stack([one.reshape(len(real), -1).mean(1).sum() for one in self._logits(real, groups)]).sum()
            (slope,) = torch.autograd.grad(total, real, create_graph=True)
            losses["r1"] = self.settings.r1 / 2 * R1_EVERY * slope.square().sum((1, 2, 3)).mean()
        return losses

    def phase(
        self,
        optimizer: Optimizer,
        name: str = "critic",
        real: str = "target",
        fake: str = "translated",
        grouped: bool = False,
    ) -> Phase:
        """Trains this critic to tell `real` from `fake`: "source", "target" or a key of `step.shared`."""

        def criticise(step: Step) -> Losses:
            named = {"source": step.source.image, "target": step.target, **step.shared}
            return self.judge(named[real], named[fake], step.index, step.groups if grouped else None)

        return Phase(name, criticise, [self], optimizer)
