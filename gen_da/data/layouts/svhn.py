"""SVHN's cropped digits: MATLAB files in which the label 10 is the digit 0."""

import numpy as np

from gen_da.data.limits import load_mat
from gen_da.data.listing import Listing, Request
from gen_da.errors import InputError


def read(request: Request) -> Listing | None:
    splits = {
        name.removesuffix("_32x32.mat"): file for name, file in request.files.items() if name.endswith("_32x32.mat")
    }
    if not splits and not (request.path.suffix.lower() == ".mat" and request.path.is_file()):
        return None
    file = request.choose(splits or {"": request.path})
    (pixels,) = load_mat(file, "X")
    if pixels.dtype != np.uint8 or pixels.ndim not in (3, 4) or pixels.shape[2] != 3:
        raise InputError(f"{file}: X is {pixels.dtype} {pixels.shape}, where SVHN has bytes of 32 x 32 x 3 x N.")
    images = np.ascontiguousarray(np.moveaxis(pixels.reshape(*pixels.shape[:3], -1), -1, 0))
    if not request.labelled:
        return Listing.packed("SVHN", images, None)
    labels = load_mat(file, "y")[0].ravel()
    if len(labels) != len(images):
        raise InputError(f"{file} has {len(labels)} labels for {len(images)} images.")
    if len(stray := labels[~np.isin(labels, range(11))]):
        raise InputError(f"{file} has the label {stray[0]}, where SVHN has 1 to 10.")
    return Listing.packed("SVHN", images, (labels.astype(int) % 10).tolist())
