"""Drawn street scenes: a clean simulator by day, and a noisy camera at dusk."""

import numpy as np
import torch
from PIL import Image, ImageDraw

from gen_da.data import ImageSet, from_samples
from gen_da.sample import LabelSpace, Sample

HEIGHT, WIDTH = 64, 96
COLOURS = {
    "sky": (120, 180, 240),
    "grass": (90, 170, 70),
    "road": (110, 110, 115),
    "house": (200, 150, 110),
    "tree": (30, 110, 50),
    "car": (210, 50, 50),
}
LABELS = LabelSpace("segmentation", tuple(COLOURS))


def _scene(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    picture, mask = Image.new("RGB", (WIDTH, HEIGHT)), Image.new("L", (WIDTH, HEIGHT))

    def draw(kind: str, shape: str, *points: float) -> None:
        colour = tuple(np.clip(COLOURS[kind] + random.normal(0, 12, 3), 0, 255).astype(int))
        getattr(ImageDraw.Draw(picture), shape)(points, fill=colour)
        getattr(ImageDraw.Draw(mask), shape)(points, fill=LABELS.classes.index(kind))

    horizon, far, near = random.uniform(24, 38), random.uniform(30, 66), random.uniform(20, 76)
    draw("sky", "rectangle", 0, 0, WIDTH, HEIGHT)
    draw("grass", "rectangle", 0, horizon, WIDTH, HEIGHT)
    draw("road", "polygon", far - 6, horizon, far + 6, horizon, near + 36, HEIGHT, near - 36, HEIGHT)
    for kind in random.choice(["house", "tree"], random.integers(3, 7)):
        x, wide, tall = random.uniform(0, WIDTH), random.uniform(5, 10), random.uniform(10, 24)
        draw(kind, "rectangle" if kind == "house" else "ellipse", x - wide, horizon - tall, x + wide, horizon + 2)
    for depth in np.sort(random.uniform(0.2, 0.9, random.integers(1, 4))):
        x, y = far + (near - far + random.uniform(-22, 22)) * depth, horizon + (HEIGHT - horizon) * depth
        draw("car", "rounded_rectangle", x - 3 - 7 * depth, y - 3 - 7 * depth, x + 3 + 7 * depth, y)
    return np.asarray(picture) / 255, np.array(mask)


def _dusk(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    grey = image.mean(2, keepdims=True)
    faded = (grey + 0.45 * (image - grey)) ** 1.3 * random.uniform(0.5, 0.7)
    return faded * (1.2, 0.75, 0.9) + (0.12, 0.03, 0.14) + random.normal(0, 0.035, image.shape)


def domains() -> tuple[ImageSet, ImageSet, ImageSet]:
    random = np.random.default_rng(0)

    def sample(dusk: bool) -> Sample:
        image, mask = _scene(random)
        image = _dusk(image, random).clip(0, 1) if dusk else image
        return Sample(torch.from_numpy(image).float().permute(2, 0, 1), mask=torch.from_numpy(mask))

    source, target, test = (
        from_samples([sample(dusk) for _ in range(count)], LABELS)
        for count, dusk in ((300, False), (300, True), (100, True))
    )
    return source, target, test
