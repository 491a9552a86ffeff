"""Time per image and peak memory of `translate`, for a set and for one ten times as large.

python benchmarks/growth.py WORK HEIGHTxWIDTH COUNT
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from speed import apart

import gen_da


def write_set(folder: Path, size: tuple[int, int], count: int) -> Path:
    """Smooth random pictures, each different, a thousand to a folder."""
    random = np.random.default_rng(0)
    for number in range(count):
        (part := folder / "all" / str(number // 1000)).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8))
        picture.resize(size[::-1], Image.Resampling.BILINEAR).save(part / f"{number}.png", compress_level=1)
    return folder


def seconds(model: Path, warm_up: Path, images: Path, out: Path) -> float:
    gen_da.translate(model, warm_up, out / "warm_up", survival=False)
    start = time.perf_counter()
    gen_da.translate(model, images, out / "set", survival=False)
    return time.perf_counter() - start


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    work, count = Path(sys.argv[1], f"growth-{sys.argv[2]}"), int(sys.argv[3])
    height, width = map(int, sys.argv[2].split("x"))
    few = write_set(work / "few", (height, width), 4)
    model = gen_da.fit(few, few, work / "model", steps=2)
    for many in (count, 10 * count):
        images = write_set(work / str(many), (height, width), many)
        taken, memory = apart(partial(seconds, model, few, images, work / f"{many} translated"))
        print(f"{many} images of {width}x{height}: {1000 * taken / many:.2f} ms each, {memory:.2f} GB at the peak")
