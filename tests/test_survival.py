"""Label survival against translations that are broken on purpose, and harmless ones; and the choice that uses it."""

from functools import cache
from importlib import import_module

import pytest
import sabotage
import torch
from tiny import tiny_fit

from gen_da.data import spread
from gen_da.metrics import style
from gen_da.metrics.survival import HOLDS, Judge, summary
from gen_da.sample import stack


@cache
def judged(name):
    source = import_module(f"gen_da.demo.{name}").domains()[0]
    return Judge(source), stack([source[index] for index in spread(source, 40 if name == "scenes" else 200)])


@pytest.mark.parametrize("change", sabotage.BREAKING + sabotage.HARMLESS)
@pytest.mark.parametrize("name", ["digits", "scenes", "eyes"])
def test_broken_labels_are_found_and_sound_ones_pass(name, change):
    torch.manual_seed(0)
    judge, batch = judged(name)
    flagged = torch.tensor([verdict.score < HOLDS for verdict in judge(batch, change(batch))])
    flagged = flagged[sabotage.counted(change, batch)].float().mean()
    assert flagged >= 0.9 if change in sabotage.BREAKING else flagged <= 0.03


def test_the_rates_per_class_point_at_two_swapped_classes():
    judge, batch = judged("digits")
    images = batch.image.clone()
    for ours, theirs in ((3, 8), (8, 3)):
        images[batch.label == ours] = batch.image[batch.label == theirs][0]
    found = summary([str(at) for at in range(len(images))], judge(batch, images), judge.labels.classes)
    assert {name for name, rate in found["per_class"].items() if rate < 100} == {"3", "8"}
    assert max(found["per_class"]["3"], found["per_class"]["8"]) <= 10
    assert {int(batch.label[image["index"]]) for image in found["worst"]} <= {3, 8}


def test_the_sliced_distance_of_one_column_is_wassersteins():
    from scipy.stats import wasserstein_distance

    first, second = torch.randn(50, 1), torch.rand(50, 1)
    assert style.sliced_distance(first, second).item() == pytest.approx(
        wasserstein_distance(first[:, 0], second[:, 0]), rel=1e-4
    )


def test_the_checkpoint_that_is_kept_is_the_realistic_one_whose_labels_hold(tmp_path):
    fit = tiny_fit("pixelda")
    marker, chooser = fit.trainer.average.stem.bias, fit.chooser
    for step, (distance, survival) in enumerate([(0.9, 1), (0.2, 1), (0.15, 0.6), (0.5, 1)], 1):
        marker.fill_(step)
        chooser.measure = lambda found={"distance": distance, "survival": survival}: found
        chooser.consider(tmp_path, step, 4)
    assert chooser.restore(tmp_path) == 2 and (marker == 2).all()
