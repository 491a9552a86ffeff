"""What a run measures and shows besides its task scores: FID, label survival, style and pictures."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gen_da import models, ranks, sizing
from gen_da.clock import Clock
from gen_da.data import Images, ImageSet, Unlabelled, spread
from gen_da.engine.hardware import Hardware
from gen_da.engine.view import shrunk
from gen_da.errors import InputError
from gen_da.job import Job
from gen_da.metrics import style
from gen_da.metrics.fid import Meter
from gen_da.nn.losses import Lpips
from gen_da.nn.pixels import resize, with_channels
from gen_da.progress import say
from gen_da.report import pictures
from gen_da.report.board import open_board
from gen_da.report.gallery import write_gallery
from gen_da.report.previews import show_embedding
from gen_da.restyle import Restyler
from gen_da.settings import Content, Settings

SIDE = 128  # at which styles are compared
UNCHANGED = 3.0  # grey levels
ONE_STYLE = 0.4  # of the target's variety


def meter_within(budget: float, settings: Settings, target: Unlabelled, hardware: Hardware) -> Meter:
    """A meter that measures three sets in about a tenth of the budget."""
    return Meter(settings.fid, target, int(np.clip(budget * (100 if hardware.gpu else 1), 50, 10_000)), hardware)


class Measures:
    def __init__(
        self,
        settings: Settings,
        source: ImageSet,
        target: Unlabelled,
        hardware: Hardware,
        clock: Clock,
        meter: Meter | None = None,
    ) -> None:
        self.settings, self.source, self.target, self.hardware, self.clock = settings, source, target, hardware, clock
        self.out = settings.path("out")
        self.meter = meter
        self.lpips = hardware.place(Lpips(Content.lpips_backbone)) if settings.lpips else None
        self.found: dict[str, Any] = {"fid": None, "survival": None, "style": None}
        self.notes: list[str] = []

    def of_source(self, job: Job) -> None:
        if not self.settings.fid.enabled:
            return
        try:
            meter = self.meter or meter_within(self.clock.budget, self.settings, self.target, self.hardware)
            method = meter.method(self.source)
        except InputError as error:
            self.notes.append(f"FID was left out. {error}")
            say(self.notes[-1])
            self.meter = None
            return
        distance, kid = job.once("fid.source", lambda: meter.measure(self.source, "FID, source"))
        self.meter, self.found["fid"] = meter, {**method, "source": distance, "kid": {"source": kid}}

    def of_translation(
        self, job: Job, translated: ImageSet, restyler: Restyler, survival: dict[str, Any] | None
    ) -> None:
        if meter := self.meter:
            fid = self.found["fid"]
            fid["translated"], fid["kid"]["translated"] = job.once(
                "fit/fid", lambda: meter.measure(translated, "FID, translated")
            )
        self.found["survival"] = survival
        self.found["style"] = found = job.once("fit/style", lambda: self._style(translated, restyler))
        if survival and survival["rate"] < 90:
            self.notes.append(
                f"The translator broke {100 - survival['rate']:.0f}% of the labels: see the worst images."
            )
        if found["change"] < UNCHANGED:
            self.notes.append(
                f"The translator did next to nothing: it changed images by {found['change']:.1f} grey levels."
            )
        elif found["variety"] < ONE_STYLE:
            self.notes.append(
                f"The translator collapsed to one style: it has {found['variety']:.0%} of the target's variety."
            )
        if found["negatives"] > 0.9:
            self.notes.append(
                "The translations are negatives of their sources. If the target's are not, try another seed=, or more "
                "translator.content.correlation= or translator.content.identity=."
            )
        if ranks.leading():
            self._draw(translated, survival)

    def _style(self, translated: ImageSet, restyler: Restyler) -> dict[str, float]:
        size = shrunk(*sizing.typical_size(self.source), SIDE)
        count = int(np.clip(2**19 // np.prod(size), 16, 256))

        def sample(images: Images) -> Tensor:
            return torch.cat([resize(images[at].image[None], size) for at in spread(images, count)])

        after, target = sample(translated), sample(self.target)
        before = with_channels(sample(self.source), after.shape[1])
        centred = [images - images.mean((2, 3), keepdim=True) for images in (before, after)]
        found = {
            "change": 255 * float((after - before).abs().mean()),
            "variety": (style.variety(after) + 0.01) / (style.variety(target) + 0.01),
            "negatives": float(((centred[0] * centred[1]).sum((1, 2, 3)) < 0).float().mean()),
        }
        if self.lpips:
            chosen = spread(self.source, count)
            keys = [(int(self.source.digests[at]), 1) for at in chosen]
            again = (restyler.each([self.source[at].image], [key])[0] for at, key in zip(chosen, keys, strict=True))
            pairs = {"lpips_drift": before, "lpips_diversity": torch.cat([resize(one[None], size) for one in again])}
            with torch.no_grad():
                for name, other in pairs.items():
                    found[name] = float(self.lpips(*map(self.hardware.images, (after, other))).mean())
        return found

    def _draw(self, translated: ImageSet, survival: dict[str, Any] | None) -> None:
        size = sizing.typical_size(self.source)
        count = pictures.columns_for(size)

        def strip(images: Images, indices: list[int]) -> Tensor:
            return pictures.strip([images[index].image for index in indices], size)

        sets: dict[str, Images] = {"source": self.source, "translated": translated, "real target": self.target}
        pictures.write_sheet(self.out / "before_after.png", {k: strip(v, spread(v, count)) for k, v in sets.items()})
        worst = [image["index"] for image in survival["worst"]] if survival else []
        write_gallery(self.out, self.source, translated, self.target, worst)
        if survival:
            with open_board(self.out, "survival") as board:
                board.images({"worst": torch.cat([strip(self.source, worst), strip(translated, worst)], 1)}, 0)
                board.scalars({"survival/rate": survival["rate"]}, 0)

    def of_model(self, folder: Path, translated: ImageSet | None) -> None:
        task, network, _ = models.load_task(folder, self.settings.network)
        sets: dict[str, Images] = {"source": self.source, "target": self.target}
        with open_board(self.out, "features") as board:
            more = {"translated": translated} if translated else {}
            show_embedding(board, task, self.hardware.place(network), sets | more, self.hardware)
