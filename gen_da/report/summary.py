"""`report.json`, and the tables that show results in the terminal."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from gen_da.settings import Settings

FORMAT = 1
FEW_FOR_FID = 5000

_TITLES = {
    "accuracy": "accuracy, %",
    "miou": "mIoU, %",
    "angular_error": "angular error, degrees",
    "mean_absolute_error": "mean absolute error",
}

_stdout = Console(markup=False, emoji=False, highlight=False)


def line(text: str) -> None:
    _stdout.print(text, soft_wrap=True)


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*(_cell(value) for value in row))
    _stdout.print(table)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 1 else f"{value:.4f}"
    return "" if value is None else str(value)


def show_score(result: Mapping[str, Any]) -> None:
    for part in ("per_class", "per_column"):
        if rows := result.get(part):
            names = list(next(iter(rows.values())))
            _table([part.removeprefix("per_"), *names], ([name, *row.values()] for name, row in rows.items()))
    title = _TITLES.get(result["metric"], result["metric"])
    line(f"{title}: {_cell(result['score'])} on {result['images']} images")
    _show_floor(result)


def _show_floor(result: Mapping[str, Any]) -> None:
    if "always_mean" in result:
        line(f"Always predicting the mean gives {_cell(result['always_mean'])}.")


def show(settings: Settings, result: Mapping[str, Any], as_text: Callable[[Mapping[str, Any]], None]) -> None:
    if settings.json:
        print(json.dumps(result, indent=1))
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
        ["arm", _TITLES.get(report["metric"], report["metric"]), "FID", "KID"],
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
    for note in report["notes"]:
        line(note)
