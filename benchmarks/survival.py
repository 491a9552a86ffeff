"""How often label survival flags images that were broken on purpose, and harmlessly changed ones.

python benchmarks/survival.py DATA WORK
"""

import sys
from pathlib import Path

import sabotage
import torch
from pairs import Pairs

from gen_da.data import open_set, spread
from gen_da.metrics.survival import HOLDS, NEIGHBOURS, Judge
from gen_da.sample import stack

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    pairs, changes = Pairs(*map(Path, sys.argv[1:])), sabotage.BREAKING + sabotage.HARMLESS
    named = {"MNIST": pairs.mnist_m, "USPS": pairs.usps_to_mnist, "photos": pairs.photos, "CamVid": pairs.dusk}
    sets = {name: pair()[0] for name, pair in (named | {"scans": pairs.scans}).items()}
    print(
        f"| Flagged, % | Images | {' | '.join(change.__name__ for change in changes)} |\n{'|---' * (len(changes) + 2)}|"
    )
    for name, path in (sets | {"UnityEyes": pairs.data / "unityeyes"}).items():
        torch.manual_seed(0)
        source = open_set(path)
        count = 50 if source.labels.spatial else 500
        # Where the set is large enough, these are not among the judge's own examples.
        judge, batch = Judge(source), stack([source[at] for at in spread(source, NEIGHBOURS + count)[-count:]])
        rates = []
        for change in changes:
            flagged = torch.tensor([verdict.score < HOLDS for verdict in judge(batch, change(batch))])
            rates.append(f"{100 * flagged[sabotage.counted(change, batch)].float().mean():.0f}")
        print(f"| {name} | {len(batch.image)} | {' | '.join(rates)} |")
