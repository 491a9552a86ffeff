"""The training of one task network: what it learns from, and the fallback from an alignment that does harm."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gen_da import models, ranks, sizing
from gen_da.alignment import Student, aligned_phases
from gen_da.data import ImageSet, spread
from gen_da.engine import loop
from gen_da.engine.checkpoints import Checkpoints
from gen_da.engine.phase import Step
from gen_da.engine.seeds import derive
from gen_da.engine.together import Together
from gen_da.engine.trainer import Trainer
from gen_da.job import Job
from gen_da.metrics.evidence import evidence, objection
from gen_da.metrics.survival import HOLDS
from gen_da.progress import say
from gen_da.report.board import Board, open_board
from gen_da.report.previews import show_predictions
from gen_da.restyle import Restyler
from gen_da.sample import Sample, joined
from gen_da.settings import plain
from gen_da.stages.fit import Fit
from gen_da.stages.recipe import Recipe
from gen_da.task import Network
from gen_da.translator import Translator

CHECKS = (0.2, 0.5, 1.0)  # the points of a run at which the evidence is taken. The first is the yardstick
FEWEST_STEPS = 100  # in a shorter run the yardstick is noise
HELD_OUT = 256  # images, from a set of at least twenty times as many
LAST = "the averaged weights at the last step"


@dataclass(frozen=True)
class Diet:
    """What a network learns from."""

    images: ImageSet
    frozen: tuple[Translator, models.TranslatorCard] | None = None  # restyles `images` on the fly
    joint: bool = False  # so does a translator that learns along
    source: ImageSet | None = None  # untranslated images, which fill `source_share` of each batch
    source_share: float = 0.0
    aligned: bool = False
    taller: float = 1  # labelled images are stretched by about this factor
    guarded: bool = False  # alignment is dropped when the evidence is against it


def sound(images: ImageSet, title: str) -> ImageSet:
    """A translated set without the images whose labels broke, as long as that leaves half of it."""
    scores = np.array([1.0 if score is None else score for score in images.scores("survival")])
    if not (broken := int((scores < HOLDS).sum())):
        return images
    dropped = min(broken, len(images) // 2)
    more = f" {broken - dropped} more are kept, or too few would be left." if dropped < broken else ""
    say(f"{title}: leaving out {dropped} of {len(images)} translated images, whose labels did not survive.{more}")
    return images.subset(np.sort(np.argsort(scores, kind="stable")[dropped:]).tolist())


class Objection(Exception):
    """Stops an aligned training. Its message is the rule that the network broke."""


class Arm:
    def __init__(self, recipe: Recipe, diet: Diet, title: str) -> None:
        self.recipe, self.diet, self.title, self.hardware = recipe, diet, title, recipe.hardware
        self.images = self.held_out = diet.images
        if diet.guarded and len(diet.images) >= 20 * HELD_OUT:
            held = spread(diet.images, HELD_OUT)
            self.held_out = diet.images.subset(held)
            self.images = diet.images.subset(np.delete(np.arange(len(diet.images)), held).tolist())
        model = network = recipe.network()
        self.student, self.fit, share = Student(recipe.task, network, recipe.batch), None, diet.source_share
        if diet.joint:
            assert recipe.target is not None
            self.fit = Fit(recipe.settings, diet.images, recipe.target, self.hardware, (recipe.task, network))
            share = max(share, self.fit.source_share)
        if translating := (self.fit.trainer.average, self.fit.card) if self.fit else diet.frozen:
            self.student = self._with_translator(*translating)
        if diet.aligned:
            recipe.check_translator(translating[0] if translating else None)
        self.restyling = not (diet.aligned and recipe.restyling)  # or else an alignment does it
        self.untranslated = round(recipe.batch * share) * self.restyling
        self.methods = methods = recipe.alignments(self.student) if diet.aligned else {}
        phases = aligned_phases(self.student, list(methods.values())) if methods else [recipe.task.phase(network)]
        self.card = recipe.card
        for name, method in methods.items():
            if delivered := method.delivered():
                model, self.card = delivered[0], replace(self.card, within={name: delivered[1]})
        if self.fit:
            with self.hardware.seeded(derive(recipe.settings.seed, "joint")):
                phases[0] = self.fit.beside(phases[0], self.untranslated)
        self.trainer = Trainer(model, phases, self._step, self.hardware, derive(recipe.settings.seed, "train"))

    def _with_translator(self, translator: Translator, card: models.TranslatorCard) -> Student:
        size = sizing.typical_size(self.diet.images)
        scale = min(*size, card.resolution or min(size)) / min(self.recipe.view.frame_size(*size))
        restyler = Restyler(self.hardware.place(translator), self.hardware, card.resolution)
        return replace(self.student, restyler=restyler, scale=scale, card=plain(card))

    @cached_property
    def _feeds(self) -> tuple[Any, Any, Any]:
        recipe, diet, rest = self.recipe, self.diet, self.recipe.batch - self.untranslated
        return (
            self.untranslated and recipe.feed(diet.source or diet.images, "source", self.untranslated),
            rest and recipe.feed(self.images, "images", rest),
            (diet.aligned or diet.joint) and recipe.target and recipe.feed(recipe.target, "target"),
        )

    def _restyled(self, batch: Sample) -> Sample:
        return replace(batch, image=self.student.restyled(batch.image)) if self.student.restyler else batch

    def _step(self, index: int) -> Step:
        source, images, target = self._feeds
        parts = [source(index)] if source else []
        if images:
            parts.append(self._restyled(images(index)) if self.restyling else images(index))
        batch = self.recipe.task.augment(joined(parts), self.diet.taller)
        return Step(index, batch, target(index).image if target else torch.empty(0))

    def evidence(self, network: Network) -> dict[str, float]:
        with self.hardware.seeded(0):
            held_out = [self._restyled(batch) for batch in self._samples[0]]
        return evidence(self.recipe.task, network, held_out, [batch.image for batch in self._samples[1]], self.hardware)

    @cached_property
    def _samples(self) -> list[list[Sample]]:
        recipe, roles = self.recipe, {"held_out": self.held_out, "target": self.recipe.target}
        count = int(np.clip(2**19 // (recipe.batch * np.prod(recipe.view.size)), 3, HELD_OUT // recipe.batch + 3))
        feeds = (recipe.feed(images, role, hold=False) for role, images in roles.items() if images)
        return [[feed(index) for index in range(min(count, feed.enough))] for feed in feeds]

    def run(self, job: Job, folder: Path, steps: int, fit_steps: int = 0) -> tuple["Arm", dict[str, Any]]:
        """Train and save. Gives the arm that did so, which is another after a fallback, and what the report says."""
        recipe, title, arm = self.recipe, self.title, self
        recipe.configure(job, steps)
        what = f"{recipe.card.name} on {recipe.task.settings.backbone}, {steps} steps of {recipe.batch} {recipe.view}"
        say(f"{title}: {what}, on {self.hardware}")
        found: dict[str, Any] = {"steps": steps, "images_trained_on": len(self.images), "rule": LAST}
        if self.diet.guarded and steps >= FEWEST_STEPS:
            if reason := job.once(f"train/{title}.objection", lambda: self._watched(job, folder, steps, fit_steps)):
                say(f"{title}: dropping the alignment, because {reason}.")
                arm = Arm(recipe, replace(self.diet, aligned=False, taller=1), f"{title}_fallback")
                found |= {"rule": f"the fallback without alignment, because with it {reason}", "fallback": True}
            else:
                found["rule"] = f"{LAST}, since no label-free check spoke against the alignment"
        arm._train(job, folder / ("checkpoints" if arm is self else "fallback_checkpoints"), steps, fit_steps)
        models.save(folder, replace(arm.card, steps=steps), arm.trainer.average)
        if arm.diet.taller != 1:
            found["taller"] = arm.diet.taller
        if recipe.target:
            found["evidence"] = arm.evidence(arm.trainer.average)
        return arm, found

    def _watched(self, job: Job, folder: Path, steps: int, fit_steps: int) -> str | None:
        """Train, and give the first objection. One that comes halfway leaves time for the cheaper fallback."""
        begins = min(method.begins(steps) for method in self.methods.values())  # what happens sooner is not its doing
        points = [max(round(share * steps), begins) for share in CHECKS]

        def check(done: int, board: Board) -> None:
            if done in points:
                now = self.evidence(self.trainer.average)
                before = job.once(f"train/{self.title}.yardstick", lambda: now)
                board.scalars({f"evidence/{name}": value for name, value in now.items()}, done)
                if not all(method.serves_source for method in self.methods.values()):
                    now["loss"] = before["loss"]
                if reason := ranks.agreed(objection(before, now)):
                    raise Objection(reason)

        try:
            self._train(job, folder / "checkpoints", steps, fit_steps, check)
        except Objection as stop:
            return str(stop)
        return None

    def _train(self, job: Job, folder: Path, steps: int, fit_steps: int, check: Any = None) -> None:
        recipe = self.recipe
        trainer = Together(self.trainer, self.fit.trainer, fit_steps) if self.fit else self.trainer
        with open_board(job.out, self.title) as board:

            def watch(done: int) -> None:
                if check:
                    check(done, board)
                if self.fit and loop.previewing(done, steps):
                    board.images(self.fit.previews(), done)
                if recipe.target and done == steps:
                    show_predictions(board, recipe.task, self.trainer.average, recipe.target, self.hardware, done)

            every = recipe.settings.checkpoint_every
            loop.train(trainer, steps, Checkpoints(folder), title=self.title, log=board, every=every, watch=watch)
