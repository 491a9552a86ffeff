"""The benchmark pairs, as YAML descriptions and derived sets in a work folder.

The data folder holds mnist/, usps/, mnist_m/ (or mnist_m.tar.gz), idda/ and camvid/: see docs/benchmarks.md.
"""

import shutil
import tarfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import degrade
import numpy as np
import torch
import vessels
import yaml
from scipy import ndimage

from gen_da.boxes import vague
from gen_da.data import from_samples, open_set, write_plain
from gen_da.demo import scenes
from gen_da.nn.pixels import resize
from gen_da.sample import LabelSpace, Sample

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
THINGS = [0, 1, 3, 4, 5, 8]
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
        return self.data / "usps", self._mnist("mnist_e", [0, 20_000]), self.data / "mnist"

    def mnist_to_usps(self) -> tuple[Path, Path, Path]:
        return self._mnist("mnist_e", [0, 20_000]), self.data / "usps", self.data / "usps"

    def skewed(self) -> tuple[Path, Path, Path]:
        """MNIST to an MNIST-M in which 85% of the images, the test's too, are a 1 or a 7."""

        def thinned(clean: Path) -> list[Sample]:
            samples = list(open_set(clean))
            common, rest = ([one for one in samples if (int(one.label) in (1, 7)) == side] for side in (True, False))
            return common + rest[: round(len(common) * 15 / 85)]

        (source, *_), (_, target, test) = self.mnist_m(), self.mnist_m_full()
        labels = LabelSpace("classification", tuple("0123456789"))
        made = (("skewed_target", target), ("skewed_test", test))
        return source, *(self._made(name, labels, partial(thinned, clean)) for name, clean in made)

    def photos(self) -> tuple[Path, Path, Path]:
        """A few hundred pictures of one kind of thing each, cut from IDDA and from CamVid."""
        labels = LabelSpace("classification", tuple(STREET_CLASSES[kind] for kind in THINGS))
        made = zip(("photos_source", "photos_target", "photos_test"), self.idda(), (300, 300, 900), strict=True)
        return tuple(self._made(name, labels, partial(_things, frames, count)) for name, frames, count in made)

    def scans(self) -> tuple[Path, Path, Path]:
        """Two dozen scans from each of two made-up scanners."""

        def drawn(name: str, scanner: str) -> Path:
            random = np.random.default_rng(list(name.encode()))
            return self._made(name, vessels.LABELS, lambda: [vessels.scan(random, scanner) for _ in range(24)])

        return drawn("scans_source", "a"), drawn("scans_target", "b"), drawn("scans_test", "b")

    def same_digits(self) -> tuple[Path, Path, Path]:
        source, target = (self._described(f"usps_{part[0]}", "usps", range=part) for part in ([0, 3000], [3000]))
        return source, target, self.data / "usps"

    def same_streets(self) -> tuple[Path, Path, Path]:
        """Source and target take turns among the daytime training frames; the test frames are another drive."""
        names = list(open_set(self._camvid("day_train", "train", exclude=DUSK)).names)
        source, target = (self._camvid(f"day_{half}", "train", include=names[half::2]) for half in (0, 1))
        return source, target, self._camvid("day_test", "test", exclude=DUSK)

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

    def drawn_boxes(self) -> tuple[Path, Path, Path]:
        """The detection demo's scenes."""
        made = zip(("drawn_source", "drawn_target", "drawn_test"), scenes.domains("detection"), strict=True)
        return tuple(self._made(name, images.labels, partial(list, images)) for name, images in made)

    def cars(self) -> tuple[Path, Path, Path]:
        """IDDA to CamVid, with a box around each connected region of the class car."""
        made = zip(("cars_source", "cars_target", "cars_test"), self.idda(), strict=True)
        labels = LabelSpace("detection", ("car",))
        return tuple(self._made(name, labels, partial(_cars, frames)) for name, frames in made)

    def two_weathers(self) -> tuple[Path, Path, Path]:
        """Half of the target and of the test set is under `haze` and half under `night`, in sub-folders so named."""
        source, *clean = self.same_streets()
        for name, path in zip(("weathers_target", "weathers_test"), clean, strict=True):
            for half, weather in enumerate(("haze", "night")):
                whole = self._degraded(name.replace("weathers", weather), path, getattr(degrade, weather))
                for kind in ("images", "labels"):
                    (folder := self.work / name / kind / weather).mkdir(parents=True, exist_ok=True)
                    for file in sorted((whole / kind).iterdir())[half::2]:
                        shutil.copy(file, folder)
            shutil.copy(whole / "classes.txt", self.work / name)
        return source, self.work / "weathers_target", self.work / "weathers_test"

    def _degraded_streets(self, name: str, change: Callable) -> tuple[Path, Path, Path]:
        source, target, test = self.same_streets()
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
        images, random = open_set(clean), np.random.default_rng(list(name.encode()))

        def changed(sample: Sample) -> Sample:
            pixels = change(sample.image.permute(1, 2, 0).numpy(), random).clip(0, 1)
            return replace(sample, image=torch.from_numpy(pixels).float().permute(2, 0, 1))

        return self._made(name, images.labels, lambda: [changed(sample) for sample in images])

    def _made(self, name: str, labels: LabelSpace, samples: Callable[[], list[Sample]]) -> Path:
        if not (folder := self.work / name).exists():
            write_plain(from_samples(samples(), labels), folder)
        return folder


def _cars(frames: Path) -> list[Sample]:
    """Regions of under 40 pixels are vague, and so neither taught nor scored."""
    samples = []
    for frame in open_set(frames):
        regions, _ = ndimage.label(frame.mask.numpy() == STREET_CLASSES.index("car"))
        boxes = [
            [x.start, y.start, x.stop, y.stop, 0 if (regions[y, x] == number).sum() >= 40 else vague(0)]
            for number, (y, x) in enumerate(ndimage.find_objects(regions), 1)
        ]
        samples.append(Sample(frame.image, boxes=torch.tensor(boxes).float().reshape(-1, 5)))
    return samples


def _things(frames: Path, count: int) -> list[Sample]:
    """Windows that one class mostly fills, enlarged to 96 pixels, with up to a quarter of `count` in each class."""
    images, random, found = list(open_set(frames)), np.random.default_rng(0), []
    quota = dict.fromkeys(THINGS, count // 4)
    while len(found) < count:
        frame = images[random.integers(len(images))]
        top, left = random.integers(np.array(frame.mask.shape) - 48)
        window = (..., slice(top, top + 48), slice(left, left + 48))
        pixels, kind = frame.mask[window].flatten().bincount().max(0)
        if pixels > 0.6 * 48**2 and quota.get(kind := int(kind)):
            quota[kind] -= 1
            found.append(Sample(resize(frame.image[window][None], (96, 96))[0], torch.tensor(THINGS.index(kind))))
    return found
