"""What a translator's offline set is worth: `fit` on a budget, `translate`, then `train` with no alignment.

    python benchmarks/offline.py DATA WORK PAIR --budget 60s --steps 1500 [--seeds 0,1,2] [KEY=VALUE ...]

KEY=VALUE goes to `fit`. Finished work is kept in WORK.
"""

import argparse
import statistics
from pathlib import Path
from unittest.mock import patch

from pairs import Pairs

import gen_da
from gen_da import models
from gen_da.choice import Chooser
from gen_da.data.manifest import find_manifest
from gen_da.stages.fit import Fit


def fit_keeping_every_tenth(source: Path, target: Path, folder: Path, **settings: object) -> Path:
    run, consider, running = Fit.run, Chooser.consider, []

    def noted(fit: Fit, *arguments: object, **keywords: object) -> None:
        running.append(fit)
        run(fit, *arguments, **keywords)

    def kept(chooser: Chooser, checkpoints: Path, done: int, steps: int) -> dict:
        running[0].save(folder / f"tenth-{round(10 * done / steps)}", steps, done)
        return consider(chooser, checkpoints, done, steps)

    with patch.object(Fit, "run", noted), patch.object(Chooser, "consider", kept):
        return gen_da.fit(source, target, folder / "fit", **settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("data", "work", "pair"):
        parser.add_argument(name, type=str if name == "pair" else Path)
    parser.add_argument("--budget", required=True)
    parser.add_argument("--steps", required=True, help="of the task network")
    parser.add_argument("--seeds", default="0")
    parser.add_argument("--tenths", default="", help="also score the checkpoints at these tenths of the fit")
    parser.add_argument("--judge", action="store_true", help="count surviving labels with a classifier of MNIST-M")
    args, changes = parser.parse_known_args()
    pairs, settings, scores = Pairs(args.data, args.work), dict(change.split("=", 1) for change in changes), []
    source, target, test = getattr(pairs, args.pair)()
    for seed in args.seeds.split(","):
        folder = args.work / "-".join([args.pair, "offline", args.budget, *changes]) / seed

        def worth(model: Path, name: object, folder: Path = folder, seed: str = seed) -> float:
            images = gen_da.translate(model, source, folder / f"set-{name}", seed=seed)
            out = folder / f"task-{name}-{args.steps}"
            return gen_da.score(gen_da.train(images, out, target=target, steps=args.steps, seed=seed), test)["score"]

        model = fit_keeping_every_tenth(source, target, folder, budget=args.budget, seed=seed, **settings)
        card = models.load_translator(model)[1]
        scores.append(worth(model, "kept"))
        survival = find_manifest(folder / "set-kept")[1].survival["rate"]
        said = f"seed {seed}: {scores[-1]:.2f} from step {card.kept} of {card.steps}; {survival:.1f}% survived"
        for tenth in filter(None, args.tenths.split(",")):
            same = int(tenth) == round(10 * card.kept / card.steps)
            said += f"; tenth {tenth}: {scores[-1] if same else worth(folder / f'tenth-{tenth}', tenth):.2f}"
        if args.judge:
            judge = gen_da.train(pairs.mnist_m_full()[1], args.work / "mnist_m_judge", steps=3000, size=28)
            found = [gen_da.score(judge, images)["score"] for images in (folder / "set-kept", pairs.mnist_m()[2])]
            said += f"; the judge finds {found[0]:.1f}% ({found[1]:.1f}% of real images)"
        print(f"\n{args.pair}, {said}", flush=True)
    if len(scores) > 1:
        print(f"{args.pair}: {statistics.fmean(scores):.2f} ± {statistics.stdev(scores):.2f}")


if __name__ == "__main__":
    main()
