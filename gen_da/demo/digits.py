"""scikit-learn's handwritten digits, plain and blended into its two photos as MNIST-M is."""

import numpy as np
import torch
from sklearn.datasets import load_digits, load_sample_images
from torch.nn.functional import interpolate, pad

from gen_da.data import ImageSet, from_samples
from gen_da.sample import LabelSpace, Sample

SIDE = 24
LABELS = LabelSpace("classification", tuple("0123456789"))


def domains() -> tuple[ImageSet, ImageSet, ImageSet]:
    """The source, the target and the test set, which share no digit."""
    random, digits = np.random.default_rng(0), load_digits()
    small = torch.from_numpy(digits.images).float()[:, None] / 16
    ink = pad((interpolate(small, SIDE - 4, mode="bicubic") * 1.8 - 0.4).clamp(0, 1), (2, 2, 2, 2))
    photos = [torch.tensor(photo).permute(2, 0, 1)[:, ::2, ::2] / 255 for photo in load_sample_images().images]

    def sample(index: int, blended: bool) -> Sample:
        image = ink[index]
        if blended:
            photo = photos[random.integers(len(photos))]
            top, left = random.integers(np.array(photo.shape[1:]) - SIDE)
            image = (photo[:, top : top + SIDE, left : left + SIDE] - image).abs()
        return Sample(image, label=torch.tensor(int(digits.target[index])))

    parts = np.split(random.permutation(len(ink)), [700, 1400])
    source, target, test = (
        from_samples([sample(index, blended=number > 0) for index in part], LABELS) for number, part in enumerate(parts)
    )
    return source, target, test
