"""Generate To Adapt (Sankaranarayanan et al. 2018): either domain's embedding must be drawable as a source image."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gen_da.alignment import Alignment, Student, Weighted
from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.adversary import critic_loss, generator_loss
from gen_da.nn.critics import Critic, PatchCritic
from gen_da.nn.decoder import Decoder
from gen_da.nn.pixels import resize
from gen_da.sample import Sample
from gen_da.settings import Count, Optimizer, Share, Weight
from gen_da.task import Reading

SEED = 4  # the side of the map that drawing starts from


class Generate(Alignment):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Weighted):
        target: Weight
        withheld: Share
        noise: Count
        width: Count
        doublings: Count
        optimizer: Optimizer

    def __init__(self, settings: Any, student: Student) -> None:
        super().__init__(settings, student)
        self.classes, channels = student.task.outputs, student.task.problem.channels
        self.size, width = (SEED * 2**settings.doublings,) * 2, 4 * settings.width
        self.generator = nn.Sequential(
            nn.Linear(student.network.width + settings.noise + self.classes + 1, width * SEED**2),
            nn.Unflatten(1, (width, SEED, SEED)),
            Decoder(width, settings.width, settings.doublings, channels),
        )
        self.critic = PatchCritic(channels, Critic(width=settings.width), self.size, 1, outputs=1 + self.classes)

    @classmethod
    def objection(cls, student: Student) -> str | None:
        return None if student.task.problem.labels.task == "classification" else "it needs one class for each image"

    def drawn(self, embedding: Tensor, label: Tensor | None) -> Tensor:
        """Target images get a slot of their own, and so do some source images, or the embedding would be ignored."""
        slots = torch.arange(self.classes + 1, device=embedding.device).expand(len(embedding), -1)
        if label is not None:
            label = label.masked_fill(
                torch.rand(len(label), device=label.device) < self.settings.withheld, self.classes
            )
        told = slots == (self.classes if label is None else label[:, None])
        noise = torch.randn(len(embedding), self.settings.noise, device=embedding.device)
        return self.generator(torch.cat([embedding, noise, told], 1))

    def judged(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of being a real source image, and of each class."""
        logits = self.critic(images)[0].float().mean((2, 3))
        return logits[:, 0], logits[:, 1:]

    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        assert step.source.label is not None
        step.shared["embedded"] = source.rows()
        step.shared["drawn"] = drawn = torch.cat(
            [self.drawn(source.rows(), step.source.label), self.drawn(reading.rows(), None)]
        )
        (real, classes), count = self.judged(drawn), len(step.source.label)
        return {
            "drawn_class": cross_entropy(classes[:count], step.source.label),
            "drawn_target": step.ramp * self.settings.target * generator_loss("logistic", real[count:]),
        }

    def phases(self) -> list[Phase]:
        def criticise(step: Step) -> Losses:
            assert step.source.label is not None
            images = torch.cat([resize(step.source.image, self.size), step.shared["drawn"]])
            (real, classes), count = self.judged(images), len(step.source.label)
            return {
                "adversarial": critic_loss("logistic", real[:count], real[count:]),
                "class": cross_entropy(classes[:count], step.source.label),
            }

        def draw(step: Step) -> Losses:
            assert step.source.label is not None
            real, classes = self.judged(self.drawn(step.shared["embedded"], step.source.label))
            return {"adversarial": generator_loss("logistic", real), "class": cross_entropy(classes, step.source.label)}

        optimizer = self.settings.optimizer
        return [
            Phase("drawing_critic", criticise, [self.critic], optimizer),
            Phase("drawing", draw, [self.generator], optimizer),
        ]
