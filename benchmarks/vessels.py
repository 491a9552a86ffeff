"""Made-up scans of thin, branching vessels, as two scanners would show them."""

import numpy as np
import torch
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from gen_da.sample import LabelSpace, Sample

SIDE, FINE = 256, 4
LABELS = LabelSpace("segmentation", ("tissue", "vessel"))


def _tree(random: np.random.Generator) -> np.ndarray:
    """How much of each pixel is vessel. Branches are from 1 to 4 pixels wide."""
    canvas = Image.new("L", (SIDE * FINE, SIDE * FINE))
    pen = ImageDraw.Draw(canvas)
    branches = [(random.uniform(0, SIDE, 2), random.uniform(0, 2 * np.pi), 4.0) for _ in range(5)]
    while branches:
        place, heading, width = branches.pop()
        for _ in range(random.integers(10, 22)):
            heading += random.normal(0, 0.18)
            onward = place + 3 * np.array([np.cos(heading), np.sin(heading)])
            pen.line([*place * FINE, *onward * FINE], 255, round(width * FINE))
            place = onward
        if width > 1.3:
            branches += [(place, heading + side * random.uniform(0.2, 0.9), width * 0.65) for side in (-1, 1)]
    return np.asarray(canvas.reduce(FINE)) / 255


def scan(random: np.random.Generator, scanner: str) -> Sample:
    """Scanner b is darker, softer and noisier than a, unevenly lit, and shows the vessels at half the contrast."""

    def blotches(size: float) -> np.ndarray:
        field = gaussian_filter(random.normal(size=(SIDE, SIDE)), size)
        return field / field.std()

    vessels = _tree(random)
    tissue = 1 + 0.04 * blotches(3) + 0.05 * blotches(20)
    if scanner == "a":
        image = 0.65 * tissue * (1 - 0.35 * vessels) + random.normal(0, 0.01, vessels.shape)
    else:
        lit = random.uniform(0.3, 0.45) * (1 + 0.15 * blotches(50))
        image = gaussian_filter(lit * tissue * (1 - 0.25 * vessels), 0.8) + random.normal(0, 0.025, vessels.shape)
    return Sample(torch.from_numpy(image.clip(0, 1)).float()[None], mask=torch.from_numpy(vessels > 0.5).byte())
