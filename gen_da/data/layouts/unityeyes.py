"""UnityEyes: renders, each with a JSON file, read as grey crops of the eye like MPIIGaze's."""

from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from gen_da.data.folders import is_image, stem
from gen_da.data.limits import load_json
from gen_da.data.listing import Item, Listing, Request
from gen_da.data.pixels import read_image
from gen_da.errors import InputError

SIZE = np.array([60, 36])
_EYE_WIDTHS = 1.5  # the crop's width; an eye fills about two thirds of MPIIGaze's patches
_EYELIDS = "interior_margin_2d"
_FINER = 8


def read(request: Request) -> Listing | None:
    files = request.files
    pairs = {file: files.get(f"{stem(name)}.json") for name, file in files.items() if is_image(name)}
    if not any(_is_unityeyes(labels) for labels in list(filter(None, pairs.values()))[:5]):
        return None
    listing = Listing("UnityEyes", [], "gaze", ("pitch", "yaw"))
    for image, labels in pairs.items():
        try:
            if labels is None:
                raise InputError(f"{image} has no {image.stem}.json, which says where the eye is.")
            listing.items.append(_item(image, labels, request.labelled))
        except InputError as error:
            listing.problems.append((f"{image.stem}.png", str(error)))
    return listing


def _is_unityeyes(file: Path) -> bool:
    with file.open("rb") as content:
        return _EYELIDS.encode() in content.read(20_000)


def _item(image: Path, file: Path, labelled: bool) -> Item:
    content = load_json(file)
    try:
        lids = _vectors(content[_EYELIDS])[:, :2]
        centre, width = (lids.min(0) + lids.max(0)) / 2, _EYE_WIDTHS * np.ptp(lids[:, 0])
        if not 1 <= width < 2**15:
            raise ValueError("the eyelids have no width that an eye could have")
        item = Item(f"{image.stem}.png", partial(_crop, image, centre, width))
        if labelled:
            points = np.concatenate([lids, *(_vectors(content[key])[:, :2] for key in ("caruncle_2d", "iris_2d"))])
            item.keypoints = (points - centre) * (1, -1) * SIZE[0] / width + SIZE / 2  # y counted from the bottom
            item.foreground = partial(_opening, item.keypoints[: len(lids)])
            right, up, away = _vectors([content["eye_details"]["look_vec"]])[0, :3]
            item.vector = np.array([np.arctan2(up, np.hypot(right, away)), np.arctan2(-right, -away)])
            # Frontal is (0, 180), and the angles grow downwards and to the image's right.
            pitch, yaw = _vectors([content["head_pose"]])[0, :2]
            item.pose = -np.radians([(pitch + 180) % 360 - 180, yaw - 180])
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{file} is not as UnityEyes writes it: {cause}.") from error
    return item


def _vectors(texts: list[str]) -> np.ndarray:
    """Strings such as "(0.01, 0.40)". With decimal commas, which UnityEyes takes from Windows, spaces part them."""
    rows = [text.strip("() ").split(", " if ", " in text else ",") for text in texts]
    vectors = np.array([[float(number.replace(",", ".")) for number in row] for row in rows])
    if not np.isfinite(vectors).all():
        raise ValueError("a number is not finite")
    return vectors


def _crop(file: Path, centre: np.ndarray, width: float) -> np.ndarray:
    pixels = read_image(file)[0]
    middle, half = np.array([centre[0], len(pixels) - centre[1]]), SIZE * width / SIZE[0] / 2
    if pixels.dtype != np.uint8 or (middle < 0).any() or (middle + half / 2 > pixels.shape[1::-1]).any():
        raise InputError(f"{file} is not the 8-bit render that its landmarks were made for.")
    start, stop = np.floor(middle - half).astype(int), np.ceil(middle + half).astype(int)
    columns, rows = (np.arange(a, b).clip(0, n - 1) for a, b, n in zip(start, stop, pixels.shape[1::-1], strict=True))
    region = pixels[np.ix_(rows, columns)]
    grey = Image.fromarray(region if region.shape[2] == 3 else region[..., 0]).convert("L")
    box = (*(middle - half - start), *(middle + half - start))
    return np.asarray(grey.resize(tuple(SIZE), Image.Resampling.BICUBIC, box))[..., None]


def _opening(lids: np.ndarray) -> np.ndarray:
    """The pixels that lie mostly between the eyelids."""
    canvas = Image.new("L", tuple(SIZE * _FINER))
    ImageDraw.Draw(canvas).polygon((lids * _FINER).ravel().tolist(), 255)
    return np.asarray(canvas.reduce(_FINER)) > 127
