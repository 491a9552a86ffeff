"""Runs several translators at equal budgets and over several seeds, and ranks them."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gen_da import plugins, ranks
from gen_da.clock import Clock
from gen_da.engine.hardware import Hardware
from gen_da.errors import InputError, RunError
from gen_da.files import read_json, write_json
from gen_da.job import Job, check_out, claim
from gen_da.progress import say
from gen_da.report import summary, tables
from gen_da.report.board import open_board
from gen_da.report.page import write_page
from gen_da.settings import Arm, Choice, Choices, Settings, plain
from gen_da.stages.common import announce_length, provenance
from gen_da.stages.inputs import TRANSLATED, Data, chosen_arms, needs_translator, open_data
from gen_da.stages.measures import meter_within
from gen_da.stages.run import Run
from gen_da.translator import Learned

COMMON = "common"  # the folder of the arms that use no translator
FIT_SHARE, TRAIN_SHARE = 0.45, 0.35  # of the budget. Translating and measuring take the rest
Report = Mapping[str, Any]


def compare(settings: Settings, clock: Clock) -> dict[str, Any]:
    out = check_out(settings)
    comparison = Comparison(settings, open_data(settings), clock)
    with claim(out, comparison.identity) as job:
        if not job.finished:
            job.configure(provenance(settings, "compare") | comparison.choices)
            announce_length(settings, settings.fit, settings.train)
            report = comparison.report(comparison.runs(job))
            ranks.by_leader(lambda: comparison.write(report))
            if all(row.get("error") for row in report["ranking"]):
                raise RunError(f"Every translator failed. The first: {report['ranking'][0]['error']}")
            if not comparison.retry:
                job.finish()
    report = read_json(out / "report.json", summary.FORMAT)
    summary.show_comparison(report)
    say(f"Open {out / 'report.html'}. The table is also there as CSV, Markdown and LaTeX.")
    return report


def label_free_score(report: Report, arm: str) -> float:
    """From 0 to 100: the share of labels that survived, times how steady and how well clustered the network is."""
    evidence = report["arms"][arm]["evidence"]
    parts = [max(0.0, evidence[name]) for name in ("agreement", "clustering") if name in evidence]
    return (report["survival"] or {"rate": 100})["rate"] * statistics.fmean(parts)


def _spread(values: Sequence[float | None]) -> dict[str, Any]:
    known = [value for value in values if value is not None]
    return {
        "mean": statistics.fmean(known) if known else None,
        "spread": statistics.stdev(known) if len(known) > 1 else None,
        "each": known,
    }


class Comparison:
    def __init__(self, settings: Settings, data: Data, clock: Clock) -> None:
        self.settings, self.data, self.clock, self.out = settings, data, clock, settings.path("out")
        self.names = list(dict.fromkeys(settings.translators))
        count = settings.seeds
        self.seeds = list(
            range(settings.seed, settings.seed + count) if isinstance(count, int) else dict.fromkeys(count)
        )
        usual: tuple[Arm, ...] = ("source_only", "translated", *(["oracle"] if data.oracle and data.test else []))  # type: ignore[arg-type]
        arms = chosen_arms(replace(settings, arms=settings.arms or usual), data)
        self.own = tuple(arm for arm in arms if arm in TRANSLATED) or ("translated",)
        self.common = tuple(arm for arm in arms if arm not in TRANSLATED)
        self.retry = False  # whether a failure may pass, so that the same command should try again
        self.choices = {"translators": self.names, "seeds": self.seeds, "arms": [*self.common, *self.own]}
        # Building the shared recipe checks its settings before anything is written.
        recipe = Run(replace(settings, arms=("source_only",)), data, clock).recipe.recipe
        asked = {key: plain(getattr(settings, key)) for key in ("fit", "fid", "survival", "lpips")}
        self.identity: dict[str, Any] = {"command": "compare", "inputs": data.digests, "budget": settings.budget}
        self.identity |= self.choices | asked | recipe

    def runs(self, job: Job) -> dict[str, list[Report] | str]:
        """Each name's reports, or why it has none. The first run settles the task network's steps for all."""
        settings, clock, steps = self.settings, self.clock, self.settings.train.steps
        learned = sum(issubclass(plugins.load("translator", name).Settings, Learned) for name in self.names)
        arms = len(self.common) + len(self.names) * len(self.own)
        fit_seconds = FIT_SHARE * clock.left / len(self.seeds) / max(1, learned)
        arm_seconds = (TRAIN_SHARE + FIT_SHARE * (not learned)) * clock.left / len(self.seeds) / arms
        meter, hardware = None, Hardware.choose(settings.device, settings.precision)
        try:
            share = 3 * clock.budget / (2 + len(self.names) * len(self.seeds))
            meter = meter_within(share, settings, self.data.target, hardware) if settings.fid.enabled else None
        except InputError as error:
            say(f"FID was left out. {error}")

        def run(name: str, seed: int) -> Run:
            own = replace(
                settings,
                out=self.out / name / f"seed-{seed}",
                seed=seed,
                translator=Choice(name=name),
                arms=self.common if name == COMMON else self.own,
                train=replace(settings.train, steps=steps),
                fid=replace(settings.fid, enabled=bool(meter) and name != COMMON),
            )
            return Run(own, self.data, Clock(arm_seconds), meter, fit_seconds)

        def affordable() -> int:
            timed = replace(settings, arms=("self_trained" if "adapted" in self.own else "source_only",))
            if needs_translator(settings):  # there is none yet, so the default alignment stands in
                timed = replace(timed, align=Choices())
            return Run(timed, self.data, Clock(arm_seconds)).affordable()

        steps = steps or job.once("train.steps", affordable)
        found: dict[str, list[Report] | str] = {}
        for seed in self.seeds:
            for name in [COMMON] * bool(self.common) + self.names:
                if isinstance(reports := found.setdefault(name, []), list):
                    say(f"compare: {name}, seed {seed}")
                    try:
                        reports.append(run(name, seed).execute("run"))
                    except Exception as error:  # a stranger's plug-in may raise anything
                        if name == COMMON or isinstance(error, OSError):
                            raise
                        self.retry |= not isinstance(error, InputError | RunError)
                        found[name] = str(error) or type(error).__name__
                        say(f"compare: {name} failed, and is left out. {found[name]}")
        return found

    def _row(self, name: str, reports: list[Report] | str) -> dict[str, Any]:
        if isinstance(reports, str):
            return {"translator": name, "error": reports}
        arm, scores = self.own[-1], _spread([report["arms"][self.own[-1]]["score"] for report in reports])
        others = {
            "label_free": [label_free_score(report, arm) for report in reports],
            "survival": [report["survival"] and report["survival"]["rate"] for report in reports],
            "fid": [report["fid"] and report["fid"]["translated"] for report in reports],
            "kid": [report["fid"] and report["fid"]["kid"]["translated"] for report in reports],
            "seconds": [report["seconds"] for report in reports],
        }
        row = {"translator": name, "score": scores["mean"], "spread": scores["spread"], "scores": scores["each"]}
        row["folds"] = reports[0]["arms"][arm].get("folds")
        row["run"] = f"{name}/seed-{self.seeds[0]}"
        return row | {key: _spread(values)["mean"] for key, values in others.items()}

    def report(self, runs: dict[str, list[Report] | str]) -> dict[str, Any]:
        common = runs.pop(COMMON, [])
        assert isinstance(common, list)
        done = [report for reports in (*runs.values(), common) if isinstance(reports, list) for report in reports]
        first = done[0] if done else {}
        key = "score" if self.data.test else "label_free"
        sign = -1 if key == "label_free" or first.get("higher_is_better") else 1
        rows = [self._row(name, reports) for name, reports in runs.items()]
        rows.sort(key=lambda row: math.inf if "error" in row else sign * row[key])
        arms = {}
        for arm in self.common:
            scores = _spread([report["arms"][arm]["score"] for report in common])
            arms[arm] = common[0]["arms"][arm] | {
                "score": scores["mean"],
                "spread": scores["spread"],
                "scores": scores["each"],
            }
        return {
            **{key: first.get(key) for key in ("task", "metric", "higher_is_better", "hardware", "versions")},
            "command": self.settings.command,
            "seconds": round(self.clock.spent, 1),
            "seeds": self.seeds,
            "ranked_by": key,
            "arm": self.own[-1],
            "ranking": [{"rank": None if "error" in row else place} | row for place, row in enumerate(rows, 1)],
            "arms": arms,
            "fid": first.get("fid") and {key: value for key, value in first["fid"].items() if key != "translated"},
            "notes": list(self.data.notes),
        }

    def write(self, report: dict[str, Any]) -> None:
        write_json(self.out / "report.json", summary.FORMAT, report)
        tables.write(self.out, report)
        write_page(self.out)
        with open_board(self.out, "compare") as board:
            for row in (row for row in report["ranking"] if "error" not in row):
                measured = {key: row[key] for key in ("score", "label_free", "survival", "fid", "kid")}
                board.hparams(row["translator"], {key: value for key, value in measured.items() if value is not None})
