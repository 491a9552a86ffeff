"""`gen-da compare` on a pair, and how well its label-free score and FID would have ranked the translators.

python benchmarks/translators.py DATA WORK PAIR [KEY=VALUE ...]
"""

import sys
from pathlib import Path

from pairs import Pairs
from scipy.stats import spearmanr

import gen_da

if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    data, work, pair, *changes = sys.argv[1:]
    source, target, test = getattr(Pairs(Path(data), Path(work)), pair)()
    out, settings = Path(work, f"{pair}-compared"), dict(change.split("=", 1) for change in changes)
    rows = [
        row
        for row in gen_da.compare(source, target, out, test=test, oracle=target, **settings)["ranking"]
        if row["rank"]
    ]
    print(f"\n{pair}\n{(out / 'ranking.md').read_text()}", end="")
    for key, sign in (("label_free", 1), ("fid", -1)):
        if len(rows) > 2 and rows[0][key] is not None:
            pick = max(rows, key=lambda row: sign * row[key])
            correlation = spearmanr([sign * row[key] for row in rows], [row["score"] for row in rows]).statistic
            lost = rows[0]["score"] - pick["score"]
            print(f"{key}: rank correlation {correlation:.2f}; its pick, {pick['translator']}, loses {lost:.1f}")
