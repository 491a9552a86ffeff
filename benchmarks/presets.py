"""Presets against `source_only`, each on a pair that suits it.

python benchmarks/presets.py DATA WORK [PRESET ...] [KEY=VALUE ...]
"""

import sys
from pathlib import Path

from pairs import Pairs

import gen_da

SUITS = {
    "dd_mrl": "drawn_boxes",
    "pda": "drawn_boxes",
    "splat": "drawn_boxes",
    "generate_to_adapt": "mnist_m",
    "3catn": "usps_to_mnist",
    "i2i_adapt": "usps_to_mnist",
    "daaa": "mnist_m",
    "sbada": "mnist_m",
    "attribute_cyclegan": "two_weathers",
    "fcan": "haze",
    "graspgan": "haze",
}

if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    data, work, *rest = sys.argv[1:]
    changes = [change for change in rest if "=" in change]
    settings = {"budget": "5m", "arms": "source_only,adapted"} | dict(change.split("=", 1) for change in changes)
    for preset in [name for name in rest if name not in changes] or SUITS:
        source, target, test = getattr(Pairs(Path(data), Path(work)), SUITS[preset])()
        out = Path(work, "-".join(["preset", preset, *changes]))
        report = gen_da.run(source, target, out, test=test, experiment=preset, fid=False, **settings)
        scores = " | ".join(f"{arm['score']:.1f}" for arm in report["arms"].values())
        steps = report["arms"]["adapted"]["steps"]
        print(f"| `{preset}` | `{SUITS[preset]}` | {scores} | {steps} | {report['seconds']:.0f} |")
