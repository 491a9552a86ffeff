"""Tiles against the whole image, and the memory that a 6000x4000 image takes.

    python benchmarks/full_resolution.py DATA WORK MODEL [MODEL ...]

A model is the out folder of fit, or a CycleGAN generator's .pth file.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image


def scene(photo: Path, width: int, height: int, folder: Path) -> Path:
    """A photo under a light that runs from dark to bright."""
    folder.mkdir(parents=True, exist_ok=True)
    pixels = np.asarray(Image.open(photo).resize((width, height), Image.Resampling.BICUBIC))
    light = np.linspace(0.05, 1.3, width, dtype=np.float32)[:, None]
    Image.fromarray((pixels * light).clip(0, 255).astype(np.uint8)).save(folder / "scene.png", compress_level=1)
    return folder


def translate(model: str, source: Path, out: Path, *settings: str) -> tuple[np.ndarray, float]:
    """The result, and the command's peak memory in GB."""
    paths = f"model={model}", f"source={source}", f"out={out}"
    process = subprocess.Popen([sys.executable, "-m", "gen_da", "translate", *paths, *settings])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Translating with {model} failed.")
    return np.asarray(Image.open(out / "scene.png"), np.int16), usage.ru_maxrss * 1024 / 1e9


def main(data: Path, work: Path, models: list[str]) -> None:
    photo, work = sorted((data / "bsds500").glob("*.jpg"))[0], work / f"full_resolution-{time.time():.0f}"
    small, large = scene(photo, 1000, 600, work / "small"), scene(photo, 6000, 4000, work / "large")
    for number, model in enumerate(models):
        whole, tiled = (translate(model, small, work / f"{number}-{tile}", f"tile={tile}")[0] for tile in (1024, 384))
        peak = translate(model, large, work / f"{number}-large")[1]
        print(f"{model}: tiles differ by {np.abs(whole - tiled).mean():.2f} grey levels; 6000x4000 takes {peak:.1f} GB")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
