"""MPIIGaze's normalised eyes: `p00/day01.mat` and so on. Right eyes are mirrored into left ones."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gen_da.data.limits import load_mat
from gen_da.data.listing import Item, Listing, Request
from gen_da.errors import InputError


def read(request: Request) -> Listing | None:
    for name in ("data", "normalized"):
        request = request.at(request.folders[name]) if name in request.folders else request
    folders = [folder for name, folder in request.folders.items() if re.fullmatch(r"p[0-9]+", name)]
    people = [days for folder in folders or [request.path] if (days := _days(request.at(folder)))]
    if not people:
        return None
    if len(people) > 1:  # frames of one person are alike, so whole people are held out: the last fifth
        cut = len(people) - max(1, len(people) // 5)
        people = request.choose({"train": people[:cut], "test": people[cut:], "all": people})
    items = [item for days in people for file in days for item in _eyes(file, request.labelled)]
    return Listing("MPIIGaze", items, "gaze", ("pitch", "yaw"))


def _days(request: Request) -> list[Path]:
    return [file for name, file in request.files.items() if re.fullmatch(r"day[0-9]+\.mat", name)]


def _eyes(file: Path, labelled: bool) -> Iterator[Item]:
    (data,) = load_mat(file, "data")
    for side, sign in (("left", 1), ("right", -1)):
        try:
            eye = data[side][0, 0]
            images = eye["image"][0, 0]
            if images.dtype != np.uint8 or images.shape[-2:] != (36, 60):
                raise ValueError(f"its images are {images.dtype} {images.shape}, not bytes of N x 36 x 60")
            images = np.ascontiguousarray(images.reshape(-1, 36, 60, 1)[:, :, ::sign])  # a day may hold one frame
            gazes = poses = [None] * len(images)
            if labelled:
                from scipy.spatial.transform import Rotation

                gaze, pose = (eye[key][0, 0].astype(float).reshape(len(images), 3) for key in ("gaze", "pose"))
                if not np.isfinite([gaze, pose]).all():
                    raise ValueError("a gaze or pose is not finite")
                facing = Rotation.from_rotvec(pose).apply([0, 0, -1])
                gazes, poses = (list(_angles(vectors) * (1, sign)) for vectors in (gaze, facing))
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{file} is not a day of normalised MPIIGaze: {error}.") from error
        for frame, (image, vector, head) in enumerate(zip(images, gazes, poses, strict=True), 1):
            yield Item(f"{file.parent.name}/{file.stem}/{frame:04}_{side}.png", image, vector=vector, pose=head)


def _angles(vectors: np.ndarray) -> np.ndarray:
    """Pitch and yaw of directions in the camera's frame, where y points down and z away."""
    x, y, z = vectors.T
    return np.column_stack([np.arctan2(-y, np.hypot(x, z)), np.arctan2(-x, -z)])
