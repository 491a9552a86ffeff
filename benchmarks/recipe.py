"""The default recipe: `gen-da run arms=[adapted]` on a budget, and then other arms at the step counts that it settled.

    python benchmarks/recipe.py DATA WORK PAIR --budget 5m [--seeds 0,1,2] [--arms source_only,oracle] [KEY=VALUE ...]

Finished work is kept in WORK, and the table shows all of it.
"""

import argparse
import json
import statistics
from collections import defaultdict
from pathlib import Path

import yaml
from pairs import Pairs

import gen_da


def step_counts(run: Path) -> dict[str, int]:
    config = yaml.safe_load((run / "config.yaml").read_text())
    return {f"{stage}.steps": config[stage]["steps"] for stage in ("fit", "train")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("data", "work", "pair"):
        parser.add_argument(name, type=str if name == "pair" else Path)
    parser.add_argument("--budget", required=True)
    parser.add_argument("--seeds", default="0")
    parser.add_argument("--arms", default="", help="besides adapted")
    parser.add_argument("--steps-of", metavar="SEED", help="give other seeds the step counts of this finished one")
    args, changes = parser.parse_known_args()
    source, target, test = getattr(Pairs(args.data, args.work), args.pair)()
    folder = args.work / "-".join([args.pair, "recipe", args.budget, *changes])
    for seed in args.seeds.split(","):
        shared = {"source": source, "target": target, "test": test, "fid": "off", "seed": seed}
        shared |= dict(change.split("=", 1) for change in changes)
        first = folder / f"adapted-{seed}"
        if not (first / "report.json").exists():
            length = step_counts(folder / f"adapted-{args.steps_of}") if args.steps_of else {"budget": args.budget}
            gen_da.run(**shared, **length, arms="adapted", out=first)
        steps = step_counts(first)["train.steps"]
        for arm in filter(None, args.arms.split(",")):
            out = folder / f"{arm}-{seed}"
            if arm == "translated":  # the same set, and so no second fit
                gen_da.train(source=first / "translated", target=target, out=out, steps=steps, seed=seed)
                result = {"arms": {arm: gen_da.score(model=out, test=test)}}
                (out / "report.json").write_text(json.dumps(result))
            else:
                gen_da.run(**shared, arms=arm, steps=steps, out=out, **({"oracle": target} if arm == "oracle" else {}))

    scores, runs = defaultdict(list), []
    for path in sorted(folder.glob("*/report.json")):
        report = json.loads(path.read_text())
        for arm, result in report["arms"].items():
            scores[arm].append(result["score"])
            if arm == "adapted":
                fallback, kept = ", fell back" * result.get("fallback", False), report["survival"]["rate"]
                runs.append(f"{report['seconds']:.0f} s, {result['steps']} steps, {kept:.1f}% survived{fallback}")
    print(f"\n{args.pair}: {'; '.join(runs)}")
    for arm, values in scores.items():
        spread = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
        print(f"  {arm}: {statistics.fmean(values):.2f}{spread} ({', '.join(f'{value:.2f}' for value in values)})")


if __name__ == "__main__":
    main()
