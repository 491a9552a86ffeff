"""CUT (Park et al. 2020): one generator, whose output patches must match the input's patches at the same places."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.pixels import with_channels
from gen_da.nn.resnet_generator import Shape
from gen_da.settings import Count, Weight
from gen_da.translator import Gan, Workshop

from .one_way import OneWay

TEMPERATURE = 0.07


def patch_nce(queries: Tensor, keys: Tensor) -> Tensor:
    """Each of N x P x D queries must pick its own key from among those of the same image."""
    logits = normalize(queries.float(), dim=2) @ normalize(keys.float(), dim=2).mT
    own = torch.arange(logits.shape[1], device=logits.device).repeat(len(logits))
    return cross_entropy(logits.flatten(0, 1).float() / TEMPERATURE, own)


class CUT(OneWay):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Gan):
        generator: Shape
        nce: Weight
        nce_identity: bool
        flip_equivariance: bool
        patches: Count
        head_width: Count

    def phases(self, workshop: Workshop) -> list[Phase]:
        settings, generator = self.settings, self.generator
        adversary = workshop.adversary(settings)
        # The pixels, each halving, the first residual block and the middle one.
        middle = generator.downs + 1 + (settings.generator.blocks + 1) // 2
        depths = sorted({0, *range(2, generator.downs + 3), middle})
        widths, hidden = [self.channels, *generator.widths], settings.head_width
        heads = nn.ModuleList(
            nn.Sequential(nn.Linear(widths[depth], hidden), nn.ReLU(), nn.Linear(hidden, hidden)) for depth in depths
        )

        def contrast(image: Tensor, output: Tensor, flipped: bool) -> Tensor:
            queries = generator.features(with_channels(output, self.channels), middle)
            with torch.no_grad():
                keys = generator.features(image, middle)
            losses = []
            for depth, head in zip(depths, heads, strict=True):
                query, key = queries[depth].flip(3) if flipped else queries[depth], keys[depth]
                places = torch.randperm(key.shape[2] * key.shape[3], device=key.device)[: settings.patches]
                query, key = (maps.flatten(2).mT.index_select(1, places) for maps in (query, key))
                losses.append(patch_nce(head(query), head(key).detach()))
            return torch.stack(losses).mean()

        def generate(step: Step) -> Losses:
            batches = [step.source.image, step.target] if settings.nce_identity else [step.source.image]
            image = torch.cat([with_channels(batch, self.channels) for batch in batches])
            flipped = settings.flip_equivariance and step.index % 2 == 1
            output = generator(image.flip(3) if flipped else image)
            step.translated = (output.flip(3) if flipped else output)[: len(step.source.image)]
            return {
                "adversarial": adversary.fool(step.translated),
                "nce": settings.nce * contrast(image, output, flipped),
            }

        return [Phase("generator", generate, [self, heads], settings.optimizer), adversary.phase(settings.optimizer)]
