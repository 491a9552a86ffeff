"""Each alignment method with no translator, or each translator offline, on the fly and trained jointly.

python benchmarks/alignment.py DATA WORK PAIR STEPS METHOD_OR_TRANSLATOR ...
"""

import sys
from pathlib import Path

from pairs import Pairs

import gen_da
from gen_da import plugins


def main(data: str, work: str, pair: str, steps: str, *names: str) -> None:
    source, target, test = getattr(Pairs(Path(data), Path(work)), pair)()
    folder, scores = Path(work, f"{pair}-aligned-{steps}"), {}

    def trained(name: str, images: Path, **settings: object) -> None:
        model = gen_da.train(images, folder / name, target=target, steps=steps, **settings)
        scores[name] = gen_da.score(model, test)["score"]

    for name in names:
        if name not in plugins.installed("translator"):
            trained(name, source, align=name)
            continue
        model = gen_da.fit(source, target, folder / f"{name} fit", translator=name, steps=steps)
        trained(f"{name} offline", gen_da.translate(model, source, folder / f"{name} set"))
        trained(f"{name} on the fly", source, model=model)
        trained(f"{name} joint", source, joint=True, translator=name)
    print(f"\n{pair}: " + ", ".join(f"{name} {score:.1f}" for name, score in scores.items()))


if __name__ == "__main__":
    if len(sys.argv) < 6:
        sys.exit(__doc__)
    main(*sys.argv[1:])
