"""Trains a translator."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gen_da import models, plugins, sizing
from gen_da.clock import Clock, now
from gen_da.content import training_phases
from gen_da.data import ImageSet, Unlabelled, open_set, open_unlabelled
from gen_da.engine import loop
from gen_da.engine.checkpoints import Checkpoints
from gen_da.engine.feed import Feed
from gen_da.engine.hardware import Hardware
from gen_da.engine.phase import Step
from gen_da.engine.seeds import derive
from gen_da.engine.trainer import Trainer
from gen_da.engine.view import shrunk
from gen_da.errors import InputError
from gen_da.job import Job, check_out, claim
from gen_da.nn.pixels import resize
from gen_da.progress import say
from gen_da.report import pictures
from gen_da.report.board import announce, open_board
from gen_da.restyle import Restyler
from gen_da.settings import Settings, merged, plain
from gen_da.stages.common import announce_length, announced, build_task, provenance, schedule, task_name
from gen_da.task import Problem
from gen_da.translator import REFERENCES, SMALL_TARGET, Context, Learned, Translator, Workshop

PREVIEW_SIDE = 512
CORRELATION = 2.0


def fit(settings: Settings, clock: Clock) -> None:
    out, hardware = check_out(settings), Hardware.choose(settings.device, settings.precision)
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

    def __init__(self, settings: Settings, source: ImageSet, target: Unlabelled, hardware: Hardware) -> None:
        self.settings, self.source, self.target, self.hardware = settings, source, target, hardware
        self.name = str(settings.translator.name)
        self.view = view = sizing.translator_view(settings.fit, source.labels, source, target, hardware)
        symbols = sizing.are_symbols(source.labels, view)
        cases = ["many_symbols"] if symbols and len(target) >= SMALL_TARGET else []
        plugin, options = plugins.resolve("translator", settings.translator, cases)
        if source.labels.spatial and not plugin.keeps_geometry:
            raise InputError(
                f"translator={self.name} redraws an image rather than restyling it, so the {source.labels.task} labels "
                f"of {source.path} would no longer fit. Choose another translator."
            )
        has_task = task_name(settings.task, source) is not None
        if plugin.needs_labels and not has_task:
            raise InputError(
                f"translator={self.name} needs labels that a task can train on, and {source.path} has none."
            )
        if isinstance(options, Learned) and options.content.correlation is None:
            weight = 0.0 if symbols else CORRELATION
            options = replace(options, content=replace(options.content, correlation=weight))
        self.batch = sizing.translator_batch(settings.fit, view, hardware)
        effort, frame = sizing.effort(settings, settings.fit, hardware), view.frame_size(*sizing.typical_size(source))
        context = Context(source.channels, target.channels, view.size, frame, effort)
        problem = Problem(source.labels, max(source.channels, target.channels), view, widen=effort / 2)
        task = build_task(settings.task, source, problem, sees=view.size) if has_task else None
        with hardware.seeded(derive(settings.seed, "translator")):
            translator: Translator = plugin(options, context)
            order = pictures.spread(target, REFERENCES)
            with torch.no_grad():
                translator.prepare(view.frame(target[order[at % len(order)]]).image for at in range(REFERENCES))
            phases = training_phases(translator, Workshop(context, self.batch, len(target), task))
        self._feeds: list[Feed] = []
        self.trainer = Trainer(translator, phases, self._step, hardware, derive(settings.seed, "fit"))
        self.card = models.TranslatorCard(
            self.name, plain(options), context, view.resolution, source.window, target.window
        )
        self.recipe: dict[str, Any] = {
            "translator": {"name": self.name, **self.card.settings},
            "fit": {**schedule(view, self.batch, settings.fit.steps), "mirror": settings.fit.mirror, "effort": effort},
        }
        if task is not None:
            self.recipe["fit"]["judge"] = plain(task.settings)

    def _step(self, index: int) -> Step:
        self._feeds = self._feeds or [
            Feed(
                images,
                self.view,
                self.batch,
                self.hardware,
                derive(self.settings.seed, "fit", role),
                mirror=self.settings.fit.mirror,
            )
            for role, images in (("source", self.source), ("target", self.target))
        ]
        return Step(index, self._feeds[0](index), self._feeds[1](index).image)

    def restyler(self) -> Restyler:
        return Restyler(
            self.trainer.average, self.hardware, self.view.resolution, self.settings.seed, self.settings.tile
        )

    def run(self, job: Job, folder: Path, clock: Clock, until: float) -> None:
        """Train into `folder`. Without a step count, aim to be done when `clock` shows `until`."""
        steps = 0
        if self.trainer.phases:
            steps = self.settings.fit.steps or job.once("fit.steps", lambda: self._steps(clock, until))
        job.configure(merged(self.recipe, {"fit": {"steps": steps}}))
        if models.is_saved(folder, "translator"):
            return
        with open_board(job.out, "fit") as board:
            board.images(self.previews(), 0)
            if steps:
                say(f"fit: {self.name}, {steps} steps of {self.batch} {self.view}, on {self.hardware}")
                loop.train(
                    self.trainer,
                    steps,
                    Checkpoints(folder / "checkpoints"),
                    title="fit",
                    log=board,
                    checkpoint_every=self.settings.checkpoint_every,
                    preview=lambda done: board.images(self.previews(), done),
                )
        models.save(folder, replace(self.card, steps=steps), self.trainer.average)

    def _steps(self, clock: Clock, until: float) -> int:
        step_seconds = loop.seconds_per_step(self.trainer, until - clock.spent)
        self.previews()
        start = now()
        self.previews()
        previews = (now() - start) * (loop.PREVIEWS + 1)
        return loop.steps_within(until - clock.spent - previews, step_seconds)

    def previews(self) -> dict[str, Tensor]:
        """The same images at every step, through the code that `translate` uses."""
        restyler, translator = self.restyler(), self.trainer.average
        count = pictures.columns_for(translator.context.frame)

        def shown(images: ImageSet | Unlabelled, index: int) -> Tensor:
            image = images[index].image
            small = resize(image[None], shrunk(image.shape[1], image.shape[2], self.view.resolution))[0]
            return small[:, :PREVIEW_SIDE, :PREVIEW_SIDE]

        chosen = pictures.spread(self.source, count)
        keys = [(int(self.source.digests[index]), 0) for index in chosen]
        rows = {"source": [shown(self.source, index) for index in chosen]}
        rows["translated"] = restyler.each(rows["source"], keys)
        if translator.two_way:
            rows["reconstruction"] = replace(restyler, reverse=True).each(rows["translated"], keys)
        rows["target"] = [shown(self.target, index) for index in pictures.spread(self.target, count)]
        with torch.no_grad(), self.hardware.seeded(0):
            rows |= {name: list(batch) for name, batch in translator.samples(count).items()}
        return {name: pictures.strip(images, rows["source"][0].shape[1:]) for name, images in rows.items()}
