"""Grids of sample images."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torchvision.utils import make_grid

from gen_da.files import atomic
from gen_da.nn.pixels import resize, with_channels
from gen_da.report import overlay

LARGEST = 256
SHEET_WIDTH = 900


def columns_for(size: tuple[int, int]) -> int:
    return int(np.clip(768 // size[1], 4, 12))


def strip(images: Sequence[Tensor], size: Sequence[int]) -> Tensor:
    """Images side by side, each shown at `size` or as near as LARGEST allows."""
    factor = min(1.0, LARGEST / max(size))
    shown = [max(1, round(side * factor)) for side in size]
    cells = torch.cat([resize(with_channels(image[None].float().cpu(), 3), shown) for image in images])
    return make_grid(cells.clamp(0, 1), nrow=len(cells), padding=1, pad_value=1.0)


def write_sheet(path: Path, rows: Mapping[str, Tensor]) -> None:
    """Titled strips, one above the other."""
    widest = max(row.shape[2] for row in rows.values())
    zoom, title = max(1, SHEET_WIDTH // widest), 24
    sheet = Image.new("RGB", (widest * zoom, sum(row.shape[1] * zoom + title for row in rows.values())), "white")
    top = 0
    for name, row in rows.items():
        picture = overlay.picture(row)
        ImageDraw.Draw(sheet).text((2, top + 4), name, fill="black", font=ImageFont.load_default(15))
        sheet.paste(
            picture.resize((picture.width * zoom, picture.height * zoom), Image.Resampling.NEAREST), (0, top + title)
        )
        top += picture.height * zoom + title
    with atomic(path) as temporary:
        sheet.save(temporary, "PNG")
