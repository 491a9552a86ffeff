"""`report.html`: one file that opens offline, for a run or for a comparison."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gen_da.files import atomic, read_json
from gen_da.report import board, summary, tables
from gen_da.report.gallery import read_gallery
from gen_da.report.verdict import METRICS, figure, margin, verdict

ARMS = {
    "source_only": "the source as it is",
    "self_trained": "the source, aligned to the target",
    "translated": "the translated source",
    "adapted": "the whole recipe",
    "oracle": "labelled target images",
}
POINTS = 80  # of a curve


def _placed(values: Sequence[float], low: float, high: float) -> list[float]:
    """The values, stretched so that they run from `low` to `high`."""
    least, span = min(values), max(values) - min(values)
    return [round(low + (high - low) * ((value - least) / span if span else 0.5), 1) for value in values]


def _bars(report: Mapping[str, Any]) -> list[dict[str, Any]]:
    named = [(row["translator"], row) for row in report.get("ranking", ())] + list(report["arms"].items())
    bars = [
        {"name": name, "score": arm["score"], "margin": arm.get("spread") or margin(arm.get("folds")) or 0.0}
        for name, arm in named
        if arm.get("score") is not None
    ]
    top = max((bar["score"] + bar["margin"] for bar in bars), default=0) or 1
    for bar in bars:
        ends = bar["score"], max(0, bar["score"] - bar["margin"]), bar["score"] + bar["margin"]
        bar["length"], bar["low"], bar["high"] = (round(100 * end / top, 1) for end in ends)
    return bars


def _scatters(report: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """FID, and then KID, against the task's score."""
    if not (fid := report["fid"]):
        return
    for measure, distances in (("fid", fid), ("kid", fid["kid"])):
        sets = {"source_only": "source"} | ({} if "ranking" in report else {"translated": "translated"})
        points = [(arm, distances.get(key), report["arms"].get(arm, {}).get("score")) for arm, key in sets.items()]
        points += [(row["translator"], row.get(measure), row.get("score")) for row in report.get("ranking", ())]
        if len(points := [point for point in points if None not in point]) > 1:
            names, xs, ys = zip(*points, strict=True)
            placed = zip(names, _placed(xs, 70, 300), _placed(ys, 150, 25), strict=True)
            yield {"title": measure.upper(), "points": list(placed), "x": (min(xs), max(xs)), "y": (min(ys), max(ys))}


def _curves(run: Path) -> dict[str, list[dict[str, Any]]]:
    found: dict[str, list[dict[str, Any]]] = {}
    for stage in ("fit", *ARMS):
        if (folder := run / board.FOLDER / stage).is_dir():
            events = EventAccumulator(str(folder), {"scalars": 0, "images": 1}).Reload()
            for tag in events.Tags()["scalars"]:
                values = sorted({event.step: event.value for event in events.Scalars(tag)}.items())
                if len(values) > 1:
                    steps, ys = zip(*values[:: len(values) // POINTS + 1], strict=True)
                    path = " ".join(f"{x},{y}" for x, y in zip(_placed(steps, 1, 199), _placed(ys, 58, 2), strict=True))
                    found.setdefault(stage, []).append(
                        {"tag": tag, "path": path, "first": ys[0], "last": values[-1][1]}
                    )
    return found


def _per_class(report: Mapping[str, Any]) -> tuple[list[str], list[list[Any]]]:
    columns = {
        arm: {name: next(iter(values.values())) for name, values in parts.items()}
        for arm, result in report["arms"].items()
        if (parts := result.get("per_class") or result.get("per_column"))
    }
    if report.get("survival") and report["survival"]["per_class"]:
        columns["labels survived, %"] = report["survival"]["per_class"]
    names = dict.fromkeys(name for column in columns.values() for name in column)
    return ["", *columns], [[name, *(column.get(name) for column in columns.values())] for name in names]


def write_page(out: Path) -> None:
    report = shown = read_json(out / "report.json", summary.FORMAT)
    run = out
    # A comparison shows the pictures and details of its best translator's first run.
    if (best := report.get("ranking", [{}])[0].get("run")) and (out / best).resolve().is_relative_to(out.resolve()):
        run = out / best
        shown = read_json(run / "report.json", summary.FORMAT) if (run / "report.json").is_file() else report
        shown = shown | {"arms": report["arms"] | shown["arms"]}
    environment = Environment(
        loader=PackageLoader("gen_da.report", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"figure": figure, "cell": tables.cell}
    config = out / "config.yaml"
    text = environment.get_template("page.html").render(
        report=report,
        shown=shown,
        verdict=verdict(report),
        metric=METRICS.get(report["metric"], (report["metric"], "")),
        meanings=ARMS,
        bars=_bars(report),
        ranking=tables.rows(report) if "ranking" in report else None,
        scatters=list(_scatters(report)),
        gallery=read_gallery(run),
        per_class=_per_class(shown),
        curves=_curves(run),
        config=config.read_text("utf-8") if config.is_file() else "",
    )
    with atomic(out / "report.html") as temporary:
        temporary.write_text(text, "utf-8", "backslashreplace")
