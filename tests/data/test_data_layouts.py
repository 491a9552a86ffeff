import math
import shutil

import data_fixtures as make
import numpy as np
import pytest
from data_fixtures import bands, class_names, levels, noise, put, tree

from gen_da.boxes import vague
from gen_da.data import open_images, open_set, open_unlabelled
from gen_da.errors import InputError


def test_class_folders_sort_naturally_and_pass_over_litter(tmp_path):
    litter = {"2/._a.png": b"x", "__MACOSX/2/a.png": b"x", "2/.ipynb_checkpoints/a.png": 5, "2/Thumbs.db": b"x"}
    tree(tmp_path, {"10/a.png": 0, "2/a10.PNG": 1, "2/a9.png": 2} | litter)
    (tmp_path / "2/loop").symlink_to(tmp_path)
    images = open_set(tmp_path)
    assert images.names == ["2/a9.png", "2/a10.PNG", "10/a.png"]
    assert images.labels.classes == ("2", "10")
    assert [int(sample.label) for sample in images] == [0, 0, 1]
    assert (levels(images[2]) == noise(0)).all()


@pytest.mark.parametrize("name", ["train", "masks", "labels"])
def test_a_class_may_have_a_folder_name_with_another_meaning(tmp_path, name):
    assert class_names(open_set(tree(tmp_path, {"car/a.png": 0, f"{name}/a.png": 1}))) == ["car", name]


def test_an_archive_s_outer_folder_is_not_a_class(tmp_path):
    assert open_set(make.class_folders(tmp_path / "pets").parent).labels.classes == ("cat", "dog")


def test_one_class_folder_serves_as_a_test_set(tmp_path):
    tree(tmp_path, {"dog/a.png": 0})
    assert open_set(tmp_path).labels.task is None
    assert class_names(open_set(tmp_path, task="classification")) == ["dog"]


def test_an_image_outside_the_class_folders_is_named(tmp_path):
    put(make.class_folders(tmp_path) / "preview.png", 9)
    assert open_set(tmp_path).labels.task is None
    with pytest.raises(InputError, match=r"preview\.png lies outside"):
        open_set(tmp_path, task="classification")


def test_foreground_masks(tmp_path):
    images = open_set(make.foregrounds(tmp_path))
    assert images.labels.foreground
    assert [sample.foreground[0, :2].tolist() for sample in images] == [[False, True], [True, False]]


def test_splits(tmp_path):
    tree(tmp_path, {"train/x/a.png": 0, "train/y/a.png": 1, "val/x/b.png": 2, "val/y/b.png": 3})
    assert open_set(tmp_path).names[0] == "x/a.png"
    assert open_set(tmp_path, "test").names[0] == "x/b.png"
    tree(tmp_path, {"test/c.png": 4})
    assert open_set(tmp_path, "test").names[0] == "x/b.png"
    assert open_images(tmp_path, "test").names == ["c.png"]
    for split in ("val", "test"):
        shutil.rmtree(tmp_path / split)
    assert open_set(tmp_path, "test").names[0] == "x/a.png"


def test_two_domains_in_one_folder(tmp_path):
    tree(tmp_path, {"trainA/a.png": 0, "trainB/a.png": 1})
    assert open_set(tmp_path / "trainA").labels.task is None
    with pytest.raises(InputError, match=r"Name one of them.*trainA"):
        open_unlabelled(tmp_path)


def test_mnist(tmp_path):
    make.mnist(tmp_path)
    assert class_names(open_set(tmp_path)) == ["5", "0", "4"]
    held_out = open_set(tmp_path, "test")
    assert class_names(held_out) == ["7", "2"]
    assert (levels(held_out[1])[..., 0] == noise(2, 2, 28, 28)[1]).all()
    labels = tmp_path / "train-labels.idx1-ubyte"
    labels.write_bytes(labels.read_bytes()[:-1])
    with pytest.raises(InputError, match=r"train-labels\.idx1-ubyte is damaged"):
        open_set(tmp_path)
    assert len(open_images(tmp_path)) == 3


def test_usps_counts_labels_from_one_and_leaves_out_mid_grey(tmp_path):
    images = open_set(make.usps(tmp_path))
    assert class_names(images) == ["0", "9"]
    assert levels(images[0])[:2, :2, 0].tolist() == [[0, 128], [128, 255]]
    assert class_names(open_set(tmp_path, "test")) == ["2"]


def test_svhn_calls_zero_ten(tmp_path):
    images = open_set(make.svhn(tmp_path))
    assert class_names(images) == ["0", "1"]
    assert (levels(images[1]) == noise(0, 32, 32, 3, 2)[..., 1]).all()


def test_mnist_m(tmp_path):
    assert class_names(open_set(make.mnist_m(tmp_path), "test")) == ["7", "2"]
    assert class_names(open_set(tmp_path / "mnist_m_train", "test")) == ["5", "0"]
    assert class_names(open_set(tmp_path / "mnist_m_test_labels.txt")) == ["7", "2"]


@pytest.mark.parametrize(
    ("layout", "ids", "first"),
    [
        *[(layout, [0, 13, 255, 18], "road") for layout in (make.cityscapes, make.gta5, make.synthia)],
        *[(layout, [3, 8, 255, 10], "sky") for layout in (make.camvid, make.segnet)],
    ],
)
def test_street_sets_come_in_their_train_ids(tmp_path, layout, ids, first):
    images = open_set(layout(tmp_path))
    assert len(images) == 2
    assert images.labels.classes[0] == first
    assert all((sample.mask.numpy() == bands(*ids)).all() for sample in images)
    assert images.class_pixels[0, ids[1]] == 12


def test_cityscapes_holds_out_val_and_does_not_map_twice(tmp_path):
    make.cityscapes(tmp_path)
    assert open_set(tmp_path, "test").names[0] == "ulm/ulm_000001_000000_leftImg8bit.png"
    for file in tmp_path.rglob("*labelIds.png"):
        file.unlink()
    assert (open_set(tmp_path / "leftImg8bit/train")[0].mask.numpy() == bands(0, 13, 255, 18)).all()


def test_gta5_tells_of_resized_labels(tmp_path):
    assert "1 of 2 images, such as 00002.png" in open_set(make.gta5(tmp_path)).notes[0]


def test_unityeyes(tmp_path):
    eye = open_set(make.unityeyes(tmp_path))[0]
    assert eye.image.shape == (1, 36, 60)
    assert eye.vector.tolist() == pytest.approx([math.pi / 4, math.pi / 4])
    assert eye.pose.rad2deg().tolist() == pytest.approx([20, -10])
    assert eye.keypoints[[0, 1, -1]].tolist() == [[10, 18], [30, 8], [20, 18]]
    assert np.argwhere(levels(eye)[..., 0] > 150).mean(0) + 0.5 == pytest.approx([18, 20], abs=0.1)
    assert int(eye.foreground.sum()) == pytest.approx(40 * 20 / 2, rel=0.06)
    (tmp_path / "2.json").write_text('{"interior_margin_2d": ["(1+1, 2)"]}')
    with pytest.raises(InputError, match=r"2\.json is not as UnityEyes"):
        open_set(tmp_path)


def test_mpiigaze_mirrors_right_eyes_and_splits_by_person(tmp_path):
    assert {name[:3] for name in open_set(make.mpiigaze(tmp_path)).names} == {"p00", "p01"}
    left, right = held_out = open_set(tmp_path, "test")
    assert held_out.names == ["p02/day01/0001_left.png", "p02/day01/0001_right.png"]
    assert (levels(right)[:, ::-1, 0] == noise(2, 1, 36, 60)[0]).all()
    assert [*left.vector, *left.pose] == pytest.approx([math.pi / 4, math.pi / 4, 0, 0.25])
    assert [*right.vector, *right.pose] == pytest.approx([math.pi / 4, -math.pi / 4, 0, -0.25])


@pytest.mark.parametrize("layout", [make.coco, make.yolo])
def test_boxes(tmp_path, layout):
    images = open_set(layout(tmp_path))
    assert (images.labels.task, images.labels.classes) == ("detection", ("car", "bus"))
    assert images.names == ["4.jpg", "9.jpg"]
    crowds = [[0, 0, 8, 6, vague(0)]] * (layout is make.coco)
    assert images[0].boxes.tolist() == [[2, 1.5, 6, 4.5, 1], *crowds]
    assert list(images.labels.class_ids) == ([3, 90] if layout is make.coco else [0, 1])
    assert images[1].boxes.shape == (0, 5)


def test_yolo_polygons_pixels_and_a_missing_yaml(tmp_path):
    assert open_set(make.yolo(tmp_path) / "data.yaml", "test")[0].boxes.tolist() == [[0, 0, 4, 6, 0]]
    put(tmp_path / "labels/train/9.txt", "2 0.5 0.5 0.1 0.1")
    with pytest.raises(InputError, match=r"9\.txt has a box of class 2"):
        open_set(tmp_path)
    (tmp_path / "data.yaml").unlink()
    assert open_set(tmp_path).labels.classes == ("0", "1", "2")
    put(tmp_path / "labels/train/9.txt", "0 4 3 2 2")
    with pytest.raises(InputError, match=r"9\.txt, line 1.*fractions"):
        open_set(tmp_path)


def test_coco_made_for_another_size(tmp_path):
    put(make.coco(tmp_path) / "train2017/4.jpg", noise(0, 12, 16, 3))
    with pytest.raises(InputError, match=r"8x6, but its image .*4\.jpg is 16x12"):
        open_set(tmp_path)


@pytest.mark.parametrize("layout", make.LAYOUTS)
def test_images_are_the_same_without_their_labels(tmp_path, layout):
    path = layout(tmp_path)
    labelled, bare = open_set(path), open_images(path)
    assert (bare.names, bare.digests.tolist()) == (labelled.names, labelled.digests.tolist())
    assert bare.labels.task is None
    assert [name for name, value in vars(bare[0]).items() if value is not None] == ["image"]


@pytest.mark.parametrize(
    ("layout", "labels"),
    [
        (make.label_table, "labels.csv"),
        (make.mnist_m, "mnist_m_train_labels.txt"),
        (make.plain_masks, "train/labels/a.png"),
        (make.gta5, "labels/00001.png"),
        (make.yolo, "labels/train/4.txt"),
    ],
)
def test_broken_or_absent_labels_do_not_change_a_target(tmp_path, layout, labels):
    before = open_unlabelled(layout(tmp_path)).digest
    put(tmp_path / labels, b"\xff broken")
    with pytest.raises(InputError, match=labels):
        open_set(tmp_path)
    assert open_unlabelled(tmp_path).digest == before
    (tmp_path / labels).unlink()
    assert open_unlabelled(tmp_path).digest == before


def test_a_target_s_order_comes_from_its_pixels(tmp_path):
    by_class = open_unlabelled(tree(tmp_path / "one", {f"{seed % 3}/{seed}.png": seed for seed in range(9)}))
    flat = open_unlabelled(tree(tmp_path / "two", {f"{9 - seed}.bmp": seed for seed in range(9)}))
    assert all(by_class[index].image.equal(flat[index].image) for index in range(9))
    assert by_class.digest == flat.digest
    assert by_class[0].label is None
    assert not hasattr(by_class, "names") and not hasattr(by_class, "labels")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "does not exist"),
        ({"notes.md": "x"}, "holds no images"),
        ({"all.zip": "x"}, r"Unpack all\.zip"),
        ({"a.dcm": "x"}, r"a\.dcm.*DICOM files are not read yet"),
        ({"IM0001": bytes(128) + b"DICM"}, "IM0001.*DICOM"),
        ({"images/a.nii.gz": "x", "labels/a.nii.gz": "x"}, "NIfTI"),
        ({"annotations.json": "[]", "images/a.png": 0}, "not a COCO file"),
    ],
)
def test_nothing_to_read(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        open_set(tree(tmp_path / "set", files))
