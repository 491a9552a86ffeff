"""FID and KID between sets of images."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric

from gen_da import ranks
from gen_da.batches import equal_sizes
from gen_da.data import Images
from gen_da.engine.hardware import Hardware
from gen_da.errors import InputError
from gen_da.metrics import inception
from gen_da.nn.pixels import with_channels
from gen_da.progress import progress
from gen_da.settings import Fid
from gen_da.threads import in_background

KID_SUBSET = 1000


def distances(first: Tensor, second: Tensor) -> tuple[float, float]:
    """FID and KID between two N x D tables of features."""
    first, second = first.double(), second.double()
    size = min(len(first), len(second), KID_SUBSET)
    subsets = 1 if len(first) == len(second) == size else 20
    kid = kid_features_to_metric(first, second, kid_subset_size=size, kid_subsets=subsets, verbose=False)
    if len(first) + len(second) < first.shape[1]:
        # FID does not change in an orthonormal basis of the samples' span, and its eigenvalues come far quicker.
        basis = torch.linalg.qr(torch.cat([first, second]).T).Q
        first, second = first @ basis, second @ basis
    fid = fid_statistics_to_metric(fid_features_to_statistics(first), fid_features_to_statistics(second), verbose=False)
    return max(0.0, fid["frechet_inception_distance"]), kid["kernel_inception_distance_mean"]


class Meter:
    """Measures sets against one target, on at most `images` of each."""

    def __init__(self, settings: Fid, target: Images, images: int, hardware: Hardware) -> None:
        self.settings, self.target, self.limit = settings, target, settings.images or images
        # The figure that papers print is a float32 one.
        self.hardware = replace(hardware, bf16=hardware.bf16 and settings.extractor != "inception-2015")
        self.count(target)
        self.network = hardware.place(inception.extractor(settings))
        self._target_features: Tensor | None = None
        self._measured: dict[str, tuple[float, float]] = {}

    def count(self, images: Images) -> int:
        if len(images) < 2:
            raise InputError(f"FID needs at least two images, and {images.path} has {len(images)}.")
        return min(len(images), self.limit)

    def method(self, images: Images) -> dict[str, Any]:
        """What a figure must be quoted with."""
        name = self.settings.extractor
        return {
            "extractor": name,
            "weights": str(
                self.settings.weights or (f"timm/{inception.HUB_MODEL}" if name == "inception-v3" else "torch-fidelity")
            ),
            "resize": inception.RESIZE_RULES[name],
            "precision": "bf16" if self.hardware.bf16 else "float32",
            "images": self.count(images),
            "target_images": self.count(self.target),
        }

    def measure(self, images: Images, title: str = "FID") -> tuple[float, float]:
        if self._target_features is None:
            self._target_features = self._features(self.target, "FID, target")
        if images.digest not in self._measured:
            self._measured[images.digest] = distances(self._features(images, title), self._target_features)
        return self._measured[images.digest]

    @torch.no_grad()
    def _features(self, images: Images, title: str) -> Tensor:
        # Digests are as good as random, and pick the same images however a set is named or ordered.
        chosen = np.argsort(images.digests, kind="stable")[: self.count(images)]

        def read(indices: list[int]) -> Tensor:
            return torch.stack([(with_channels(images[index].image, 3) * 255).round().byte() for index in indices])

        features = []
        most = 64 if self.hardware.gpu else 4
        batches = equal_sizes(images.sizes, chosen.tolist(), lambda height, width: min(most, 2**24 // (height * width)))
        with progress(title, len(chosen)) as advance, self.hardware.autocast():
            own = map(self.hardware.images, in_background(read, ranks.share(batches)))
            for rows in ranks.in_order(self.network(batch)[0].float().cpu() for batch in own):
                features.append(rows)
                advance(len(rows))
        return torch.cat(features)
