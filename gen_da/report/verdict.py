"""Says in plain words whether adaptation helped."""

import math
import statistics
from collections.abc import Mapping
from typing import Any, NamedTuple

from scipy.stats import t as student

Arm = Mapping[str, Any]
METRICS = {  # a name, and what follows a score and a difference of scores
    "accuracy": ("accuracy", "%", " points"),
    "miou": ("mIoU", "%", " points"),
    "map50": ("mAP50", "%", " points"),
    "angular_error": ("angular error", "°", "°"),
    "mean_absolute_error": ("mean absolute error", "", ""),
}


class Verdict(NamedTuple):
    tone: str  # helped, harmed or unclear
    headline: str
    details: list[str]


def figure(value: float) -> str:
    return f"{value:.1f}" if abs(value) >= 1 or not value else f"{value:.2g}"


def margin(values: list[float] | None) -> float | None:
    """Half the width of the 95% interval of the values' mean."""
    if not values or len(values) < 2:
        return None
    return float(student.ppf(0.975, len(values) - 1)) * statistics.stdev(values) / math.sqrt(len(values))


def noise(first: Arm, second: Arm) -> tuple[float, str] | None:
    """The margin of two arms' difference: the wider of that over test images and that over seeds."""
    found = []
    for key, origin in (("folds", "the choice of test images"), ("scores", "seeds")):
        ours, theirs = first.get(key) or [], second.get(key) or []
        if len(ours) == len(theirs) > 1:
            found.append((margin([a - b for a, b in zip(ours, theirs, strict=True)]) or 0.0, origin))
    return max(found, default=None)


def _against_the_source(report: Mapping[str, Any], who: str, arm: Arm) -> Verdict:
    name, unit, step = METRICS.get(report["metric"], (report["metric"], "", ""))
    plain, oracle = report["arms"].get("source_only"), report["arms"].get("oracle")
    if plain is None or plain is arm:
        headline = f"{who} reaches {figure(arm['score'])}{unit} {name}."
        return Verdict(
            "unclear", headline, ["Only a source_only arm beside an adapted one can say whether that is a gain."]
        )
    sign = 1 if report["higher_is_better"] else -1
    gain, bound = sign * (arm["score"] - plain["score"]), noise(arm, plain)
    change = f"{name} went from {figure(plain['score'])}{unit} to {figure(arm['score'])}{unit}"
    tone = "unclear" if abs(gain) <= (bound[0] if bound else 0) else "helped" if gain > 0 else "harmed"
    words = {"helped": "helped", "harmed": "did harm", "unclear": "made no clear difference"}
    details = []
    if oracle and gain > 0 and (gap := sign * (oracle["score"] - plain["score"])) > 0:
        closed = f"{gain / gap:.0%} of the gap" if gain < gap else "the whole gap"
        details.append(f"That closes {closed} to training on target labels ({figure(oracle['score'])}{unit}).")
    if bound:
        beyond = "within" if tone == "unclear" else "more than"
        details.append(
            f"The difference of {figure(abs(gain))}{step} is {beyond} the noise from {bound[1]} "
            f"(±{figure(bound[0])}, at 95% confidence)."
        )
    if len(arm.get("scores", ())) < 2:
        details.append("This is one seed, and training adds noise of its own: gen-da compare seeds=3 measures that.")
    return Verdict(tone, f"{who} {words[tone]}: {change}.", details)


def verdict(report: Mapping[str, Any]) -> Verdict:
    if "ranking" in report:
        best, *rest = report["ranking"]
        if "error" in best:
            return Verdict("harmed", "Every translator failed.", [])
        if report["ranked_by"] != "score":
            caveat = "Without test= that is a guess from label survival and from how steady each network is."
            return Verdict("unclear", f"{best['translator']} looks best without labels.", [caveat])
        found = _against_the_source(report, f"The best translator, {best['translator']},", best)
        close = [
            row["translator"]
            for row in rest
            if "error" not in row and abs(row["score"] - best["score"]) <= (noise(row, best) or (0,))[0]
        ]
        return found._replace(
            details=found.details + [f"Level with it, within the noise: {', '.join(close)}."] * bool(close)
        )
    arm = report["arms"][report["final"] or "oracle"]
    if arm["score"] is None:
        advice = "Label a few dozen target images and give them as test= to find out."
        return Verdict("unclear", "A model was trained, but nothing says whether adaptation helped.", [advice])
    alone = report["final"] in (None, "source_only") or "source_only" not in report["arms"]
    return _against_the_source(report, "The model" if alone else "Adaptation", arm)
