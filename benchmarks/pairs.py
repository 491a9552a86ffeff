"""The benchmark pairs, as YAML descriptions and derived sets in a work folder.

The data folder holds mnist/, usps/, mnist_m/ (or mnist_m.tar.gz), idda/ and camvid/: see docs/benchmarks.md.
"""

import tarfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import degrade
import numpy as np
import torch
import yaml

from gen_da.data import from_samples, open_set, write_plain

STREET_CLASSES = [
    "sky",
    "building",
    "pole",
    "road",
    "sidewalk",
    "tree",
    "sign",
    "fence",
    "car",
    "pedestrian",
    "bicyclist",
]
IDDA_TO_CAMVID = {20: 0, 1: 1, 11: 1, 5: 2, 6: 3, 7: 3, 8: 4, 9: 5, 12: 6, 13: 6, 2: 7, 10: 8, 4: 9, 16: 10, 18: 10}
DUSK = "0001TP_*"


class Pairs:
    """Each method gives a source, a target and a test set. The target's labels are there for the oracle."""

    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data.resolve(), work.resolve() / "sets"
        self.work.mkdir(parents=True, exist_ok=True)

    def mnist_m_full(self) -> tuple[Path, Path, Path]:
        """MNIST-M's image i is MNIST's digit i, so the source starts where the 20,000 target images end."""
        return self._mnist("mnist_from_20000", [20_000]), self._mnist_m("train", 20_000), self._mnist_m("test", 9001)

    def mnist_m(self) -> tuple[Path, Path, Path]:
        return self._mnist("mnist_b", [20_000, 30_000]), self._mnist_m("train", 10_000), self._mnist_m("test", 9001)

    def usps_to_mnist(self) -> tuple[Path, Path, Path]:
        return self.data / "usps", self._mnist("mnist_a", [0, 10_000]), self.data / "mnist"

    def mild(self) -> tuple[Path, Path, Path]:
        target = self._degraded("mild_target", self._mnist("mnist_c", [0, 5000]), degrade.mild)
        test = self._degraded("mild_test", self._mnist("mnist_test", [0, 3000], "test"), degrade.mild)
        return self._mnist("mnist_d", [20_000, 25_000]), target, test

    def idda(self) -> tuple[Path, Path, Path]:
        source = self._described("idda", "idda", split="train", classes=STREET_CLASSES, label_map=IDDA_TO_CAMVID)
        return source, self._camvid("camvid_train", "train"), self._camvid("camvid_test", "test")

    def dusk(self) -> tuple[Path, Path, Path]:
        target, test = (self._camvid(f"dusk_{split}", split, include=DUSK) for split in ("train", "test"))
        return self._camvid("day_train", "train", exclude=DUSK), target, test

    def haze(self) -> tuple[Path, Path, Path]:
        return self._degraded_streets("haze", degrade.haze)

    def night(self) -> tuple[Path, Path, Path]:
        return self._degraded_streets("night", degrade.night)

    def _degraded_streets(self, name: str, change: Callable) -> tuple[Path, Path, Path]:
        """Source and target take turns among the daytime training frames; the test frames are another drive."""
        names = list(open_set(self._camvid("day_train", "train", exclude=DUSK)).names)
        source, target = (self._camvid(f"day_{half}", "train", include=names[half::2]) for half in (0, 1))
        test = self._camvid("day_test", "test", exclude=DUSK)
        return source, self._degraded(f"{name}_target", target, change), self._degraded(f"{name}_test", test, change)

    def _mnist(self, name: str, indices: list[int], split: str = "train") -> Path:
        return self._described(name, "mnist", split=split, range=indices)

    def _mnist_m(self, split: str, count: int) -> Path:
        folder = self.data / "mnist_m"
        if not folder.exists() and not (folder := self.work / "mnist_m").exists():
            with tarfile.open(self.data / "mnist_m.tar.gz") as archive:
                archive.extractall(self.work, filter="data")
        return self._described(f"mnist_m_{split}_{count}", folder, split=split, range=[0, count])

    def _camvid(self, name: str, split: str, **selection: object) -> Path:
        return self._described(name, "camvid", split=split, classes=STREET_CLASSES, ignore=[11], **selection)

    def _described(self, name: str, folder: str | Path, **keys: object) -> Path:
        path = self.work / f"{name}.yaml"
        path.write_text(yaml.safe_dump({"path": str(self.data / folder), **keys}))
        return path

    def _degraded(self, name: str, clean: Path, change: Callable) -> Path:
        if not (folder := self.work / name).exists():
            images, random = open_set(clean), np.random.default_rng(list(name.encode()))
            changed = (change(sample.image.permute(1, 2, 0).numpy(), random).clip(0, 1) for sample in images)
            samples = [
                replace(sample, image=torch.from_numpy(pixels).float().permute(2, 0, 1))
                for sample, pixels in zip(images, changed, strict=True)
            ]
            write_plain(from_samples(samples, images.labels), folder)
        return folder
