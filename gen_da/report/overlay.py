"""Draws a sample's labels over its image."""

import colorsys
import math

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from gen_da.nn.pixels import with_channels
from gen_da.sample import IGNORE, LabelSpace, Sample

LEAST_SIDE = 96  # smaller images are enlarged, so that words and arrows can be read
INK = (255, 214, 0, 255)


def colour(kind: int) -> tuple[int, int, int]:
    """A colour for each class. Hues a golden angle apart stay distinct however many there are."""
    red, green, blue = colorsys.hsv_to_rgb(
        (0.58 + 0.382 * kind) % 1, 0.9 - 0.25 * (kind // 5 % 2), 1 - 0.3 * (kind % 2)
    )
    return round(255 * red), round(255 * green), round(255 * blue)


def picture(image: Tensor) -> Image.Image:
    return Image.fromarray((with_channels(image, 3).clamp(0, 1) * 255).round().byte().permute(1, 2, 0).numpy())


def layer(sample: Sample, labels: LabelSpace, size: tuple[int, int]) -> Image.Image:
    """The labels alone, on a transparent picture of `size` (width, height)."""
    drawn = Image.new("RGBA", size)
    if sample.mask is not None:
        palette = np.array([(*colour(kind), 0 if kind == IGNORE else 130) for kind in range(IGNORE + 1)], np.uint8)
        palette[0, 3] *= len(labels.classes) > 2  # the background of a binary mask stays clear
        drawn = Image.fromarray(palette[sample.mask.numpy()]).resize(size, Image.Resampling.NEAREST)
    pen, zoom, words = ImageDraw.Draw(drawn), size[0] / sample.image.shape[2], ""
    for *corners, kind in [] if sample.boxes is None else sample.boxes[sample.boxes[:, 4] >= 0, :5].tolist():
        pen.rectangle([zoom * place for place in corners], outline=colour(int(kind)), width=2)
    if sample.label is not None:
        words = labels.classes[int(sample.label)]
    elif sample.vector is not None and labels.task == "gaze":
        pitch, yaw = sample.vector.tolist()
        x, y, length = size[0] / 2, size[1] / 2, min(size) * 0.7
        tip = x - length * math.cos(pitch) * math.sin(yaw), y - length * math.sin(pitch)
        back = math.atan2(y - tip[1], x - tip[0])
        barbs = [(tip[0] + 9 * math.cos(back + turn), tip[1] + 9 * math.sin(back + turn)) for turn in (-0.5, 0.5)]
        pen.line([(x, y), tip, barbs[0], tip, barbs[1]], INK, 2)
    elif sample.vector is not None:
        words = " ".join(f"{value:.3g}" for value in sample.vector.tolist())
    pen.text((3, 1), words.partition("\n")[0], INK, ImageFont.load_default(14), stroke_width=2, stroke_fill="black")
    return drawn


def overlaid(sample: Sample, labels: LabelSpace) -> Tensor:
    base = picture(sample.image)
    zoom = math.ceil(LEAST_SIDE / min(base.size))
    base = base.resize((base.width * zoom, base.height * zoom), Image.Resampling.NEAREST).convert("RGBA")
    both = Image.alpha_composite(base, layer(sample, labels, base.size)).convert("RGB")
    return torch.from_numpy(np.array(both)).permute(2, 0, 1) / 255
