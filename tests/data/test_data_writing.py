import json
import os
import shutil
import tempfile
from pathlib import Path

import data_fixtures as make
import numpy as np
import pytest
import torch
from data_fixtures import files_in, levels, mirrored, put, tree
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, JpegImagePlugin

from gen_da.data import Mirror, from_samples, open_images, open_set, write_mask, write_plain
from gen_da.errors import InputError, RunError
from gen_da.sample import LabelSpace, Sample
from gen_da.settings import Settings
from gen_da.stages.inspect import inspect

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)


def labels_of(images):
    return [{k: v.tolist() for k, v in vars(sample).items() if v is not None and k != "image"} for sample in images]


@pytest.mark.parametrize("layout", make.LAYOUTS)
@pytest.mark.parametrize(("copies", "format", "start"), [(1, None, 0), (2, "png", 0), (1, "tif", 1)])
def test_a_translated_set_reads_back_with_its_source_s_labels(tmp_path, layout, copies, format, start):
    path = layout(tmp_path / "source")
    source = open_set(put(tmp_path / "set.yaml", f"path: {path}\nrange: [{start}]"))
    mirrored(source, tmp_path / "out", lambda image: 1 - image, copies=copies, format=format)
    expected = [labels for labels in labels_of(source) for _ in range(copies)]
    pixels = [255 - levels(sample) for sample in source for _ in range(copies)]
    result = open_set((tmp_path / "out").rename(tmp_path / "moved"))
    assert (result.labels, labels_of(result)) == (source.labels, expected)
    assert result.made_by == {"translator": "test"}
    assert all(entry.item.image.is_relative_to(tmp_path / "moved") for entry in result.entries)
    if format:
        assert all(np.array_equal(levels(sample), one) for sample, one in zip(result, pixels, strict=True))
    inspect(Settings(source=tmp_path / "moved"), None)


@pytest.mark.parametrize(
    "layout",
    [make.class_folders, make.foregrounds, make.label_table, make.mask_list, make.gta5, make.camvid, make.coco],
)
def test_names_and_label_files_stay_as_they_were(tmp_path, layout):
    source = open_set(layout(tmp_path / "in"))
    mirror = mirrored(source, tmp_path / "out", lambda image: 1 - image)
    assert files_in(tmp_path / "out") == sorted([*files_in(tmp_path / "in"), "manifest.json"])
    same = {n for n in files_in(tmp_path / "in") if (tmp_path / "in" / n).read_bytes() == (mirror.out / n).read_bytes()}
    assert set(files_in(tmp_path / "in")) - same == {mirror.name(index, 0) for index in range(len(source))}


def test_only_the_split_that_was_read_is_written(tmp_path):
    mirrored(open_set(make.cityscapes(tmp_path / "in"), "test"), tmp_path / "out")
    expected = [name for name in files_in(tmp_path / "in") if "/val/" in name]
    assert files_in(tmp_path / "out") == [*expected, "manifest.json"]
    assert len(open_set(tmp_path / "out")) == 2


def test_copies_in_coco_get_their_own_ids_and_keep_their_keypoints(tmp_path):
    mirrored(open_set(make.coco(tmp_path / "in")), tmp_path / "out", copies=2)
    content = json.loads((tmp_path / "out/annotations/instances_train2017.json").read_text())
    assert len({row["id"] for row in content["annotations"]}) == len({row["id"] for row in content["images"]}) == 4
    assert [row["keypoints"] for row in content["annotations"] if "keypoints" in row] == [[3, 2, 2]] * 2


def test_jpeg_is_written_finely_and_channels_follow_the_target(tmp_path):
    source = open_set(make.nested(tmp_path / "in"))
    mirrored(source, tmp_path / "colour")
    with Image.open(tmp_path / "colour/x/y/b.jpg") as image:
        assert JpegImagePlugin.get_sampling(image) == 0 and image.quantization[0][0] <= 2
    mirrored(source, tmp_path / "grey", lambda image: image[:1], channels=1)
    assert open_set(tmp_path / "grey").channels == 1


def test_an_interrupted_set_is_refused_until_it_is_finished(tmp_path):
    source, out = open_set(make.plain_masks(tmp_path / "in")), tmp_path / "out"
    mirror = Mirror(source, out, channels=3, window=None)
    assert not out.exists()
    mirror.begin({})
    mirror.write(0, 0, source[0].image)
    for path in (out, out / "train/images"):
        with pytest.raises(InputError, match="incomplete"):
            open_images(path)
    with pytest.raises(RunError, match="lacks 1 images"):
        mirror.finish({})
    again = Mirror(source, out, channels=3, window=None)
    assert (again.has(0, 0), again.has(1, 0)) == (True, False)
    again.write(1, 0, source[1].image)
    again.finish({}, {again.name(0, 0): {"survival": 0.5, "lpips": float("nan")}})
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["format"], manifest["complete"], manifest["images"]) == (1, True, 2)
    assert manifest["scores"] == {"train/images/a.jpg": {"survival": 0.5, "lpips": None}}
    assert labels_of(open_set(out)) == labels_of(source)


def test_manifests(tmp_path):
    put(make.class_folders(tmp_path) / "manifest.json", {"format": 7, "complete": False})
    assert open_set(tmp_path).made_by is None
    first = {"format": 1, "kind": "gen-da translated set", "complete": True, "made_by": {"seed": 3}}
    put(tmp_path / "manifest.json", first | {"task": "classification", "description": {"classes": ["dog", "cat"]}})
    assert (open_set(tmp_path).made_by, int(open_set(tmp_path)[0].label)) == ({"seed": 3}, 1)
    put(tmp_path / "manifest.json", first | {"format": 2})
    with pytest.raises(InputError, match="Upgrade"):
        open_set(tmp_path)


def test_the_source_is_never_written_to(tmp_path):
    source = open_set(make.class_folders(tmp_path / "in"))
    for out in (tmp_path / "in/out", tmp_path / "in", tmp_path):
        with pytest.raises(InputError, match="one in the other"):
            Mirror(source, out, channels=3, window=None)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/cat").symlink_to(tmp_path / "in/cat")
    with pytest.raises(InputError, match="leads outside"):
        mirrored(source, tmp_path / "out")


def test_a_format_that_would_lose_depth_is_refused(tmp_path):
    source = open_set(put(tmp_path / "in/a.png", np.eye(4, dtype=np.uint16) * 999).parent)
    with pytest.raises(InputError, match="cannot hold the uint16"):
        Mirror(source, tmp_path / "out", channels=1, window=None, format="jpg")


def test_any_legal_name(tmp_path):
    names = ["x" * 251 + ".png", "a\\b (1), [2]=é%.png", " line\nbreak .png", os.fsdecode(b"\xff.png")]
    mirrored(open_set(tree(tmp_path / "in", dict.fromkeys(names, 0))), tmp_path / "out")
    assert sorted(open_set(tmp_path / "out").names) == sorted(names)


def test_the_digest_follows_content_and_not_place(tmp_path):
    digest = open_set(make.plain_masks(tmp_path / "one")).digest
    assert open_set(shutil.copytree(tmp_path / "one", tmp_path / "two")).digest == digest
    write_mask(tmp_path / "two/train/labels/a.png", torch.from_numpy(make.bands(1, 0, 255)))
    assert open_set(tmp_path / "two").digest != digest


@st.composite
def sets(draw):
    task = draw(st.sampled_from([None, "classification", "segmentation", "gaze", "regression", "detection"]))
    words = st.text("abé09 ,;\"'=-@.", min_size=1, max_size=5).map(str.strip).filter(bool)
    classes = tuple(draw(st.lists(words, min_size=3, max_size=4, unique=True)))
    columns = {"gaze": ("pitch", "yaw"), "regression": ("mass", "Age")}.get(task, ())
    pose, foreground = task == "gaze" and draw(st.booleans()), bool(task) and draw(st.booleans())
    space = LabelSpace(task, () if columns or not task else classes, columns, pose, foreground)
    torch.manual_seed(draw(st.integers(0, 2**16)))
    channels, samples = draw(st.sampled_from([1, 3])), []
    for size in draw(st.lists(st.tuples(st.integers(2, 9), st.integers(2, 9)), min_size=1, max_size=4)):
        labels = {
            "classification": {"label": torch.randint(3, ())},
            "segmentation": {"mask": torch.tensor([0, 1, 2, 255], dtype=torch.uint8)[torch.randint(4, size)]},
            "detection": {"boxes": torch.tensor([[0.25, 0.5, *size[::-1], 2]])[: draw(st.integers(0, 1))]},
        }.get(task, {"vector": torch.rand(2) - 0.5, "keypoints": torch.rand(3, 2)} if columns else {})
        labels |= {"pose": torch.rand(2)} if pose else {}
        labels |= {"foreground": torch.rand(size) > 0.5} if foreground else {}
        samples.append(Sample(torch.randint(256, (channels, *size)) / 255, **labels))
    return samples, space


@seeded
@given(sets(), st.integers(1, 2), st.sampled_from([None, "bmp", "tif"]))
def test_any_set_survives_the_plain_layout_and_translation(drawn, copies, format):
    samples, space = drawn
    with tempfile.TemporaryDirectory() as folder:
        plain, out = Path(folder, "plain"), Path(folder, "out")
        write_plain(in_memory := from_samples(samples, space), plain)
        assert open_set(plain).digest == in_memory.digest
        mirrored(open_set(plain), out, copies=copies, format=format)
        result, expected = open_set(out), [sample for sample in samples for _ in range(copies)]
        assert (result.labels, labels_of(result)) == (space, labels_of(expected))
        assert all(one.image.equal(other.image) for one, other in zip(result, expected, strict=True))


@seeded
@given(st.lists(st.from_regex(r"(copy1_)?[aA](\.jpg)?\.(png|jpg|bmp)", fullmatch=True), min_size=1, unique=True))
def test_two_inputs_never_share_an_output(names):
    with tempfile.TemporaryDirectory() as folder:
        source = open_set(tree(Path(folder, "in"), dict.fromkeys(names, 0)))
        mirror = Mirror(source, Path(folder, "out"), channels=3, window=None, format="png", copies=2)
        assert len({mirror.name(index, copy) for index in range(len(source)) for copy in (0, 1)}) == 2 * len(source)
