"""Writes a whole translated data set, labels included."""

import time
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from gen_da import models, ranks
from gen_da.batches import equal_sizes
from gen_da.clock import Clock
from gen_da.data import ImageSet, Mirror, open_set
from gen_da.engine.hardware import Hardware
from gen_da.errors import InputError
from gen_da.files import Journal
from gen_da.job import check_out, claim
from gen_da.metrics.survival import Judge, Verdict, summary
from gen_da.progress import progress, say
from gen_da.restyle import Restyler
from gen_da.sample import Sample, stack
from gen_da.settings import Settings
from gen_da.stages.common import announced, check_geometry, in_window
from gen_da.threads import THREADS, in_background
from gen_da.translator import Translator

JOURNAL = ".gen-da.scores"
BOXES = "box_survival"
Results = tuple[list[int], int, Tensor, list[dict[str, Any]]]  # indices, copy, images, and what is known of each


def translate(settings: Settings, clock: Clock) -> None:
    out, model = check_out(settings), settings.path("model")
    translator, card = models.load_translator(model)
    window = card.target_window if settings.direction == "target_to_source" else card.source_window
    source = in_window(partial(open_set, settings.path("source")), window)
    announced(settings, "source", source)
    translation = Translation(settings, translator, card, source, out)
    made_by = translation.made_by(model)
    identity = {"command": "translate", "inputs": {"source": source.digest, "model": made_by["model"]}}
    choices = {key: getattr(settings, key) for key in ("seed", "copies", "direction", "style", "format", "survival")}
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
        style = translator.style_named(settings.style)
        if reverse and style is not None:
            raise InputError(f"style= is for the target's styles, and direction={settings.direction} leaves those.")
        if settings.copies > 1 and not (translator.code_size - (style is not None) or translator.field_channels):
            each = " for each style" * (style is not None)
            raise InputError(
                f"copies={settings.copies} needs a one-to-many translator; {card.name} gives one result{each}."
            )
        check_geometry(card.name, type(translator), source)
        # bf16 holds about 8 bits, which would band a deeper image.
        hardware = Hardware.choose(settings.device, settings.precision or ("float32" if source.depth > 8 else None))
        self.restyler = Restyler(
            hardware.place(translator), hardware, card.resolution, settings.seed, settings.tile, reverse, style
        )
        self.mirror = self._mirror(out)
        self.judge = Judge(source) if settings.survival and source.labels.task else None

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
            **({"style": self.settings.style} if self.settings.style else {}),
            "seed": self.settings.seed,
            "source": self.source.digest,
        }

    def run(self, made_by: Mapping[str, Any]) -> dict[str, Any] | None:
        """Write the set, and give the summary of its labels' survival."""
        source, mirror, copies = self.source, self.mirror, range(self.settings.copies)
        ranks.by_leader(lambda: mirror.begin(made_by))
        journal = Journal(self.out / JOURNAL)
        rows = journal.read()

        def written(batch: list[int]) -> bool:
            return all(mirror.name(at, copy) in rows and mirror.has(at, copy) for at in batch for copy in copies)

        # Whole batches, so that a job which continues rounds as an unbroken one does.
        wanted = ranks.by_leader(lambda: [batch for batch in self._batches(range(len(source))) if not written(batch)])
        total = len(source) * len(copies)
        with progress("translate", total, total - sum(map(len, wanted)) * len(copies)) as advance:
            for done in ranks.in_order(self._write(mirror, ranks.share(wanted))):
                if ranks.leading():
                    journal.add(done)
                rows |= done
                advance(len(done))
        names = [mirror.name(at, copy) for at in range(len(source)) for copy in copies]
        scores, found = {name: rows[name]["scores"] for name in names if rows[name]["scores"]}, None
        if self.judge:
            verdicts = [
                Verdict(scores[name]["survival"], rows[name]["classes"], scores[name].get(BOXES)) for name in names
            ]
            found = summary(names, verdicts, source.labels.classes)
            say(f"translate: {found['rate']:.1f}% of the labels survived; the manifest has each image's score.")
        ranks.by_leader(lambda: mirror.finish(made_by, scores or None, found))
        journal.path.unlink(missing_ok=True)
        for name in sorted(set(scores.get(names[0], ())) - {"survival", BOXES}):
            values = torch.tensor([image[name] for image in scores.values()])
            say(f"translate: {name} averages {values.mean():.3f} and reaches {values.max():.3f}; see the manifest.")
        say(f"translate: {total} images are in {self.out}.")
        return found

    def _batches(self, indices: Iterable[int]) -> Iterator[list[int]]:
        most = self.settings.batch or 2**30
        return equal_sizes(self.source.sizes, indices, lambda *size: min(self.restyler.group(*size), most))

    def _write(self, mirror: Mirror, batches: Iterable[list[int]]) -> Iterator[dict[str, Any]]:
        """Decode, translate, judge and encode at once, yielding the scores of each batch once it is written."""
        source, restyler = self.source, self.restyler

        def read(batch: list[int]) -> tuple[list[int], Sample]:
            return batch, stack([source[index] for index in batch])

        def translated() -> Iterator[Results]:
            for batch, samples in in_background(read, batches, ahead=self._ahead):
                for copy in range(self.settings.copies):
                    keys = [(int(source.digests[index]), copy) for index in batch]
                    results, measured = restyler(samples.image, keys)
                    verdicts = self.judge(samples, results) if self.judge else []
                    rows = []
                    for row in range(len(batch)):
                        scores: dict[str, Any] = {name: round(float(each[row]), 5) for name, each in measured.items()}
                        if verdicts:
                            scores["survival"] = verdicts[row].score
                        if verdicts and verdicts[row].boxes is not None:
                            scores[BOXES] = verdicts[row].boxes
                        rows.append({"scores": scores, "classes": verdicts[row].classes if verdicts else []})
                    yield batch, copy, results, rows

        def write(results: Results) -> dict[str, Any]:
            batch, copy, images, rows = results
            for index, image in zip(batch, images, strict=True):
                mirror.write(index, copy, image)
            return {mirror.name(index, copy): row for index, row in zip(batch, rows, strict=True)}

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
                list(self._write(mirror, self._batches(indices)))
                done, seconds = pixels[indices].sum(), time.monotonic() - start
                if seconds > 0.5:
                    break
        return float(seconds * pixels.sum() / done / ranks.count())
