"""Trains a task network."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from gen_da import models, plugins, sizing
from gen_da.alignment import Student, aligned_phases
from gen_da.clock import Clock
from gen_da.data import ImageSet, Unlabelled, open_unlabelled
from gen_da.engine import loop
from gen_da.engine.checkpoints import Checkpoints
from gen_da.engine.feed import Feed
from gen_da.engine.hardware import Hardware
from gen_da.engine.phase import Step
from gen_da.engine.seeds import derive
from gen_da.engine.trainer import Trainer
from gen_da.errors import InputError
from gen_da.job import Job, check_out, claim
from gen_da.progress import say
from gen_da.report.board import announce, open_board
from gen_da.settings import Settings, merged, plain
from gen_da.stages.common import announce_length, announced, build_task, open_labelled, provenance, schedule, task_name
from gen_da.task import Network, Problem


def train(settings: Settings, clock: Clock) -> None:
    out, hardware = check_out(settings), Hardware.choose(settings.device, settings.precision)
    source, target = open_labelled(settings, "source", settings.task.name), None
    if settings.target is not None:
        target = open_unlabelled(settings.target)
        announced(settings, "target", target)
    elif settings.align.name:
        raise InputError("align= learns from the target's images, so it needs target=.")
    recipe = Recipe(settings, source, target, hardware)
    inputs = {"source": source.digest, "target": target.digest if target else None}
    identity = {"command": "train", "inputs": inputs, "budget": settings.budget, "seed": settings.seed, **recipe.recipe}
    with claim(out, identity) as job:
        if not job.finished:
            job.configure(provenance(settings, "train"))
            announce(out)
            announce_length(settings, settings.train)
            trainer = recipe.trainer(source, aligned=bool(recipe.methods))

            def affordable() -> int:
                step_seconds = loop.seconds_per_step(trainer, clock.left)
                return loop.steps_within(clock.left, step_seconds)

            recipe.run(job, out, "train", trainer, settings.train.steps or job.once("train.steps", affordable))
            job.finish()
            say(f"The model is in {out}.")


class Recipe:
    """The network, its first weights and its supervised training: all that the arms of a run have in common.

    The target gives its channels, scale and intensity window. Only an aligned trainer sees its pixels.
    """

    def __init__(self, settings: Settings, source: ImageSet, target: Unlabelled | None, hardware: Hardware) -> None:
        self.settings, self.target, self.hardware = settings, target, hardware
        self.view = view = sizing.task_view(settings.train, source.labels, source, target, hardware)
        self.batch = sizing.task_batch(settings.train, view, hardware)
        effort = sizing.effort(settings, settings.train, hardware)
        problem = Problem(source.labels, max(source.channels, target.channels if target else 1), view, min(effort, 2))
        self.task = build_task(settings.task, source, problem, sees=view.frame_size(*sizing.typical_size(source)))
        with hardware.seeded(derive(settings.seed, "task")):
            self._untrained = self.task.network()
        window = target.window if target else source.window if source.made_by else None
        name = str(task_name(settings.task, source))
        self.card = models.TaskCard(name, plain(self.task.settings), self.task.problem, window)
        self.methods = {choice.name: plugins.resolve("align", choice) for choice in settings.align.each()}
        for method, (plugin, _) in self.methods.items():
            if objection := plugin.objection(Student(self.task, self._untrained, self.batch)):
                raise InputError(f"align={method} does not suit {name} on {self.task.settings.backbone}: {objection}.")
        self.recipe: dict[str, Any] = {
            "task": {"name": name, **self.card.settings},
            "align": {method: plain(options) for method, (_, options) in self.methods.items()},
            "train": {**schedule(view, self.batch, settings.train.steps), "effort": effort},
        }

    def trainer(self, images: ImageSet, aligned: bool = False) -> Trainer[Network]:
        task, seed, network = self.task, derive(self.settings.seed, "train"), deepcopy(self._untrained)
        channels, focus = task.problem.channels, task.focus(images)
        feed = Feed(images, self.view, self.batch, self.hardware, seed, channels=channels, focus=focus)
        phases, target = [task.phase(network)], None
        if aligned:
            assert self.target is not None
            target = Feed(self.target, self.view, self.batch, self.hardware, derive(seed, "target"), channels=channels)
            student = Student(task, network, self.batch)
            with self.hardware.seeded(derive(seed, "align")):
                phases = aligned_phases(
                    student, [plugin(options, student) for plugin, options in self.methods.values()]
                )

        def batches(index: int) -> Step:
            return Step(index, task.augment(feed(index)), target(index).image if target else torch.empty(0))

        return Trainer(network, phases, batches, self.hardware, seed)

    def configure(self, job: Job, steps: int) -> None:
        job.configure(merged(self.recipe, {"train": {"steps": steps}}))

    def run(self, job: Job, folder: Path, title: str, trainer: Trainer[Network], steps: int) -> None:
        self.configure(job, steps)
        backbone = self.task.settings.backbone
        say(f"{title}: {self.card.name} on {backbone}, {steps} steps of {self.batch} {self.view}, on {self.hardware}")
        checkpoints, every = Checkpoints(folder / "checkpoints"), self.settings.checkpoint_every
        with open_board(job.out, title) as board:
            loop.train(trainer, steps, checkpoints, title=title, log=board, checkpoint_every=every)
        models.save(folder, replace(self.card, steps=steps), trainer.average)
