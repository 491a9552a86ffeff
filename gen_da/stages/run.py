"""The whole job: fit, translate, train each arm, score, report."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from gen_da import models, plugins, ranks
from gen_da.choice import RULE
from gen_da.clock import Clock
from gen_da.data import Images, ImageSet, open_set
from gen_da.engine import loop
from gen_da.engine.hardware import Hardware
from gen_da.files import read_json, write_json
from gen_da.job import Job, check_out, claim
from gen_da.metrics.fid import Meter
from gen_da.metrics.nearness import gap_closed
from gen_da.metrics.proportions import taller
from gen_da.progress import duration, say
from gen_da.report import summary
from gen_da.report.board import announce
from gen_da.report.page import write_page
from gen_da.settings import Arm as Name
from gen_da.settings import Settings, plain
from gen_da.stages.arm import Arm, Diet, sound
from gen_da.stages.common import announce_length, provenance
from gen_da.stages.fit import Fit
from gen_da.stages.inputs import ALIGNED, FINAL, TRANSLATED, Data, chosen_arms, open_data
from gen_da.stages.measures import Measures
from gen_da.stages.recipe import Recipe
from gen_da.stages.score import scored
from gen_da.stages.translate import Translation

# Part of the adapted arm's batches stays untranslated, in case the translator blurs a cue that the task needs.
SOURCE_SHARE, SOURCE_SHARE_OF_SMALL = 0.5, 0.25
# The least share of the gap to the target that translations must close. Colour and texture may be all that tells an
# image's class, so a change must pay. Only masks are seen to gain from varied styles that are no nearer.
WORTHWHILE, WORTHWHILE_FOR_MASKS = 0.2, -0.15


def run(settings: Settings, clock: Clock) -> dict[str, Any]:
    check_out(settings)
    if settings.translator.name:
        plugins.resolve("translator", settings.translator)
    job = Run(settings, open_data(settings), clock)
    return job.show(job.execute("run"))


class Run:
    """Everything is built and checked here, before `execute` writes or trains anything."""

    def __init__(
        self, settings: Settings, data: Data, clock: Clock, meter: Meter | None = None, fit_seconds: float | None = None
    ) -> None:
        """A comparison gives its runs one `meter`, and equal `fit_seconds`."""
        self.fit_seconds = fit_seconds
        self.settings, self.data, self.clock, self.out = settings, data, clock, settings.path("out")
        self.hardware = hardware = Hardware.choose(settings.device, settings.precision)
        self.arms = chosen_arms(settings, data)
        self.final = next((arm for arm in FINAL if arm in self.arms), None)
        default = settings.align.name is None
        self.guarded = default if settings.fallback is None else settings.fallback
        self.recipe = Recipe(settings, data.source, data.target, hardware, aligning=True)
        self.fit = None
        if settings.translator.name and TRANSLATED & set(self.arms):
            joint = (self.recipe.task, self.recipe.network()) if settings.joint else None
            self.fit = Fit(settings, data.source, data.target, hardware, joint)
        if ALIGNED & set(self.arms):
            self.recipe.check_translator(self.fit.trainer.model if self.fit else None)
        self.measures = Measures(settings, data.source, data.target, hardware, clock, meter)
        self.fit_steps, self.reserve = 0, 0.0  # of each joint arm; and the seconds that must be left after the arms
        self.closed: float | None = None  # the share of the gap that the adapted arm's translations close

    def execute(self, command: str, begin: Callable[[], None] = lambda: None) -> dict[str, Any]:
        settings = self.settings
        choices = {"arms": self.arms, "fallback": self.guarded, "fid": plain(settings.fid)}
        choices |= {key: getattr(settings, key) for key in ("budget", "seed", "survival", "lpips")}
        identity = {"command": command, "inputs": self.data.digests, **choices, **self.recipe.recipe}
        with claim(self.out, identity | (self.fit.recipe if self.fit else {})) as job:
            if not job.finished:
                ranks.by_leader(begin)
                job.configure(provenance(settings, command) | choices)
                announce(self.out)
                fitting = self.fit and self.fit.trainer.phases and not self.fit_seconds
                announce_length(settings, settings.train, *[settings.fit] * bool(fitting))
                ranks.by_leader(partial(write_json, self.out / "report.json", summary.FORMAT, self._work(job)))
                ranks.by_leader(lambda: write_page(self.out))
                job.finish()
            return read_json(self.out / "report.json", summary.FORMAT)

    def show(self, report: dict[str, Any]) -> dict[str, Any]:
        summary.show_run(report)
        say(f"The run took {duration(report['seconds'])}. Open {self.out / 'report.html'}.")
        return report

    def _work(self, job: Job) -> dict[str, Any]:
        start = self.clock.spent
        self.measures.of_source(job)
        job.once("fit/cleared", lambda: ranks.by_leader(self._clear))
        if self.fit:
            self._fit(job, self.fit, reserve=(self.clock.spent - start) / 2)
        if self.fit and not self.settings.joint:
            self._translate(job)
            self._weigh_translations(job)
        arms = {name: self._arm(job, name) for name in self.arms}
        self.recipe.configure(job, arms[self.arms[0]]["steps"])
        if self.fit and self.settings.joint:
            self._translate(job)
        if self.final:
            self.measures.of_model(self.out / "task", self.translated if self.fit else None)
        card = models.load_translator(self.out / "translator")[1] if self.fit else None
        rule = RULE if self.settings.fit.keep == "best" and not self.settings.joint else "the last"
        return {
            "task": self.recipe.card.name,
            "metric": self.recipe.task.metric,
            "higher_is_better": self.recipe.task.higher_is_better,
            "translator": self.fit and self.fit.name,
            "joint": self.settings.joint,
            "align": list(self.recipe.methods) if ALIGNED & set(self.arms) else [],
            "seconds": round(self.clock.spent, 1),
            "hardware": str(self.hardware),
            "final": self.final,
            "checkpoint_rule": f"{arms[self.final or 'oracle']['rule']}; no target label is used",
            "translator_rule": f"step {card.kept} of {card.steps}, {rule}" if card and card.steps else None,
            "command": self.settings.command,
            "versions": {name: version(name) for name in ("gen-da", "torch", "timm")},
            "arms": arms,
            **self.measures.found,
            "notes": [*self.data.notes, *self.measures.notes, *self._notes(arms)],
        }

    def _clear(self) -> None:
        """Remove what a translator made before it was given more steps, and the arms that learned from that."""
        stale = [] if self.settings.joint else [self._folder(name) for name in self.arms if name in TRANSLATED]
        for folder in (self.out / "translated", *stale):
            if folder.exists():
                shutil.rmtree(folder)

    def _folder(self, name: Name) -> Path:
        return self.out / ("task" if name == self.final else Path("arms", name))

    def _notes(self, arms: dict[Name, dict[str, Any]]) -> list[str]:
        if self.data.test and self.final and "source_only" in arms:
            final, plain_score = arms[self.final]["score"], arms["source_only"]["score"]
            if final < plain_score if self.recipe.task.higher_is_better else final > plain_score:
                return [f"The {self.final} model in task/ scored worse than the one in arms/source_only/."]
        return []

    def _fit(self, job: Job, fit: Fit, reserve: float) -> None:
        """Train the translator, or with joint=true settle its steps. `reserve` is the seconds that FID still needs."""
        settings, clock, model = self.settings, self.clock, self.out / "translator"
        timed = not settings.train.steps if settings.joint else fit.trainer.phases and not settings.fit.steps
        if timed and not self.fit_seconds and not models.is_saved(model, "translator"):
            # Reading the set back takes a fraction of the time that writing it does.
            translation = Translation(
                settings, fit.trainer.average, fit.card, self.data.source, self.out / "translated"
            )
            reserve += 1.3 * translation.seconds()
            if reserve > 0.7 * clock.left:
                say(f"Translating and measuring alone will take about {duration(reserve)}: the budget will not hold.")
        others = len(self.arms) + len(ALIGNED & set(self.arms))
        if settings.joint:
            self.fit_steps, seconds = fit.joint_steps(job, clock, len(TRANSLATED & set(self.arms)), others, reserve)
            self.reserve = reserve + seconds
        else:
            seconds = self.fit_seconds or fit.share(others) * max(clock.left - reserve, 0.2 * clock.budget)
            fit.run(job, model, clock, clock.spent + seconds)

    def _translate(self, job: Job) -> None:
        model = self.out / "translator"
        translator, card = models.load_translator(model)
        translation = Translation(self.settings, translator, card, self.data.source, self.out / "translated")
        survival = job.once("fit/translated", lambda: translation.run(translation.made_by(model)))
        self.measures.of_translation(job, self.translated, translation.restyler, survival)

    @cached_property
    def translated(self) -> ImageSet:
        labels = self.data.source.labels
        return open_set(self.out / "translated", task=labels.task).relabel(labels)

    def _weigh_translations(self, job: Job) -> None:
        """Only a pretrained backbone has features that mean something before it has learned."""
        recipe = self.recipe
        sets: list[Images] = [self.data.source, self.translated, self.data.target]
        if "adapted" in self.arms and self.guarded and recipe.pretrained and not recipe.restyling:
            self.closed = job.once("fit/closed", lambda: round(gap_closed(*map(recipe.features, sets)), 3))

    def _spurns(self, name: Name) -> bool:
        least = WORTHWHILE_FOR_MASKS if self.data.source.labels.masks else WORTHWHILE
        return name == "adapted" and self.closed is not None and self.closed < least

    def _diet(self, name: Name) -> Diet:
        source, aligned = self.data.source, name in ALIGNED
        diet = Diet(self.data.oracle if name == "oracle" and self.data.oracle else source)
        diet = replace(diet, aligned=aligned, guarded=aligned and self.guarded, taller=self._taller if aligned else 1)
        if name not in TRANSLATED or not self.fit or self._spurns(name):
            return diet
        share = SOURCE_SHARE_OF_SMALL if "small" in self.recipe.cases else SOURCE_SHARE
        diet = replace(diet, source=source, source_share=share * aligned)
        if self.settings.joint:
            return replace(diet, joint=True)
        if aligned and self.recipe.restyling:
            return replace(diet, frozen=models.load_translator(self.out / "translator"))
        # The more labels the translator broke, the less the adapted arm leans on it.
        broken = 1 - (self.measures.found["survival"] or {"rate": 100})["rate"] / 100
        return replace(diet, images=self._sound, source_share=max(share, min(1, 2 * broken)) * aligned)

    @cached_property
    def _taller(self) -> float:
        wanted = self.settings.align.name is None and self.data.source.labels.masks
        return taller(self.data.source, self.data.target) if wanted else 1

    @cached_property
    def _sound(self) -> ImageSet:
        return sound(self.translated, "train")

    def _arm(self, job: Job, name: Name) -> dict[str, Any]:
        test, folder = self.data.test, self._folder(name)

        def trained() -> dict[str, Any]:
            arm = Arm(self.recipe, self._diet(name), name)
            steps = self.settings.train.steps or job.once("train.steps", lambda: self.affordable(arm))
            arm, found = arm.run(job, folder, steps, self.fit_steps)
            if name == "adapted" and self.closed is not None:
                found["gap_closed"] = self.closed
            if self._spurns(name):
                found["rule"] += ", and without the translations, which were not near enough to the target"
            if arm.fit:
                arm.fit.save((self.out if name == self.final else folder) / "translator", self.fit_steps)
            result = scored(self.recipe.task, arm.trainer.average, test, self.hardware) if test else {"score": None}
            return result | found

        return job.once(f"train/{name}", trained)

    def affordable(self, first: Arm | None = None) -> int:
        """The first arm settles the steps of all, and so times each kind of step."""
        clock, count, start = self.clock, len(self.arms), self.clock.spent
        first = first or Arm(self.recipe, self._diet(self.arms[0]), self.arms[0])
        first.trainer.batches(0)
        overhead = clock.spent - start  # of loading an arm's images
        kinds = {name: (name in ALIGNED, self.settings.joint and name in TRANSLATED) for name in self.arms}
        costs: dict[tuple[bool, bool], float] = {}
        for name, kind in kinds.items():
            if kind not in costs:
                arm = first if name == first.title else Arm(self.recipe, self._diet(name), name)
                costs[kind] = loop.seconds_per_step(arm.trainer, clock.left / count)
        share = max(clock.left + overhead - self.reserve, 0.1 * clock.budget) / count - overhead
        mean = sum(costs[kind] for kind in kinds.values()) / count
        return loop.steps_within(share - self._scoring_steps() * min(costs.values()), mean)

    def _scoring_steps(self) -> float:
        """How many training steps take as long as scoring: a forward pass is a third of one, and windows overlap."""
        view, test = self.recipe.view, self.data.test
        pixels = sum(np.prod(view.frame_size(*size)) for size in test.sizes.tolist()) if test else 0
        return 6 + float(pixels / np.prod(view.size) / self.recipe.batch * (0.4 if view.whole else 0.8))
