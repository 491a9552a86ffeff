"""Translators side by side at one budget: fit, translate, train with one recipe, score, and FID.

    python benchmarks/table.py DATA WORK PAIR ARM[,ARM...] --budget 45s --steps 800 [--seeds 3] [--fid 200]

An arm is a translator's name, source_only or oracle, with any alignment methods after it: pixelda+self_training.
Finished work is kept in WORK, so the table can grow.
"""

import argparse
import json
import statistics
from importlib import import_module
from pathlib import Path
from typing import Any

from pairs import Pairs

from gen_da.arguments import parse
from gen_da.clock import Clock
from gen_da.data import open_unlabelled
from gen_da.engine.hardware import Hardware
from gen_da.metrics.fid import Meter
from gen_da.settings import Fid

# The oracle's images are of another size than the source's, which would give it another recipe.
TASK_SIZES = {"mnist_m": 28, "usps_to_mnist": 16}


def command(name: str, **values: object) -> Any:
    """`gen-da NAME KEY=VALUE ...` in this process, so that no budget is spent on importing torch."""
    settings = parse(name, [f"{key}={value}" for key, value in values.items()])
    return getattr(import_module(f"gen_da.stages.{name}"), name)(settings, Clock(settings.budget_seconds))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("data", "work", "pair", "arms"):
        parser.add_argument(name, type=Path if name in ("data", "work") else str)
    parser.add_argument("--budget", required=True, help="for each fit")
    parser.add_argument("--steps", type=int, required=True, help="for each task network")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--fid", type=int, default=0, help="images for FID, measured for the first seed")
    parser.add_argument("--fits-only", action="store_true", help="stop after the part that needs an idle machine")
    return parser.parse_args()


def main(args: argparse.Namespace) -> None:
    source, target, test = getattr(Pairs(args.data, args.work), args.pair)()
    arms, untranslated = args.arms.split(","), {"source_only": source, "oracle": target}
    folder = args.work / f"{args.pair}-{args.budget}"
    bases = [arm.partition("+")[0] for arm in arms]
    folders = {(base, seed): folder / f"{base}-{seed}" for seed in range(args.seeds) for base in bases}
    for (arm, seed), out in folders.items():
        if arm not in untranslated:
            command("fit", source=source, target=target, out=out / "fit", translator=arm, budget=args.budget, seed=seed)
    if args.fits_only:
        return
    meter = Meter(Fid(), open_unlabelled(target), args.fid, Hardware.choose()) if args.fid else None

    def cell(name: str, seed: int) -> dict[str, float]:
        arm, *methods = name.split("+")
        out, recipe = folders[arm, seed], "+".join([str(args.steps), *methods])
        if not (saved := out / f"result-{recipe}-{args.fid}.json").exists():
            images, model = untranslated.get(arm, out / "translated"), out / f"task-{recipe}"
            if arm not in untranslated:
                command("translate", model=out / "fit", source=source, out=images, seed=seed)
            shared = {"size": TASK_SIZES.get(args.pair), "align": ",".join(methods) or None}
            command("train", source=images, target=target, out=model, steps=args.steps, seed=seed, **shared)
            result = {"score": command("score", model=model, test=test)["score"]}
            if meter and seed == 0 and arm != "oracle":
                result["fid"], result["kid"] = meter.measure(open_unlabelled(images))
            saved.write_text(json.dumps(result))
        return json.loads(saved.read_text())

    cells = {(arm, seed): cell(arm, seed) for seed in range(args.seeds) for arm in arms}
    print(f"\n{args.pair}, on {Hardware.choose()}\n\n| Arm | Score | Seeds | FID | KID |\n|---|---|---|---|---|")
    for arm in arms:
        scores, first = [cells[arm, seed]["score"] for seed in range(args.seeds)], cells[arm, 0]
        spread = f" ± {statistics.stdev(scores):.1f}" if len(scores) > 1 else ""
        distances = f"{first['fid']:.0f} | {first['kid']:.3f}" if "fid" in first else " | "
        each = ", ".join(f"{score:.1f}" for score in scores)
        print(f"| {arm} | {statistics.fmean(scores):.1f}{spread} | {each} | {distances} |")


if __name__ == "__main__":
    main(arguments())
