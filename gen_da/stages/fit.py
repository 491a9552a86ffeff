"""Trains a translator."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gen_da import models, plugins, ranks, sizing
from gen_da.choice import RULE, Chooser
from gen_da.clock import Clock, now
from gen_da.content import learns_the_source_too, training_phases, with_private_stem
from gen_da.data import ImageSet, Unlabelled, open_set, open_unlabelled, spread
from gen_da.data.groups import open_grouped
from gen_da.engine import loop
from gen_da.engine.checkpoints import Checkpoints
from gen_da.engine.feed import Feed
from gen_da.engine.hardware import Hardware
from gen_da.engine.phase import Phase, Step
from gen_da.engine.seeds import derive
from gen_da.engine.trainer import Trainer
from gen_da.errors import InputError
from gen_da.job import Job, check_out, claim
from gen_da.metrics.survival import Judge
from gen_da.progress import say
from gen_da.report.board import announce, open_board
from gen_da.report.previews import translator_previews
from gen_da.restyle import Restyler
from gen_da.settings import Settings, merged, plain
from gen_da.stages.common import announce_length, announced, build_task, check_geometry, provenance, schedule, task_name
from gen_da.task import Network, Problem, Task
from gen_da.translator import REFERENCES, Context, Translator, Workshop

LEAST_SHARE = 0.15  # of a run's training time


def fit(settings: Settings, clock: Clock) -> None:
    out, hardware = check_out(settings), Hardware.choose(settings.device, settings.precision)
    if settings.translator.name is None:
        raise InputError("fit trains a translator, and these settings name none. Use run or train.")
    plugins.resolve("translator", settings.translator)
    source = open_set(settings.path("source"), task=settings.task.name)
    announced(settings, "source", source)
    target = open_unlabelled(settings.path("target"))
    announced(settings, "target", target)
    fitting = Fit(settings, source, target, hardware)
    inputs = {"source": source.digest, "target": target.digest}
    identity = {"command": "fit", "inputs": inputs, "budget": settings.budget, "seed": settings.seed, **fitting.recipe}
    with claim(out, identity) as job:
        if not job.finished:
            job.configure(provenance(settings, "fit"))
            announce(out)
            if fitting.trainer.phases:
                announce_length(settings, settings.fit)
            fitting.run(job, out, clock, until=clock.budget)
            job.finish()
            say(f"The translator is in {out}.")


class Fit:
    """A translator and its training, built and checked. Nothing is written until `run`."""

    def __init__(
        self,
        settings: Settings,
        source: ImageSet,
        target: Unlabelled,
        hardware: Hardware,
        joint: tuple[Task, Network] | None = None,
    ) -> None:
        """`joint` is the task network that learns along with it."""
        self.settings, self.source, self.target, self.hardware = settings, source, target, hardware
        self.name = str(settings.translator.name)
        self.view = view = sizing.translator_view(settings.fit, source.labels, source, target, hardware)
        cases = [*sizing.translator_cases(source, target, view), *["joint"] * bool(joint)]
        plugin, options = plugins.resolve("translator", settings.translator, cases)
        check_geometry(self.name, plugin, source)
        has_task = task_name(settings.task, source) is not None
        if plugin.needs_labels and not has_task:
            raise InputError(
                f"translator={self.name} needs labels that a task can train on, and {source.path} has none."
            )
        options, groups = plugin.settled(options, cases), {}
        if plugin.grouped(options):
            self.target = grouped = open_grouped(target, source.labels.classes)
            groups = {"groups": list(grouped.groups), "grouping": grouped.digest}
        self.batch = sizing.translator_batch(settings.fit, view, hardware)
        effort, frame = sizing.effort(settings, settings.fit, hardware), view.frame_size(*sizing.typical_size(source))
        context = Context(source.channels, target.channels, view.size, frame, effort, tuple(groups.get("groups", ())))
        problem = Problem(source.labels, max(source.channels, target.channels), view, widen=effort / 2)
        task = build_task(settings.task, source, problem, sees=view.size) if has_task else None
        self.workshop = Workshop(context, self.batch, len(target), task, joint)
        with hardware.seeded(derive(settings.seed, "translator")):
            translator: Translator = plugin(options, context)
            with torch.no_grad():
                translator.prepare(self._references(target), self._references(source))
            phases = training_phases(translator, self.workshop)
        self.trainer = Trainer(translator, phases, self._step, hardware, derive(settings.seed, "fit"))
        self.card = models.TranslatorCard(
            self.name, plain(options), context, view.resolution, source.window, target.window
        )
        self.recipe: dict[str, Any] = {
            "translator": {"name": self.name, **self.card.settings},
            "fit": {
                **schedule(view, self.batch, settings.fit.steps),
                **{"mirror": settings.fit.mirror, "keep": settings.fit.keep, "effort": effort, "joint": bool(joint)},
                **({"judge": plain(task.settings)} if task else {}),
                **groups,
            },
        }

    def _references(self, images: ImageSet | Unlabelled) -> Iterator[Tensor]:
        order = spread(images, REFERENCES)
        return (self.view.frame(images[order[at % len(order)]]).image for at in range(REFERENCES))

    @cached_property
    def _feeds(self) -> list[Feed]:
        seed, mirror = self.settings.seed, self.settings.fit.mirror
        return [
            Feed(images, self.view, self.batch, self.hardware, derive(seed, "fit", role), mirror=mirror)
            for role, images in (("source", self.source), ("target", self.target))
        ]

    def _step(self, index: int) -> Step:
        source, target = (feed(index) for feed in self._feeds)
        return Step(index, source, target.image, groups=target.label)

    def restyler(self) -> Restyler:
        return Restyler(
            self.trainer.average, self.hardware, self.view.resolution, self.settings.seed, self.settings.tile
        )

    def previews(self) -> dict[str, Tensor]:
        return translator_previews(self.restyler(), self.source, self.target)

    @cached_property
    def chooser(self) -> Chooser:
        judge = Judge(self.source) if self.settings.survival and self.source.labels.task else None
        return Chooser(self.trainer, judge, max(feed.enough for feed in self._feeds))

    def share(self, others: float) -> float:
        """The part of a run's training time that goes to the translator, beside `others` plain arms' worth of work."""
        appetite = self.trainer.model.appetite
        return max(LEAST_SHARE, appetite / (appetite + others)) if self.trainer.phases else 0.0

    def run(self, job: Job, folder: Path, clock: Clock, until: float) -> None:
        """Train into `folder`. Without a step count, aim to be done when `clock` shows `until`."""
        steps = 0
        if self.trainer.phases:
            steps = self.settings.fit.steps or job.once("fit.steps", lambda: self._steps(clock, until))
        job.configure(merged(self.recipe, {"fit": {"steps": steps}}))
        if models.is_saved(folder, "translator") and models.load_translator(folder)[1].steps == steps:
            return
        choosing, checkpoints = self.settings.fit.keep == "best", folder / "checkpoints"
        with open_board(job.out, "fit") as board:

            def watch(done: int) -> None:
                if loop.previewing(done, steps) and ranks.leading():
                    board.images(self.previews(), done)
                    if choosing:
                        board.scalars(self.chooser.consider(checkpoints, done, steps), done)

            board.images(self.previews(), 0)
            if steps:
                say(f"fit: {self.name}, {steps} steps of {self.batch} {self.view}, on {self.hardware}")
                every = self.settings.checkpoint_every
                loop.train(
                    self.trainer, steps, Checkpoints(checkpoints), title="fit", log=board, every=every, watch=watch
                )
        kept = (self.chooser.restore(checkpoints) if choosing and steps else None) or steps
        if kept != steps:
            say(f"fit: keeping step {kept}, {RULE}.")
        self.save(folder, steps, kept)

    def save(self, folder: Path, steps: int, kept: int | None = None) -> None:
        models.save(folder, replace(self.card, steps=steps, kept=steps if kept is None else kept), self.trainer.average)

    def _steps(self, clock: Clock, until: float) -> int:
        step_seconds = loop.seconds_per_step(self.trainer, until - clock.spent)
        for _ in range(2):  # the first round warms up
            start = now()
            self.previews()
            if self.settings.fit.keep == "best":
                self.chooser.measure()
        return loop.steps_within(until - clock.spent - (now() - start) * (loop.PREVIEWS + 1), step_seconds)

    def joint_steps(self, job: Job, clock: Clock, arms: int, others: float, reserve: float = 0) -> tuple[int, float]:
        """The translator's steps in each of `arms` joint trainings, and about how many seconds they take in all."""

        def settle() -> tuple[int, float]:
            seconds = self.share(others / arms) * max(clock.left - reserve, 0.2 * clock.budget) / arms
            if not self.trainer.phases or (self.settings.fit.steps and self.settings.train.steps):
                return self.settings.fit.steps or 0, 0.0
            step_seconds = loop.seconds_per_step(self.trainer, seconds)
            steps = self.settings.fit.steps or loop.steps_within(seconds, step_seconds)
            return steps, arms * steps * step_seconds

        guess, seconds = job.once("fit.joint", settle)
        steps = self.settings.fit.steps or job.once("fit.steps", lambda: guess)
        job.configure(merged(self.recipe, {"fit": {"steps": steps}}))
        return steps * bool(self.trainer.phases), seconds

    @property
    def source_share(self) -> float:
        """How much of a joint task network's batch the method leaves untranslated."""
        return 0.5 if learns_the_source_too(self.trainer.model) else 0.0

    def beside(self, phase: Phase, untranslated: int) -> Phase:
        """The joint task network's phase as the method has it. Each batch begins with `untranslated` source images."""
        translator = self.trainer.model
        return translator.beside(self.workshop, with_private_stem(translator, self.workshop, phase, untranslated))
