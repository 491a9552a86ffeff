"""Drawn eyes with known gaze: crisp renders, and a dim, soft and noisy camera's view."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from gen_da.data import ImageSet, from_samples
from gen_da.sample import LabelSpace, Sample

HEIGHT, WIDTH = 36, 60
EYEBALL = 24  # its radius, in pixels
LABELS = LabelSpace("gaze", columns=("pitch", "yaw"), foreground=True)


def _inside(distance: np.ndarray) -> np.ndarray:
    """1 where a signed distance is negative, with an edge one pixel soft."""
    return np.clip(0.5 - distance, 0, 1)


def _eye(random: np.random.Generator, camera: bool) -> Sample:
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5 - np.array([HEIGHT / 2, WIDTH / 2])[:, None, None]
    x, y = x - random.normal(0, 1), y - random.normal(0, 1)
    pitch, yaw = random.uniform(-0.3, 0.3), random.uniform(-0.55, 0.55)
    lid = np.abs(y) - random.uniform(10, 13) * (1 - (x / random.uniform(23, 26)) ** 2)
    across = (x + EYEBALL * np.cos(pitch) * np.sin(yaw)) / np.cos(yaw)
    radius = np.hypot(across, (y + EYEBALL * np.sin(pitch)) / np.cos(pitch))
    iris, pupil = _inside(radius - random.uniform(7.5, 9)), _inside(radius - random.uniform(2.5, 4))
    ball = (0.95 + iris * (random.uniform(0.25, 0.45) - 0.95)) * (1 - pupil)
    skin = random.uniform(0.6, 0.75) * (1 - 0.7 * _inside(np.abs(lid) - 1))
    image = skin + _inside(lid) * (ball - skin)
    if camera:
        light = 1 + random.uniform(-0.5, 0.5) * x / WIDTH * 2 + random.uniform(-0.3, 0.3) * y / HEIGHT * 2
        shade = 1 - 0.5 * np.exp(-((x / 26) ** 2) - ((y + 4) / 13) ** 2)  # the socket's shadow
        blotches = gaussian_filter(random.normal(0, 0.35, image.shape), 2.5)
        image = gaussian_filter(image, 1.2) * shade * light * random.uniform(0.45, 0.7) + 0.12
        image = image + blotches + random.normal(0, 0.03, image.shape)
    return Sample(
        torch.from_numpy(image.clip(0, 1)).float()[None],
        vector=torch.tensor([pitch, yaw], dtype=torch.float32),
        foreground=torch.from_numpy(lid < 0),
    )


def domains() -> tuple[ImageSet, ImageSet, ImageSet]:
    random = np.random.default_rng(0)
    source, target, test = (
        from_samples([_eye(random, camera) for _ in range(count)], LABELS)
        for count, camera in ((1000, False), (1000, True), (300, True))
    )
    return source, target, test
