import data_fixtures as make
import numpy as np
import pytest
from data_fixtures import bands, paletted, put, tree

from gen_da.data import open_images, open_set
from gen_da.errors import InputError
from gen_da.sample import LabelSpace

RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)


def one(root, mask, described="", name="labels/a.png"):
    tree(root, {"images/a.png": 0, name: mask})
    return open_set(put(root / "set.yaml", described) if described else root)


def row(images, count=4):
    return images[0].mask[0, :count].tolist()


def test_palette_masks_are_indices(tmp_path):
    images = open_set(make.plain_masks(tmp_path))
    assert images.labels == LabelSpace("segmentation", ("sky", "road", "car"))
    assert [sample.mask[0, :3].tolist() for sample in images] == [[0, 1, 255], [2, 0, 2]]
    assert images.class_pixels.tolist() == [[18, 18, 0], [24, 0, 24]]


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("masks/a.png", bands(0, 255)),
        ("labels/a.bmp", bands(0, 255) > 0),
        ("labels/a.gif", bands(0, 255)),
        ("gt/a_mask.tif", bands((0, 0, 0), WHITE)),
        ("labels/a.png", paletted(bands(1, 0), dict.fromkeys(range(256), (0, 0, 0)) | {0: WHITE})),
    ],
)
def test_in_binary_masks_white_is_the_object(tmp_path, name, mask):
    images = one(tmp_path, mask, name=name)
    assert (images.labels.classes, row(images)) == (("background", "object"), [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("mask", "described", "classes", "ids"),
    [
        (bands(0, 255), "ignore: 255", ("0",), [0, 255, 0, 255]),
        (bands(0, 255), "classes: [lesion]", ("background", "lesion"), [0, 1, 0, 1]),
        (bands(0, 1, 2, 1), "ignore: 2\nclasses: [no, yes]", ("no", "yes"), [0, 1, 255, 1]),
        (bands(0, 1, 2, 9), "label_map: {0: 1, 1: 2, 2: 0}", ("0", "1", "2"), [1, 2, 0, 255]),
        (bands(0, 1) * np.uint16(1000), "label_map: {1000: 0}", ("0",), [255, 0, 255, 0]),
        (bands(RED, BLUE), "colours: {sea: '#0000ff', fire: [255, 0, 0]}", ("sea", "fire"), [1, 0, 1, 0]),
        (bands(RED, BLUE), "colours: [[[255, 0, 0], [0, 0, 255]]]", ("0",), [0, 0, 0, 0]),
        (bands(RED, BLUE), "colours: {fire: [255, 0, 0], ignore: [0, 0, 255]}", ("fire",), [0, 255, 0, 255]),
    ],
)
def test_declared_meanings(tmp_path, mask, described, classes, ids):
    images = one(tmp_path, mask, described)
    assert (images.labels.classes, row(images)) == (classes, ids)


@pytest.mark.parametrize(
    ("mask", "described", "message"),
    [
        (bands(0, 7), "classes: [a, b]", r"labels/a\.png holds the value 7"),
        (bands(0, 128, 255), "", "holds the value 128.*label_map"),
        (bands(RED, BLUE), "", r"a\.png holds the colour \[255, 0, 0\].*colours"),
        (bands(RED, BLUE), "colours: [[255, 0, 0]]", r"colour \[0, 0, 255\]"),
        (bands(0, 1)[:, :-1], "", r"a\.png is 7x6, but its image .* is 8x6"),
        (bands(0, 1), "label_map: cityscapes", "Every pixel"),
        (bands(0, 1), "label_map: citiscapes", "Did you mean 'cityscapes'"),
        (bands(0, 1), "label_map: {0: 5}\nclasses: [a]", "id 5, beyond"),
        (bands(0, 1), "classes: [a, a]", "listed twice"),
    ],
)
def test_masks_that_cannot_be_trusted(tmp_path, mask, described, message):
    with pytest.raises(InputError, match=message):
        one(tmp_path, mask, described)


def test_jpeg_masks_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.jpg.*JPEG"):
        one(tmp_path, bands(0, 255), name="labels/a.jpg")


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}_training.tif", "labels/{}_manual1.gif"),
        ("images/img_{}.png", "masks/mask_{}.png"),
        ("images/Case{}.png", "labels/case{}.PNG"),
        ("images/eye_{}L.png", "labels/eye_{}L_1stHO.png"),
        ("images/train/{}.png", "annotations/train/{}.png"),
        ("{}.png", "{}_mask.png"),
        ("{}.png", "masks/{}.png"),
    ],
)
def test_pairing(tmp_path, image, mask):
    for number in (1, 2, 11):
        tree(tmp_path, {image.format(number): number, mask.format(number): bands(number)})
    assert [int(sample.mask[0, 0]) for sample in open_set(tmp_path)] == [1, 2, 11]
    assert len(open_images(tmp_path)) == 3


def test_a_spare_mask_is_not_given_to_an_image_without_one(tmp_path):
    tree(tmp_path, {f"images/case{number}_slice3.png": 0 for number in (1, 2, 3)})
    tree(tmp_path, {f"labels/case{name}.png": bands(0, 1) for name in ("1_slice3", "2_slice3", "3_slice4")})
    with pytest.raises(InputError, match=r"case3_slice3\.png has no mask"):
        open_set(tmp_path)


def test_folders_of_other_names(tmp_path):
    tree(tmp_path, {"scans/a.png": 0, "truth/v2/a.png": bands(0, 1)})
    assert row(open_set(put(tmp_path / "set.yaml", "images: scans\nlabels: truth\\v2"))) == [0, 1, 0, 1]


def test_relabelling_masks(tmp_path):
    named = open_set(make.plain_masks(tmp_path / "named"))
    other = named.relabel(LabelSpace("segmentation", ("car", "tree", "Road", "sky")))
    assert (row(other, 3), row(named, 3)) == ([3, 2, 255], [0, 1, 255])
    assert other.class_pixels[1].tolist() == [24, 0, 0, 24]
    with pytest.raises(InputError, match="'road'"):
        named.relabel(LabelSpace("segmentation", ("sky", "street", "car")))
    numbered = one(tmp_path / "numbered", bands(0, 2))
    assert row(numbered.relabel(other.labels)) == [0, 2, 0, 2]
    with pytest.raises(InputError, match=r"labels/a\.png holds the class id 2"):
        numbered.relabel(LabelSpace("segmentation", ("0", "1")))
