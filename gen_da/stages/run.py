"""The whole job: fit, translate, train each arm, score, report."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from gen_da import models, plugins, sizing
from gen_da.clock import Clock
from gen_da.data import ImageSet, Unlabelled, open_set, open_unlabelled
from gen_da.engine import loop
from gen_da.engine.hardware import Hardware
from gen_da.errors import InputError
from gen_da.files import read_json, write_json
from gen_da.job import Job, check_out, claim
from gen_da.metrics.fid import Meter
from gen_da.progress import duration, say
from gen_da.report import pictures, summary
from gen_da.report.board import announce
from gen_da.settings import Arm, Settings, plain
from gen_da.stages.common import announce_length, announced, open_labelled, provenance
from gen_da.stages.fit import Fit
from gen_da.stages.score import scored
from gen_da.stages.train import Recipe
from gen_da.stages.translate import Translation

ORDER: tuple[Arm, ...] = get_args(Arm)
FINAL: tuple[Arm, ...] = ("adapted", "translated", "self_trained", "source_only")  # the first one trained is in task/
TRANSLATED, ALIGNED = {"translated", "adapted"}, {"self_trained", "adapted"}
FIT_SHARE = {1: 0.65, 2: 0.55, 3: 0.45, 4: 0.35, 5: 0.3}  # of the training time, by the number of arms


@dataclass(frozen=True)
class Data:
    source: ImageSet
    target: Unlabelled
    test: ImageSet | None = None
    oracle: ImageSet | None = None


def run(settings: Settings, clock: Clock) -> dict[str, Any]:
    check_out(settings)
    plugins.resolve("translator", settings.translator)
    settings.path("target")
    source = open_labelled(settings, "source", settings.task.name)
    target = open_unlabelled(settings.path("target"))
    announced(settings, "target", target)
    test, oracle = (
        open_labelled(settings, key, source.labels.task, target.window).relabel(source.labels) if path else None
        for key, path in (("test", settings.test), ("oracle", settings.oracle))
    )
    return Run(settings, Data(source, target, test, oracle), clock).execute("run")


def _arms(settings: Settings, data: Data) -> list[Arm]:
    lacking: dict[str, str] = {} if settings.align.name else dict.fromkeys(ALIGNED, "align=, such as self_training")
    if not (data.oracle and data.test):
        lacking["oracle"] = "oracle= (labelled target images) and test="
    if settings.arms is None:
        return [arm for arm in ORDER if arm not in lacking] if data.test else [a for a in FINAL if a not in lacking][:1]
    for arm in settings.arms:
        if arm in lacking:
            raise InputError(f"arms= names {arm}, which needs {lacking[arm]}.")
    return [arm for arm in ORDER if arm in settings.arms]


class Run:
    """Everything is built and checked here, before `execute` writes or trains anything."""

    def __init__(self, settings: Settings, data: Data, clock: Clock) -> None:
        self.settings, self.data, self.clock, self.out = settings, data, clock, settings.path("out")
        self.hardware = hardware = Hardware.choose(settings.device, settings.precision)
        self.arms = _arms(settings, data)
        self.final = next((arm for arm in FINAL if arm in self.arms), None)
        self.recipe = Recipe(settings, data.source, data.target, hardware)
        self.fit = Fit(settings, data.source, data.target, hardware) if TRANSLATED & set(self.arms) else None
        self.notes: list[str] = []

    def execute(self, command: str, begin: Callable[[], None] = lambda: None) -> dict[str, Any]:
        settings = self.settings
        identity = {
            "command": command,
            "inputs": {key: images and images.digest for key, images in vars(self.data).items()},
            "budget": settings.budget,
            "seed": settings.seed,
            "arms": self.arms,
            "fid": plain(settings.fid),
            **self.recipe.recipe,
            **(self.fit.recipe if self.fit else {}),
        }
        with claim(self.out, identity) as job:
            if not job.finished:
                begin()
                job.configure(provenance(settings, command) | {"arms": self.arms, "fid": plain(settings.fid)})
                announce(self.out)
                announce_length(settings, settings.train, *[settings.fit] * bool(self.fit and self.fit.trainer.phases))
                write_json(self.out / "report.json", summary.FORMAT, self._work(job))
                job.finish()
            report = read_json(self.out / "report.json", summary.FORMAT)
        summary.show_run(report)
        say(f"The run took {duration(report['seconds'])}. Its report is {self.out / 'report.json'}.")
        return report

    def _work(self, job: Job) -> dict[str, Any]:
        data, clock = self.data, self.clock
        meter, fid = self._meter(), None
        start = clock.spent
        if meter:
            distance, kid = job.once("fid.source", lambda: meter.measure(data.source, "FID, source"))
            fid = {**meter.method(data.source), "source": distance, "kid": {"source": kid}}
        sets = {"source_only": data.source, "self_trained": data.source, "oracle": data.oracle}
        if self.fit:
            translated = self._translated(job, self.fit, reserve=(clock.spent - start) / 2)
            sets |= dict.fromkeys(TRANSLATED, translated)
            self._draw(translated)
            if meter and fid:
                fid["translated"], fid["kid"]["translated"] = job.once(
                    "fid.translated", lambda: meter.measure(translated, "FID, translated")
                )
        arms = {arm: self._arm(job, arm, images) for arm in self.arms if (images := sets[arm])}
        if not data.test:
            self.notes.append("There is no test=, so nothing says whether the model is any good on the target.")
        elif self.final and self.final != "source_only" and "source_only" in arms:
            final, plain_score = arms[self.final]["score"], arms["source_only"]["score"]
            if final < plain_score if self.recipe.task.higher_is_better else final > plain_score:
                self.notes.append(f"The {self.final} model in task/ scored worse than the one in arms/source_only/.")
        return {
            "task": self.recipe.card.name,
            "metric": self.recipe.task.metric,
            "translator": self.fit and self.fit.name,
            "align": list(self.recipe.methods),
            "seconds": round(clock.spent, 1),
            "hardware": str(self.hardware),
            "final": self.final,
            "checkpoint_rule": "the averaged weights at the last step; no target label is used",
            "arms": arms,
            "fid": fid,
            "notes": self.notes,
        }

    def _meter(self) -> Meter | None:
        """The images that FID gets follow from the budget, of which it then takes about a tenth."""
        if not self.settings.fid.enabled:
            return None
        images = int(np.clip(self.clock.budget * (100 if self.hardware.gpu else 1), 50, 10_000))
        try:
            meter = Meter(self.settings.fid, self.data.target, images, self.hardware)
            meter.count(self.data.source)
        except InputError as error:
            self.notes.append(f"FID was left out. {error}")
            say(self.notes[-1])
            return None
        return meter

    def _translated(self, job: Job, fit: Fit, reserve: float) -> ImageSet:
        model, folder, source, clock = self.out / "translator", self.out / "translated", self.data.source, self.clock
        until = clock.budget
        if fit.trainer.phases and not self.settings.fit.steps and not models.is_saved(model, "translator"):
            # Reading the set back takes a fraction of the time that writing it does.
            reserve += 1.3 * Translation(self.settings, fit.trainer.average, fit.card, source, folder).seconds()
            if reserve > 0.7 * clock.left:
                say(f"Translating and measuring alone will take about {duration(reserve)}: the budget will not hold.")
            until = clock.spent + FIT_SHARE[len(self.arms)] * max(clock.left - reserve, 0.2 * clock.budget)
        fit.run(job, model, clock, until)

        def write() -> bool:
            translation = Translation(self.settings, *models.load_translator(model), source, folder)
            translation.run(translation.made_by(model))
            return True

        job.once("translated", write)
        return open_set(folder, task=source.labels.task).relabel(source.labels)

    def _arm(self, job: Job, arm: Arm, images: ImageSet) -> dict[str, Any]:
        recipe, test, clock = self.recipe, self.data.test, self.clock
        folder = self.out / ("task" if arm == self.final else Path("arms", arm))

        def trained() -> dict[str, Any]:
            start = clock.spent
            trainer = recipe.trainer(images, arm in ALIGNED)
            overhead = clock.spent - start

            def affordable() -> int:
                """The first arm settles the steps of all, and so also times the other kind of step."""
                count, kinds = len(self.arms), Counter(name in ALIGNED for name in self.arms)
                costs = {
                    aligned: loop.seconds_per_step(
                        trainer if aligned == (arm in ALIGNED) else recipe.trainer(images, aligned), clock.left / count
                    )
                    for aligned in kinds
                }
                share = max(clock.left + overhead, 0.1 * clock.budget) / count - overhead
                mean = sum(costs[aligned] * arms for aligned, arms in kinds.items()) / count
                return loop.steps_within(share - self._scoring_steps() * min(costs.values()), mean)

            steps = self.settings.train.steps or job.once("train.steps", affordable)
            recipe.run(job, folder, arm, trainer, steps)
            result = scored(recipe.task, trainer.average, test, self.hardware) if test else {"score": None}
            return {**result, "steps": steps}

        result = job.once(f"arm.{arm}", trained)
        recipe.configure(job, result["steps"])
        return result

    def _scoring_steps(self) -> float:
        """How many training steps take as long as scoring: a forward pass is a third of one, and windows overlap."""
        view, test = self.recipe.view, self.data.test
        pixels = sum(np.prod(view.frame_size(*size)) for size in test.sizes.tolist()) if test else 0
        return float(pixels / np.prod(view.size) / self.recipe.batch * (0.4 if view.whole else 0.8))

    def _draw(self, translated: ImageSet) -> None:
        source, target = self.data.source, self.data.target
        size = sizing.typical_size(source)
        count = pictures.columns_for(size)
        chosen = pictures.spread(source, count)
        rows = {
            "source": [source[index].image for index in chosen],
            "translated": [translated[index].image for index in chosen],
            "real target": [target[index].image for index in pictures.spread(target, count)],
        }
        pictures.write_sheet(
            self.out / "before_after.png", {name: pictures.strip(row, size) for name, row in rows.items()}
        )
