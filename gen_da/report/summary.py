"""`report.json`, and the tables that show results in the terminal."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from gen_da import ranks
from gen_da.report.tables import cell, rows
from gen_da.report.verdict import METRICS, verdict
from gen_da.settings import Settings

FORMAT = 1
FEW_FOR_FID = 5000

_stdout = Console(markup=False, emoji=False, highlight=False)


def _print(content: Any, soft_wrap: bool = False) -> None:
    if ranks.leading():
        _stdout.print(content, soft_wrap=soft_wrap)


def line(text: str) -> None:
    _print(text, soft_wrap=True)


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*(cell(value) for value in row))
    _print(table)


def _title(metric: str) -> str:
    name, unit, _ = METRICS.get(metric, (metric, "", ""))
    return f"{name}, {unit.replace('°', 'degrees')}" if unit else name


def show_score(result: Mapping[str, Any]) -> None:
    for part in ("per_class", "per_column"):
        if parts := result.get(part):
            names = list(next(iter(parts.values())))
            _table([part.removeprefix("per_"), *names], ([name, *row.values()] for name, row in parts.items()))
    title = _title(result["metric"])
    line(f"{title}: {cell(result['score'])} on {result['images']} images")
    if "coco_map" in result:
        line(f"COCO mAP, over overlaps from 0.5 to 0.95: {cell(result['coco_map'])}")
    _show_floor(result)


def _show_floor(result: Mapping[str, Any]) -> None:
    if "always_mean" in result:
        line(f"Always predicting the mean gives {cell(result['always_mean'])}.")


def show(settings: Settings, result: Mapping[str, Any], as_text: Callable[[Mapping[str, Any]], None]) -> None:
    if settings.json:
        line(json.dumps(result, indent=1))
    else:
        as_text(result)


def show_fid(result: Mapping[str, Any]) -> None:
    line(f"FID {result['fid']:.2f}, KID {result['kid']:.4f}")
    _show_method(result)


def _show_method(fid: Mapping[str, Any]) -> None:
    counts = f"{fid['images']} images against {fid['target_images']} of the target"
    line(f"FID and KID: {fid['extractor']} features, {counts}.")
    if min(fid["images"], fid["target_images"]) < FEW_FOR_FID:
        line("With so few images FID is biased upwards: compare it only at equal counts, or use KID.")


def show_run(report: Mapping[str, Any]) -> None:
    fid = report["fid"] or {}
    sets = {"source_only": "source", "translated": "translated"}
    _table(
        ["arm", _title(report["metric"]), "FID", "KID"],
        (
            [arm, result["score"], fid.get(sets.get(arm)), fid.get("kid", {}).get(sets.get(arm))]
            for arm, result in ({arm: {"score": None} for arm in sets if sets[arm] in fid} | report["arms"]).items()
        ),
    )
    _show_floor(next(iter(report["arms"].values())))
    if fid:
        _show_method(fid)
    if survival := report.get("survival"):
        line(f"Labels that survived translation: {survival['rate']:.1f}% of {survival['images']}.")
    line(f"The model in task/ is {report['final'] or 'absent'}: {report['checkpoint_rule']}.")
    _show_verdict(report)


def show_comparison(report: Mapping[str, Any]) -> None:
    _table(*rows(report))
    if report["fid"]:
        _show_method(report["fid"])
    _show_verdict(report)


def _show_verdict(report: Mapping[str, Any]) -> None:
    _, headline, details = verdict(report)
    for text in (*report["notes"], " ".join([headline, *details])):
        line(text.replace("±", "+-").replace("°", " degrees"))
