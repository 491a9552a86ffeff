"""The detector's loss, suppression and metric, and boxes on their way through crops, augmentation and files."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import sabotage
import torch
from gen_da.downstream.average_precision import average_precision
from gen_da.downstream.detection import OVERLAP, candidates, detections, generalised_iou
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tiny import CPU, SPACES, tiny_arm, tiny_fit, tiny_set
from torchvision.ops import batched_nms, generalized_box_iou

from gen_da import sizing
from gen_da.boxes import PADDING, clipped, covered, vague
from gen_da.data import from_samples, write_plain
from gen_da.demo import scenes
from gen_da.engine.feed import Feed
from gen_da.engine.view import View
from gen_da.errors import InputError
from gen_da.metrics.survival import HOLDS, Judge, summary
from gen_da.nn.augment import warp
from gen_da.sample import Sample, stack
from gen_da.settings import Augment, Training


def random_boxes(*shape):
    corner = 40 * torch.rand(*shape, 2)
    return torch.cat([corner, corner + 5 + 25 * torch.rand(*shape, 2)], -1)


def test_overlap_and_suppression_are_torchvisions():
    torch.manual_seed(0)
    first, second = random_boxes(2, 50)
    torch.testing.assert_close(generalised_iou(first, second), generalized_box_iou(first, second).diag())
    output = torch.cat([random_boxes(1, 10, 10).permute(0, 3, 1, 2), torch.randn(1, 3, 10, 10)], 1)
    (rows,), (found,) = candidates(output), detections(output, 100)
    scores, classes = rows[:, 4:].max(1)
    kept = batched_nms(rows[:, :4], scores, classes, OVERLAP)
    assert len(kept) < 90
    torch.testing.assert_close(found[found[:, 5] > 0, :4], rows[kept, :4])


def test_a_large_object_does_not_crowd_out_a_faint_one():
    output = torch.full((1, 6, 20, 20), -9.0)
    output[0, :4], output[0, 4] = torch.tensor([0.0, 0, 60, 80])[:, None, None], 9
    output[0, 5, :, :15] = 5 - torch.arange(300).view(20, 15) / 100
    output[0, :, 3, 18] = torch.tensor([70.0, 10, 78, 18, 9, 0])
    assert detections(output, 2)[0, :, 0].tolist() == [0, 70]


def test_the_loss_of_one_cell():
    task, output = tiny_arm("", "detection").recipe.task, torch.zeros(1, 7, 2, 2)
    output[0, :4] = torch.tensor([0.0, 0, 4, 2])[:, None, None]

    def loss(*boxes):
        return 9 * task.loss(output, Sample(torch.empty(0), boxes=torch.tensor(boxes).view(1, -1, 5))).item()

    # Each logit is 0: the focal loss is a quarter of log 2, times 0.25 for a wanted class and 0.75 for another.
    wanted, unwanted = math.log(2) / 16, 3 * math.log(2) / 16
    assert loss() == pytest.approx(8 * unwanted)
    assert loss([0.0, 0, 4, 4, 1]) == pytest.approx(7 * unwanted + wanted + 2 * (1 - 0.5) + math.log(2), rel=1e-5)
    assert loss([0.0, 0, 8, 3, vague(0)], [-1.0, -1, -1, -1, PADDING]) == pytest.approx(4 * unwanted)


def test_average_precision_by_hand_and_with_a_crowd():
    truth = np.array([[0, 0, 10, 10, 0], [20, 0, 30, 10, 0], [50, 50, 90, 90, vague(0)]], float)
    found = np.array([[60, 60, 70, 70, 0, 0.9], [40, 0, 45, 5, 0, 0.8], [0, 0, 10, 7.2, 0, 0.7]])
    result = average_precision([(found, truth), (np.zeros((0, 6)), np.zeros((0, 5)))], ["car", "absent"])
    # Precision 1/2 up to a recall of 1/2, which is 51 of COCO's 101 points, at 5 of its 10 overlaps.
    assert result["per_class"] == {"car": {"ap50": pytest.approx(2550 / 101), "ap": pytest.approx(1275 / 101)}}
    assert average_precision([(np.zeros((0, 6)), truth)], ["car"])["score"] == 0
    with pytest.raises(InputError, match="no boxes"):
        average_precision([(found, np.zeros((0, 5)))], ["car"])


@pytest.mark.parametrize("seed", range(5))
def test_boxes_follow_their_objects_through_crops_and_warps(seed):
    image = torch.zeros(1, 60, 80)
    image[:, 20:40, 30:54] = 1
    images = from_samples([Sample(image, boxes=torch.tensor([[30.0, 20, 54, 40, 1]]))], SPACES["detection"])
    torch.manual_seed(seed)
    batch = Feed(images, View((32, 40), whole=False), 16, CPU, seed, mirror=True)(0)
    batch = warp(batch, Augment(zoom=0.3, stretch=0.2, mirror=True))[0]
    for picture, (box,) in zip(batch.image[:, 0] > 0.5, batch.boxes, strict=True):
        inside = covered(box[None, None], box[None, None, 4] != PADDING, 32, 40)[0]
        assert picture[inside].sum() >= inside.sum() - 2 * (box[2] - box[0] + box[3] - box[1] + 2)
        # Beyond the crop's edge a warp repeats its last pixels, so the object may reach further only there.
        assert box[4] == PADDING or (picture & inside).sum() >= 0.4 * picture.sum() or box[4] == vague(1)


def test_a_box_that_is_mostly_cut_off_becomes_vague():
    boxes = torch.tensor([[-2.0, 0, 8, 5, 1], [-8, 0, 2, 5, 1], [12, 0, 20, 5, 1]])
    assert clipped(boxes, 10, 10).tolist() == [[0, 0, 8, 5, 1], [0, 0, 2, 5, vague(1)], [10, 0, 10, 5, PADDING]]


def test_crops_are_large_enough_for_the_objects():
    def view(*sides):
        boxes = torch.tensor([[0.0, 0, side, side, 0] for side in sides])
        images = from_samples([Sample(torch.zeros(1, 600, 800), boxes=boxes)], SPACES["detection"])
        return sizing.task_view(Training(), images, None, CPU)

    assert view(20, 30) == View((128, 160), whole=False)
    assert view(300) == View((128, 160), whole=False, resolution=256)
    assert view(*[15] * 5, *[300] * 5) == View((208, 256), whole=False, resolution=400)
    with pytest.raises(InputError, match="no boxes"):
        sizing.task_view(
            Training(),
            from_samples([Sample(torch.zeros(1, 9, 9), boxes=torch.zeros(0, 5))], SPACES["detection"]),
            None,
            CPU,
        )


def test_predictions_are_coco_results_in_the_files_own_ids(gen_da, tmp_path):
    samples = [*tiny_set("detection", (1, 24, 28)), Sample(torch.zeros(1, 30, 20), boxes=torch.zeros(0, 5))]
    write_plain(from_samples(samples, SPACES["detection"]), source := tmp_path / "source")
    content = json.loads((file := source / "annotations.json").read_text())
    for part, key in (
        ("images", "id"),
        ("annotations", "image_id"),
        ("categories", "id"),
        ("annotations", "category_id"),
    ):
        for row in content[part]:
            row[key] = 7 * row[key] + 3
    file.write_text(json.dumps(content))
    gen_da("train steps=100 batch=8 task.width=16", source=source, out=tmp_path / "model")
    result = json.loads(gen_da("score json=true", model=tmp_path / "model", test=source).out)
    gen_da("predict", model=tmp_path / "model", images=source, out=tmp_path / "out")
    truth = COCO(file)
    evaluation = COCOeval(truth, truth.loadRes(str(tmp_path / "out" / "predictions.json")), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert result["metric"] == "map50" and result["score"] > 60
    assert [result["coco_map"], result["score"]] == pytest.approx(100 * evaluation.stats[:2], abs=0.5)


def test_what_a_teacher_is_unsure_of_is_not_taught_as_ground():
    task, output = tiny_arm("", "detection").recipe.task, torch.full((2, 7, 1, 3), -9.0)
    output[:, :5, 0] = torch.tensor([[0.0, 0, 4, 4, 9], [4, 0, 8, 4, 9], [8, 0, 12, 4, 9]]).T
    output[0, 6, 0, :2] = torch.tensor([2.0, -2.0])
    sure, blind = task.pseudo_labelled(output, Sample(torch.zeros(2, 1, 4, 12))).boxes
    assert sure[sure[:, 4] != PADDING].tolist() == [[0, 0, 4, 4, 1], [4, 0, 8, 4, vague(1)]]
    assert blind[blind[:, 4] != PADDING].tolist() == [[0, 0, 12, 12, vague(0)]]


def test_boxes_are_the_foreground_of_masked_pmse():
    assert covered(
        torch.tensor([[[1.0, 0, 3, 1, 0], [0, 1, 1, 2, -1]]]), torch.tensor([[True, False]]), 2, 3
    ).tolist() == [[[False, True, True], [False, False, False]]]
    assert tiny_fit("pixelda", task="detection").trainer.step(0, 1)["generator/masked_pmse"] > 0


def test_survival_is_judged_box_by_box():
    source = scenes.domains("detection")[0]
    judge, batch = Judge(source), stack([source[index] for index in range(60)])
    torch.manual_seed(0)
    for change in sabotage.HARMLESS:
        found = summary(source.names[:60], judge(batch, change(batch)), source.labels.classes)
        assert found["broken_boxes"] <= 0.03 * found["boxes"], change
    cars = covered(batch.boxes + torch.tensor([-2, -2, 2, 2, 0]), batch.boxes[..., 4] == 2, *batch.image.shape[2:])
    verdicts = judge(batch, batch.image.masked_fill(cars[:, None], 0.44))
    rates = summary(source.names[:60], verdicts, source.labels.classes)["per_class"]
    assert rates["car"] <= 10 and min(rates["house"], rates["tree"]) > 80
    assert all(verdict.score < HOLDS for verdict in verdicts if min(verdict.boxes) < HOLDS)
    (empty,) = judge(replace(batch.rows(0, 1), boxes=torch.zeros(1, 0, 5)), batch.image[:1])
    assert empty.score > HOLDS and empty.boxes == []
