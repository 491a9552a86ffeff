"""The main job on real data: MNIST to MNIST-M with PixelDA, in one `gen-da run`.

python benchmarks/mnist_m.py DATA WORK [KEY=VALUE ...]
"""

import subprocess
import sys
import time
from pathlib import Path

from pairs import Pairs

if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    data, work, *changes = sys.argv[1:]
    source, target, test = Pairs(Path(data), Path(work)).mnist_m_full()
    paths = {"source": source, "target": target, "test": test, "oracle": target, "out": Path(work, "mnist_m_run")}
    settings = [*(f"{key}={path}" for key, path in paths.items()), "translator=pixelda", "budget=10m", *changes]
    start = time.monotonic()
    subprocess.run([sys.executable, "-m", "gen_da", "run", *settings], check=True)
    print(f"Wall clock: {time.monotonic() - start:.0f} s")
