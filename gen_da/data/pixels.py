"""Image and mask files to arrays and back. An image is H x W x 1 or H x W x 3, upright, in its file's own type."""

import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from gen_da.data.limits import MAX_PIXELS
from gen_da.errors import InputError

READ = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".ppm", ".pgm", ".pbm", ".pnm"), "PPM"),
    **{f".{name.lower()}": name for name in ("PNG", "BMP", "GIF", "WEBP", "TGA", "AVIF")},
    ".jp2": "JPEG2000",
}
REFUSED = {
    **dict.fromkeys((".dcm", ".dicom"), "DICOM"),
    **dict.fromkeys((".nii", ".nii.gz"), "NIfTI"),
    **dict.fromkeys((".heic", ".heif"), "HEIC"),
    **dict.fromkeys((".cr2", ".cr3", ".nef", ".arw", ".dng", ".raf", ".orf", ".rw2"), "Camera raw"),
    ".exr": "OpenEXR",
    ".jxl": "JPEG XL",
    ".psd": "Photoshop",
}
_SAVING: dict[str, dict[str, Any]] = {
    "PNG": {"compress_level": 1, "compress_type": zlib.Z_RLE},
    "JPEG": {"quality": 95, "subsampling": 0},
    "WEBP": {"lossless": True, "method": 0},
    "AVIF": {"quality": 95, "subsampling": "4:4:4"},
}
_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, MAX_PIXELS) if Image.MAX_IMAGE_PIXELS else None


def not_read(kind: str) -> str:
    return f"{kind} files are not read yet. Export them as PNG or TIFF, which may be 16-bit"


def read_image(path: Path) -> tuple[np.ndarray, bool]:
    """The pixels, and whether any were transparent. Transparency is flattened onto mid-grey."""
    with _decoded(path) as image:
        pixels = _channels(image if isinstance(image, np.ndarray) else _true_colour(image))
        if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
            raise ValueError("it holds NaN or infinite values")
    if pixels.shape[2] in (1, 3):
        return pixels, False
    opaque = 1.0 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    colour, alpha = pixels[..., :-1], pixels[..., -1:].astype(np.float32) / opaque
    if alpha.min() >= 1:
        return np.ascontiguousarray(colour), False
    flat = colour * alpha + (1 - alpha) * (opaque / 2)
    return (flat if pixels.dtype.kind == "f" else flat.round()).astype(pixels.dtype), True


def read_mask(path: Path, by_colour: bool = False) -> np.ndarray:
    """A label image as stored: H x W ids, or H x W x 3 where it is in colour or `by_colour` asks for that."""
    with _decoded(path) as image:
        if isinstance(image, np.ndarray):
            ids = _channels(image)[..., 0]  # deep colour labels, as SYNTHIA's, keep the class in the first channel
            if ids.dtype.kind == "f" and (ids != ids.round()).any():
                raise ValueError("a mask holds whole numbers, and this one holds fractions")
            return ids.astype(np.int32)
        if image.format in ("JPEG", "MPO"):
            raise ValueError("JPEG blurs a mask's ids. Save masks as PNG")
        if image.mode in ("P", "PA") and not by_colour and not _palette_is_greys(image):
            return _channels(np.asarray(image))[..., 0]
        pixels = _channels(_true_colour(image))
    if pixels.shape[2] in (2, 4):
        pixels = pixels[..., :-1] * (pixels[..., -1:] > 0)
    if by_colour:
        return np.broadcast_to(pixels, (*pixels.shape[:2], 3))
    return pixels[..., 0] if _is_grey(pixels) else pixels


def can_store(suffix: str, dtype: np.dtype, channels: int) -> bool:
    kind = READ[suffix.lower()]
    deep = kind in ("PNG", "JPEG2000") or (kind == "PPM" and channels == 1)
    return dtype == np.uint8 or kind == "TIFF" or (dtype == np.uint16 and deep)


def encode(pixels: np.ndarray, suffix: str) -> bytes:
    """The file for these pixels, with no metadata."""
    kind, buffer = READ[suffix.lower()], io.BytesIO()
    pixels = np.ascontiguousarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    if pixels.dtype == np.uint8 or kind == "PPM":
        Image.fromarray(pixels).save(buffer, kind, **_SAVING.get(kind, {}))
    elif kind == "TIFF":
        import tifffile

        tifffile.imwrite(buffer, pixels, photometric="rgb" if pixels.ndim == 3 else "minisblack", metadata=None)
    else:
        import imagecodecs

        return bytes(imagecodecs.png_encode(pixels, level=1) if kind == "PNG" else imagecodecs.jpeg2k_encode(pixels))
    return buffer.getvalue()


@contextmanager
def _decoded(path: Path) -> Iterator[Image.Image | np.ndarray]:
    """An upright 8-bit image, or an array where it is deeper. Any failure inside the block names the file."""
    try:
        if kind := next((kind for end, kind in REFUSED.items() if path.name.lower().endswith(end)), None):
            raise ValueError(not_read(kind))
        if not path.is_file():
            raise ValueError("it is missing, or a link to nothing")
        with path.open("rb") as file:
            yield _decode(file)
    except UnidentifiedImageError as error:
        raise InputError(f"{path} cannot be read: it is not an image, or is damaged.") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} cannot be read: it has more than the limit of {MAX_PIXELS:,} pixels.") from error
    except MemoryError:
        raise
    except Exception as error:  # decoders raise many kinds on a damaged file
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def _decode(file: IO[bytes]) -> Image.Image | np.ndarray:
    head = file.read(132)
    if not head:
        raise ValueError("it is empty")
    file.seek(0)
    if head[:4] in _TIFF_MARKS:
        if (deep := _deep_tiff(file)) is not None:
            return deep
    elif head[128:] == b"DICM":
        raise ValueError(not_read("DICOM"))
    image = Image.open(file, formats=_formats())
    _check_size(*image.size)
    if image.format not in ("MPO", "TIFF") and getattr(image, "n_frames", 1) > 1:
        raise ValueError("it is an animation. Save each frame as a file")
    # Pillow would keep only the high byte of 16-bit colour.
    if (image.format == "PNG" and head[24] == 16) or image.format == "JPEG2000":
        import imagecodecs

        orientation = image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1
        file.seek(0)
        pixels = (imagecodecs.png_decode if image.format == "PNG" else imagecodecs.jpeg2k_decode)(file.read())
        return Image.fromarray(pixels) if pixels.dtype == np.uint8 else _upright(pixels, orientation)
    if re.match(rb"P[36](?:(?:\s|#.*\n)+[0-9]+){2}(?:\s|#.*\n)+[0-9]{4}", head):
        raise ValueError(not_read("16-bit colour PPM"))
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode in ("I", "I;16", "F"):
        return np.asarray(image).astype(np.float32 if image.mode == "F" else np.uint16)
    return image


@cache
def _formats() -> list[str]:
    """The decoders that may be tried. Some of Pillow's others start outside programs."""
    Image.init()
    return [kind for kind in dict.fromkeys(READ.values()) if kind in Image.OPEN]


def _deep_tiff(file: IO[bytes]) -> np.ndarray | None:
    """A TIFF's pixels, or None where it has 8 bits or fewer and Pillow reads it rightly."""
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        pages: list[Any] = [page for page in tiff.pages if not getattr(page, "is_reduced", False)]
        if not pages:
            raise ValueError("it is not an image, or is damaged")
        page = pages[0]
        if len(pages) > 1 or page.imagedepth > 1:
            raise ValueError(f"it is a stack of {max(len(pages), page.imagedepth)} images. Save each as a file")
        _check_size(page.imagewidth, page.imagelength)
        if len(page.extrasamples) > 1 or 0 in page.extrasamples:
            raise ValueError(f"it has {page.samplesperpixel} bands; only grey and RGB, with or without alpha, are read")
        if page.dtype in (np.uint8, np.bool_):
            return None
        if page.photometric not in (0, 1, 2) or page.dtype.kind not in "uif":
            raise ValueError("a TIFF of more than 8 bits must be grey or RGB")
        pixels = page.asarray(maxworkers=1)
        if page.axes.startswith("S"):
            pixels = np.moveaxis(pixels, 0, -1)
        if page.photometric == 0:  # white is zero
            pixels = (2**page.bitspersample - 1 if page.dtype.kind == "u" else 0) - pixels
        return _upright(pixels, page.tags.valueof("Orientation", 1))


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"at {width}x{height} it has more than the limit of {MAX_PIXELS:,} pixels")


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    rows, columns = (-1 if orientation in flipped else 1 for flipped in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(pixels[::rows, ::columns])


def _channels(pixels: np.ndarray) -> np.ndarray:
    return pixels[..., None] if pixels.ndim == 2 else pixels


def _is_grey(pixels: np.ndarray) -> bool:
    return bool((pixels == pixels[..., :1]).all())


def _true_colour(image: Image.Image) -> np.ndarray:
    """Any 8-bit mode as grey or RGB, with alpha last where it has some."""
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + ("A" if image.has_transparency_data else "")
    pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    if image.mode in ("P", "PA") and _is_grey(pixels[..., :3]):
        return pixels[..., 2:]
    return pixels


def _palette_is_greys(image: Image.Image) -> bool:
    """Whether a palette only stands in for grey levels, its order being the encoder's: in a GIF, or black and white."""
    palette = np.reshape(image.getpalette() or [], (-1, 3))
    two_tone = set(palette.flat) == {0, 255} and np.asarray(image).max() <= 1
    return _is_grey(palette) and (image.format == "GIF" or bool(two_tone))
