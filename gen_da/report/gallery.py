"""The pictures of a run's page, stored with the run so that the page can be written again without the data."""

import base64
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from gen_da.data import Images, ImageSet, spread
from gen_da.files import read_json, write_json
from gen_da.report import overlay

FORMAT = 1
FILE = "gallery.json"
COUNT = 6
SIDE = 320


def _encoded(picture: Image.Image) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, "WEBP", lossless=picture.mode == "RGBA" or max(picture.size) < 100, quality=85, method=2)
    return base64.b64encode(buffer.getvalue()).decode()


def _shown(image: Tensor) -> Image.Image:
    picture = overlay.picture(image)
    picture.thumbnail((SIDE, SIDE))
    return picture


def write_gallery(out: Path, source: ImageSet, translated: ImageSet, target: Images, worst: Sequence[int]) -> None:
    def pair(index: int) -> dict[str, Any]:
        sample = source[index]
        before = _shown(sample.image)
        zoom = math.ceil(SIDE / 2 / max(before.size))
        labels = overlay.layer(sample, source.labels, (before.width * zoom, before.height * zoom))
        pictures = {"before": before, "after": _shown(translated[index].image), "labels": labels}
        return {"name": source.names[index], "size": before.size} | {k: _encoded(v) for k, v in pictures.items()}

    content = {
        "samples": [pair(index) for index in spread(source, COUNT)],
        "target": [_encoded(_shown(target[index].image)) for index in spread(target, COUNT)],
        "worst": [pair(index) for index in worst[:COUNT]],
        "legend": [
            [name, overlay.colour(kind)] for kind, name in enumerate(source.labels.classes) if source.labels.spatial
        ],
    }
    write_json(out / FILE, FORMAT, content)


def read_gallery(out: Path) -> dict[str, Any] | None:
    return read_json(out / FILE, FORMAT) if (out / FILE).is_file() else None
