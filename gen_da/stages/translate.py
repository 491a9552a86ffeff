"""Writes a whole translated data set, labels included."""

import time
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from gen_da import models
from gen_da.batches import equal_sizes
from gen_da.clock import Clock
from gen_da.data import ImageSet, Mirror, open_set
from gen_da.engine.hardware import Hardware
from gen_da.errors import InputError
from gen_da.job import check_out, claim
from gen_da.progress import progress, say
from gen_da.restyle import Restyler
from gen_da.settings import Settings
from gen_da.stages.common import announced, in_window
from gen_da.threads import THREADS, in_background
from gen_da.translator import Translator

Results = list[tuple[int, int, Tensor]]  # index, copy, image


def translate(settings: Settings, clock: Clock) -> None:
    out, model = check_out(settings), settings.path("model")
    translator, card = models.load_translator(model)
    window = card.target_window if settings.direction == "target_to_source" else card.source_window
    source = in_window(partial(open_set, settings.path("source")), window)
    announced(settings, "source", source)
    translation = Translation(settings, translator, card, source, out)
    made_by = translation.made_by(model)
    identity = {"command": "translate", "inputs": {"source": source.digest, "model": made_by["model"]}}
    choices = {key: getattr(settings, key) for key in ("seed", "copies", "direction", "format")}
    with claim(out, identity | choices) as job:
        if not job.finished:
            translation.run(made_by)
            job.finish()


class Translation:
    """One set through one translator, checked. Nothing is written until `run`."""

    def __init__(
        self, settings: Settings, translator: Translator, card: models.TranslatorCard, source: ImageSet, out: Path
    ) -> None:
        self.settings, self.card, self.source, self.out = settings, card, source, out
        reverse = settings.direction == "target_to_source"
        if reverse and not translator.two_way:
            raise InputError(f"direction={settings.direction} needs a two-way translator, which {card.name} is not.")
        if settings.copies > 1 and not (translator.code_size or translator.field_channels):
            raise InputError(f"copies={settings.copies} needs a one-to-many translator; {card.name} gives one result.")
        if source.labels.spatial and not translator.keeps_geometry:
            raise InputError(f"{card.name} redraws images, so the labels of {source.path} would no longer fit.")
        # bf16 holds about 8 bits, which would band a deeper image.
        hardware = Hardware.choose(settings.device, settings.precision or ("float32" if source.depth > 8 else None))
        self.restyler = Restyler(
            hardware.place(translator), hardware, card.resolution, settings.seed, settings.tile, reverse
        )
        self.mirror = self._mirror(out)

    def _mirror(self, out: Path) -> Mirror:
        window = self.card.source_window if self.restyler.reverse else self.card.target_window
        settings, channels = self.settings, self.restyler.channels[1]
        return Mirror(
            self.source, out, channels=channels, window=window, format=settings.format, copies=settings.copies
        )

    def made_by(self, model: Path) -> dict[str, Any]:
        return {
            "gen_da": version("gen-da"),
            "translator": self.card.name,
            "model": models.fingerprint(model, "translator"),
            "steps": self.card.steps,
            "direction": self.settings.direction,
            "seed": self.settings.seed,
            "source": self.source.digest,
        }

    def run(self, made_by: Mapping[str, Any]) -> None:
        source, mirror, copies = self.source, self.mirror, range(self.settings.copies)
        mirror.begin(made_by)
        # Scores reach the disk only with the finished manifest, so a translator that gives them starts over.
        scored = type(self.restyler.translator).assess is not Translator.assess
        wanted = [at for at in range(len(source)) if scored or not all(mirror.has(at, copy) for copy in copies)]
        scores: dict[str, dict[str, float]] = {}
        with progress("translate", len(source) * len(copies), (len(source) - len(wanted)) * len(copies)) as advance:
            for count in self._write(mirror, wanted, scores):
                advance(count)
        mirror.finish(made_by, scores or None)
        for name in next(iter(scores.values()), {}):
            values = torch.tensor([image[name] for image in scores.values()])
            say(f"translate: {name} averages {values.mean():.3f} and reaches {values.max():.3f}; see the manifest.")
        say(f"translate: {len(source) * len(copies)} images are in {self.out}.")

    def _write(self, mirror: Mirror, indices: list[int], scores: dict[str, dict[str, float]]) -> Iterator[int]:
        """Decode, translate and encode at once, yielding how many images each batch wrote."""
        source, restyler = self.source, self.restyler

        def read(batch: list[int]) -> tuple[list[int], Tensor]:
            return batch, torch.stack([source[index].image for index in batch])

        def translated() -> Iterator[Results]:
            batches = equal_sizes(
                source.sizes, indices, lambda *size: min(restyler.group(*size), self.settings.batch or 2**30)
            )
            for batch, images in in_background(read, batches, ahead=self._ahead):
                for copy in range(self.settings.copies):
                    results, measured = restyler(images, [(int(source.digests[index]), copy) for index in batch])
                    for row, index in enumerate(batch if measured else ()):
                        scores[mirror.name(index, copy)] = {
                            name: round(float(measured[name][row]), 5) for name in measured
                        }
                    yield [(index, copy, result) for index, result in zip(batch, results, strict=True)]

        def write(results: Results) -> int:
            for result in results:
                mirror.write(*result)
            return len(results)

        return in_background(write, translated(), ahead=self._ahead)

    @property
    def _ahead(self) -> int:
        """How many batches may wait on each side of the network: few when images are large."""
        return max(1, min(THREADS, 2**24 // int(self.source.sizes.prod(1).max())))

    def seconds(self) -> float:
        """About how long `run` will take, from a few batches written to a scratch folder."""
        pixels = self.source.sizes.prod(1)
        done, seconds = 0, 0.0
        with TemporaryDirectory() as folder:
            mirror = self._mirror(Path(folder))
            count = self.restyler.group(*self.source.sizes[0])
            for batches in (1, 8):  # the first round warms up
                indices = list(range(min(len(pixels), batches * count)))
                start = time.monotonic()
                sum(self._write(mirror, indices, {}))
                done, seconds = pixels[indices].sum(), time.monotonic() - start
                if seconds > 0.5:
                    break
        return float(seconds * pixels.sum() / done)
