import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from data_fixtures import bands, levels, mirrored, noise, paletted, put, tree
from PIL import Image, ImageOps

from gen_da.data import limits, open_images, open_set
from gen_da.errors import InputError

DEEP = np.arange(48, dtype=np.uint16).reshape(6, 8) * 21 + 1000


def oriented(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif", "ppm", "tga", "jp2", "webp"])
def test_lossless_formats_in_and_out(tmp_path, suffix):
    source = open_images(put(tmp_path / f"in/a.{suffix}", 0, lossless=True))
    assert (levels(source[0]) == noise(0)).all()
    mirrored(source, tmp_path / "out")
    assert (np.asarray(Image.open(tmp_path / f"out/a.{suffix}")) == noise(0)).all()
    assert len(open_set(tmp_path / "out")) == 1


def test_modes_mix_in_one_folder(tmp_path):
    tree(tmp_path, {"1.png": bands(77), "2.png": paletted(bands(3), {3: (10, 20, 30)}), "3.png": bands(1) > 0})
    put(tmp_path / "4.tif", Image.new("CMYK", (3, 5), (255, 0, 0, 0)))
    put(tmp_path / "5.png", np.full((2, 2), 77 * 257, np.uint16))
    tifffile.imwrite(tmp_path / "6.tif", np.full((2, 2), 0.2, np.float32))
    images = open_images(tmp_path)
    assert (images.channels, images.depth, images.sizes[3].tolist()) == (3, 32, [5, 3])
    expected = [[77] * 3, [10, 20, 30], [255] * 3, [0, 255, 255], [77] * 3, [51] * 3]
    assert [levels(sample)[0, 0].tolist() for sample in images] == expected


def test_hidden_colour_never_appears(tmp_path):
    put(tmp_path / "1.png", bands((255, 0, 0, 0), (1, 2, 3, 255)))
    put(tmp_path / "2.png", paletted(bands(0, 1), {0: (255, 0, 0), 1: (1, 2, 3)}), transparency=0)
    put(tmp_path / "3.png", bands((255, 0, 0), (1, 2, 3)), transparency=(255, 0, 0))
    put(tmp_path / "4.png", bytes(imagecodecs.png_encode(bands((255, 0, 0, 0), (1, 2, 3, 255)) * np.uint16(257))))
    images = open_images(tmp_path)
    assert all(levels(sample)[0, :2].tolist() == [[128] * 3, [1, 2, 3]] for sample in images)
    assert "transparency" in images.notes[0]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(tmp_path, orientation):
    grey = noise(0, 6, 8)
    put(tmp_path / "in/1.png", grey, exif=oriented(orientation))
    put(tmp_path / "in/2.png", grey * np.uint16(257), exif=oriented(orientation))
    for name, pixels in (("3", grey), ("4", grey * np.uint16(257))):
        tifffile.imwrite(tmp_path / f"in/{name}.tif", pixels, extratags=[(274, "H", 1, orientation)])
    upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "in/1.png")))
    mirrored(open_images(tmp_path / "in"), tmp_path / "out")
    for sample in [*open_images(tmp_path / "in"), *open_images(tmp_path / "out")]:
        assert np.array_equal(levels(sample)[..., 0], upright)


def test_a_mask_must_fit_the_turned_image(tmp_path):
    put(tmp_path / "images/a.jpg", 0, exif=oriented(6))
    put(tmp_path / "labels/a.png", bands(0, 1))
    with pytest.raises(InputError, match=r"8x6, but .* 6x8.*EXIF"):
        open_set(tmp_path)


def test_sixteen_bit_colour_keeps_its_low_byte(tmp_path):
    pixels = np.dstack([DEEP, DEEP + 1, DEEP + 2])
    put(tmp_path / "in/a.png", bytes(imagecodecs.png_encode(pixels)))
    tifffile.imwrite(tmp_path / "in/b.tif", pixels.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    images = open_images(tmp_path / "in")
    assert (images.depth, images.window) == (16, (1000, 1989))
    assert images[0].image[:, 0, 0].tolist() == pytest.approx([0, 1 / 989, 2 / 989])
    mirrored(images, tmp_path / "out")
    assert (imagecodecs.imread(tmp_path / "out/a.png") == pixels).all()
    assert (tifffile.imread(tmp_path / "out/b.tif") == pixels).all()


def test_one_window_for_a_domain(tmp_path):
    for name, shift in (("a", -2000), ("b", 0)):
        tifffile.imwrite(tmp_path / f"{name}.tif", DEEP.astype(np.int16) + shift)
    images = open_images(tmp_path)
    assert (images.window, images.notes) == ((-1000, 1987), [])
    assert float(images[1].image.min()) == pytest.approx(2000 / 2987)
    narrow = open_images(tmp_path, window=(0, 2000))
    assert float(narrow[1].image.min()) == 0.5
    assert "1 of 2 images, such as a.tif, hold values outside" in narrow.notes[0]
    assert open_images(put(tmp_path / "set.yaml", "window: [0, 4000]"), window=(0, 2000)).window == (0, 4000)


@pytest.mark.parametrize(
    ("window", "top"), [((100, 4000), 4000), (None, 65535), ((0, 1), 65535), ((-1000, 3000), 65535)]
)
def test_deep_files_are_written_in_the_target_s_window_if_they_can_hold_it(tmp_path, window, top):
    source = open_images(put(tmp_path / "in/a.png", DEEP).parent)
    mirrored(source, tmp_path / "out", window=window)
    assert np.asarray(Image.open(tmp_path / "out/a.png")).max() == top
    assert open_set(tmp_path / "out", window=(5, 6))[0].image.allclose(source[0].image, atol=2e-4)


def huge_png():
    chunks = (b"IHDR" + struct.pack(">2I5B", 13000, 13000, 8, 0, 0, 0, 0), b"IDAT")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.png", lambda path: put(path, b""), "empty"),
        ("a.png", lambda path: put(path, "<html>"), "not an image"),
        ("a.jpg", lambda path: put(path, put(path, noise(0, 64, 64)).read_bytes()[:-900]), "truncated"),
        ("a.png", lambda path: put(path, put(path, noise(0, 64, 64) * np.uint16(257)).read_bytes()[:-900]), ""),
        ("a.png", lambda path: path.symlink_to("gone.png"), "link to nothing"),
        ("a.png", lambda path: put(path, huge_png()), "limit"),
        ("a.ppm", lambda path: put(path, b"P6 1 1 65535\n" + bytes(6)), "16-bit colour PPM"),
        ("a.gif", lambda path: put(path, 0, save_all=True, append_images=[Image.fromarray(noise(1))]), "animation"),
        ("a.tif", lambda path: tifffile.imwrite(path, noise(0, 5, 6, 8)), "stack of 5"),
        ("a.tif", lambda path: tifffile.imwrite(path, np.full((2, 2), np.nan, np.float32)), "NaN"),
        ("a.tif", lambda path: tifffile.imwrite(path, noise(0, 6, 8, 4), photometric="rgb", extrasamples=[0]), "bands"),
        ("a.heic", lambda path: put(path, b"x"), "HEIC"),
    ],
)
def test_a_file_that_cannot_be_read_rightly_is_refused_by_name(tmp_path, name, write, cause):
    put(tmp_path / "good.png", 0)
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"{name} cannot be read.*{cause}"):
        open_images(tmp_path)


def test_further_problems_are_counted(tmp_path):
    with pytest.raises(InputError, match=r"1\.png.*2 more problems"):
        open_images(tree(tmp_path, dict.fromkeys(("1.png", "2.png", "3.png"), b"")))


def test_what_fits_in_the_cache_is_decoded_once_and_the_rest_streams(tmp_path, monkeypatch):
    kept = open_images(tree(tmp_path, {"a.png": 0}))
    monkeypatch.setattr(limits, "CACHE_BYTES", 0)
    streamed = open_images(tmp_path)
    kept[0].image.zero_()
    assert streamed[0].image.equal(kept[0].image)
    (tmp_path / "a.png").unlink()
    assert (levels(kept[0]) == noise(0)).all()
    with pytest.raises(InputError, match=r"a\.png"):
        streamed[0]
