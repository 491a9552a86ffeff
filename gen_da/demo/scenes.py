"""Drawn street scenes: a clean simulator by day, and a noisy camera at dusk or at night."""

import numpy as np
import torch
from PIL import Image, ImageDraw
from scipy.ndimage import find_objects, gaussian_filter

from gen_da.boxes import vague
from gen_da.data import ImageSet, from_samples
from gen_da.sample import LabelSpace, Sample

HEIGHT, WIDTH = 64, 96
SLIVER = 24  # pixels
COLOURS = {
    "sky": (120, 180, 240),
    "grass": (90, 170, 70),
    "road": (110, 110, 115),
    "house": (200, 150, 110),
    "tree": (30, 110, 50),
    "car": (210, 50, 50),
}
THINGS = ("house", "tree", "car")
LABELS = {"segmentation": LabelSpace("segmentation", tuple(COLOURS)), "detection": LabelSpace("detection", THINGS)}


def _scene(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The picture, which shape each pixel shows, and each shape's class."""
    picture, shapes = Image.new("RGB", (WIDTH, HEIGHT)), Image.new("L", (WIDTH, HEIGHT))
    kinds: list[str] = []

    def draw(kind: str, shape: str, *points: float) -> None:
        colour = tuple(np.clip(COLOURS[kind] + random.normal(0, 12, 3), 0, 255).astype(int))
        getattr(ImageDraw.Draw(picture), shape)(points, fill=colour)
        getattr(ImageDraw.Draw(shapes), shape)(points, fill=len(kinds))
        kinds.append(kind)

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
    return np.asarray(picture) / 255, np.array(shapes), kinds


def _boxes(shapes: np.ndarray, kinds: list[str]) -> np.ndarray:
    """Around what shows of each thing. A sliver is too little to find, and counts as vague."""
    boxes = []
    for number, (kind, place) in enumerate(zip(kinds, find_objects(shapes + 1, len(kinds)), strict=True)):
        if kind in THINGS and place:
            label = THINGS.index(kind) if (shapes == number).sum() >= SLIVER else vague(THINGS.index(kind))
            boxes.append([place[1].start, place[0].start, place[1].stop, place[0].stop, label])
    return np.array(boxes, np.float32).reshape(-1, 5)


def _dusk(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    grey = image.mean(2, keepdims=True)
    faded = (grey + 0.45 * (image - grey)) ** 1.3 * random.uniform(0.5, 0.7)
    return faded * (1.2, 0.75, 0.9) + (0.12, 0.03, 0.14) + random.normal(0, 0.035, image.shape)


def _night(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Under sodium lamps, which leave little colour. A detector hardly notices the dusk."""
    grey = image.mean(2, keepdims=True)
    faded = gaussian_filter(grey + 0.2 * (image - grey), (0.7, 0.7, 0)) * random.uniform(0.35, 0.5)
    return faded * (1.4, 0.9, 0.4) + 0.1 + random.normal(0, 0.05, image.shape)


def domains(task: str = "segmentation") -> tuple[ImageSet, ImageSet, ImageSet]:
    random = np.random.default_rng(0)

    def sample(dark: bool) -> Sample:
        image, shapes, kinds = _scene(random)
        image = (_night if LABELS[task].boxes else _dusk)(image, random).clip(0, 1) if dark else image
        picture = torch.from_numpy(image).float().permute(2, 0, 1)
        if LABELS[task].boxes:
            return Sample(picture, boxes=torch.from_numpy(_boxes(shapes, kinds)))
        return Sample(
            picture, mask=torch.tensor([list(COLOURS).index(kind) for kind in kinds]).byte()[shapes.astype(int)]
        )

    source, target, test = (
        from_samples([sample(dark) for _ in range(count)], LABELS[task])
        for count, dark in ((300, False), (300, True), (100, True))
    )
    return source, target, test
