"""StructGAN's checkpoints: the one chosen without labels, against the best and the last. Also, do labels survive?

    python benchmarks/structgan.py DATA WORK PAIR FIT_STEPS TASK_STEPS

For a classification pair, the judge of survival is a classifier trained on MNIST-M's labels.
"""

import sys
from pathlib import Path
from unittest.mock import patch

from pairs import Pairs

import gen_da
from gen_da import models
from gen_da.data.manifest import find_manifest
from gen_da.stages.fit import Fit

TENTHS = (3, 6, 10)


def main(data: str, work: str, pair: str, fit_steps: str, steps: str) -> None:
    pairs, folder = Pairs(Path(data), Path(work)), Path(work, f"{pair}-checkpoints-{fit_steps}")
    source, target, test = getattr(pairs, pair)()
    previews, tenth = Fit.previews, -1

    def keep_too(fit: Fit) -> dict:
        nonlocal tenth
        tenth += 1
        fit.save(folder / f"tenth-{tenth}", int(fit_steps))
        return previews(fit)

    with patch.object(Fit, "previews", keep_too):
        chosen = round(
            10
            * models.load_translator(gen_da.fit(source, target, folder / "fit", steps=fit_steps))[1].kept
            / int(fit_steps)
        )
    scores = {}
    for at in sorted({*TENTHS, chosen}):
        images = gen_da.translate(folder / f"tenth-{at}", source, folder / f"set-{at}")
        scores[at] = gen_da.score(gen_da.train(images, folder / f"task-{at}", target=target, steps=steps), test)[
            "score"
        ]
    said = f"\n{pair}: chose tenth {chosen}; " + ", ".join(f"{at}: {score:.1f}" for at, score in scores.items())
    if pair in ("mnist_m", "skewed"):
        judge = gen_da.train(pairs.mnist_m_full()[1], Path(work, "mnist_m_judge"), steps=2500, size=28)
        estimate = find_manifest(folder / f"set-{chosen}")[1].survival["rate"]
        found = [gen_da.score(judge, images)["score"] for images in (folder / f"set-{chosen}", pairs.mnist_m()[2])]
        said += (
            f"; survival estimated {estimate:.1f}, judged {found[0]:.1f} (the judge gets {found[1]:.1f} on real images)"
        )
    print(said)


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    main(*sys.argv[1:])
