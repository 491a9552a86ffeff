"""Labels under augmentation, and metrics against scikit-learn."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn import metrics
from tiny import CPU, settings_for, tiny_set

from gen_da.data import from_samples
from gen_da.engine.feed import Feed
from gen_da.engine.view import View
from gen_da.nn.augment import warp
from gen_da.sample import IGNORE, LabelSpace, Sample, stack
from gen_da.settings import Augment
from gen_da.stages.arm import Arm, Diet
from gen_da.stages.predict import predictions
from gen_da.stages.recipe import Recipe

WILD = Augment(rotate=30, zoom=0.3, stretch=0.2, shear=0.2, shift=0.1, mirror=True)


def task_for(name, line="", source=None):
    return Recipe(settings_for(line), source or tiny_set(name), None, CPU).task


def centroid(image):
    y, x = torch.meshgrid(*(torch.arange(side) + 0.5 for side in image.shape), indexing="ij")
    return torch.stack([(image * x).sum(), (image * y).sum()]) / image.sum()


@pytest.mark.parametrize("seed", range(5))
def test_spatial_labels_follow_the_pixels(seed):
    torch.manual_seed(seed)
    image = torch.zeros(1, 48, 64)
    image[:, 16:26, 22:36] = 1
    box = torch.tensor([[22.0, 16, 36, 26, 3]])
    sample = Sample(image, mask=image[0].byte() * 7, keypoints=torch.tensor([[29.0, 21]]), boxes=box)
    moved, _ = warp(stack([sample] * 6), WILD)
    assert set(moved.mask.unique().tolist()) == {0, 7, IGNORE}
    for index in range(6):
        bright = moved.image[index, 0] > 0.5
        assert (bright != (moved.mask[index] == 7)).sum() <= 6
        assert torch.dist(centroid(moved.image[index, 0]), moved.keypoints[index, 0]) < 0.1
        rows, columns = bright.nonzero().T
        edges = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1, torch.tensor(3)])
        assert (moved.boxes[index, 0] - edges).abs().max() < 2


def test_gaze_turns_with_the_image():
    torch.manual_seed(0)
    pitch, yaw, radius = 0.3, 0.5, 20
    y, x = torch.meshgrid(torch.arange(48) - 23.5, torch.arange(64) - 31.5, indexing="ij")
    # Up and image-left are positive.
    pupil = torch.exp(-((x + radius * math.cos(pitch) * math.sin(yaw)) ** 2 + (y + radius * math.sin(pitch)) ** 2) / 8)
    task = task_for("gaze", "task.augment.rotate=40 task.augment.zoom=0 task.augment.shift=0 task.augment.colour=0")
    angles = torch.tensor([pitch, yaw])
    moved = task.augment(stack([Sample(pupil[None], vector=angles, pose=angles)] * 16))
    assert moved.vector[:, 1].min() < 0 < moved.vector[:, 1].max()
    torch.testing.assert_close(moved.pose, moved.vector)
    for image, (pitch, yaw) in zip(moved.image, moved.vector.tolist(), strict=True):
        wanted = torch.tensor([32 - radius * math.cos(pitch) * math.sin(yaw), 24 - radius * math.sin(pitch)])
        assert torch.dist(centroid(image[0]), wanted) < 0.1


def test_angular_error_and_its_floor():
    truths = [Sample(torch.empty(0), vector=torch.tensor([0.0, yaw])) for yaw in (0.2, -0.2)]
    result = task_for("gaze").score(zip([torch.tensor([0.0, 0.3]), torch.tensor([0.0, -0.5])], truths, strict=True))
    assert result["score"] == pytest.approx(math.degrees(0.2), rel=1e-5)
    assert result["always_mean"] == pytest.approx(math.degrees(0.2), rel=1e-5)


def test_accuracy_and_mean_absolute_error():
    torch.manual_seed(0)
    logits, labels = torch.randn(50, 2), torch.randint(2, (50,))
    result = task_for("classification").score(
        zip(logits, [Sample(logits, label=label) for label in labels], strict=True)
    )
    assert result["score"] == pytest.approx(100 * metrics.accuracy_score(labels, logits.argmax(1)))
    values, true = logits[:, :1], logits[:, 1:]
    result = task_for("regression").score(zip(values, [Sample(logits, vector=row) for row in true], strict=True))
    assert result["score"] == pytest.approx(metrics.mean_absolute_error(true, values))


def test_miou_comes_from_one_matrix_and_skips_absent_classes():
    torch.manual_seed(0)
    task = task_for("segmentation")
    task.problem = replace(task.problem, labels=LabelSpace("segmentation", ("a", "b", "c", "only predicted", "absent")))
    predicted, true = (
        torch.randint(4, (6, 9, 9)).byte(),
        torch.tensor([0, 0, 1, 2, IGNORE]).byte()[torch.randint(5, (6, 9, 9))],
    )
    result = task.score(zip(predicted, [Sample(mask, mask=mask) for mask in true], strict=True))
    pair = true[true != IGNORE], predicted[true != IGNORE]
    assert result["classes_averaged"] == ["a", "b", "c", "only predicted"]
    assert result["score"] == pytest.approx(100 * metrics.jaccard_score(*pair, average="macro"))
    assert [row["dice"] for row in result["per_class"].values()] == pytest.approx(
        100 * metrics.f1_score(*pair, average=None)
    )


def test_a_crop_with_every_pixel_ignored_costs_nothing():
    batch = Sample(torch.empty(0), mask=torch.full((1, 4, 4), IGNORE, dtype=torch.uint8))
    assert task_for("segmentation").loss(torch.randn(1, 2, 4, 4), batch) == 0


@pytest.mark.parametrize("size", [(18, 22), (61, 47), (9, 30)])
def test_sliding_windows_cover_an_image_of_any_size(size):
    class Threshold(torch.nn.Module):
        def forward(self, image):
            return torch.cat([0.45 - image, image - 0.45], 1) * 50

    images = tiny_set("segmentation", (1, *size), count=3)
    for predicted, truth in predictions(task_for("segmentation", "size=16"), Threshold(), images, CPU):
        assert (predicted != truth.mask).sum() <= (4 if min(size) < 16 else 0)


def test_rare_classes_are_sought_out():
    masks = torch.zeros(20, 64, 64, dtype=torch.uint8)
    masks[7, 60:62, 3:5] = 1
    source = from_samples(
        [Sample(mask[None].float(), mask=mask) for mask in masks], LabelSpace("segmentation", ("a", "b"))
    )
    feed = Feed(source, View((16, 16), False), 200, CPU, 0, focus=task_for(None, source=source).focus(source))
    assert np.mean([(mask == 1).any() for mask in feed(0).mask]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("task", ["classification", "segmentation"])
@pytest.mark.parametrize("backbone", ["resnet10t", "mobilenetv3_small_050", "test_vit", "swin_tiny_patch4_window7_224"])
def test_timm_backbones_of_every_family_train(task, backbone):
    source = tiny_set(task, (1, 70, 72), count=4)
    settings = settings_for(f"task.backbone={backbone} task.pretrained=false size=64 batch=2")
    recipe = Recipe(settings, source, None, CPU)
    trainer = Arm(recipe, Diet(source), "arm").trainer
    assert trainer.step(0, 1)["task/supervised"].isfinite()
    assert len(list(predictions(recipe.task, trainer.average, source, CPU))) == 4
