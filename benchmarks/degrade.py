"""Made-up domains: each function takes an H x W x C image in [0, 1] and a generator, and returns a colour image."""

import numpy as np
from scipy.ndimage import gaussian_filter


def mild(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For digits: tinted ink on a tinted, uneven and noisy background. The ink stays the lighter."""
    size = (*image.shape[:2], 3)
    paper = random.uniform(0.2, 0.5, 3) + gaussian_filter(random.normal(0, 0.6, size), (3, 3, 0))
    return paper + (random.uniform(0.55, 0.85, 3) - paper) * image + random.normal(0, 0.08, size)


def haze(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A bluish veil that thickens towards the top of the frame, over a slightly softened scene."""
    clear = np.linspace(0.25, 0.55, len(image))[:, None, None] * random.uniform(0.85, 1.15)
    return gaussian_filter(image, (0.6, 0.6, 0)) * clear + np.array([0.78, 0.81, 0.86]) * (1 - clear)


def night(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An underexposed, bluish picture with shot noise and read noise."""
    dark = image**1.6 * np.array([0.34, 0.4, 0.55]) * random.uniform(0.8, 1.2)
    return dark + 0.02 + random.normal(0, 1, image.shape) * np.sqrt(0.004 * dark + 0.0004)
