"""Joint training, and restyling on the fly."""

import pytest
import torch
from test_contract import DEVICES, LEARNED, TASKS, hardware_for
from tiny import OFFLINE, SPACES, tiny_arm

from gen_da import models
from gen_da.engine.together import Together
from gen_da.joint import PrivateStem, convolutions
from gen_da.nn.backbones import twice


def joint(name, line="", task="classification", **more):
    arm = tiny_arm(f"joint=true translator={name} {OFFLINE.get(name, '')} {line}", task, **more)
    return arm, Together(arm.trainer, arm.fit.trainer, 20)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", LEARNED)
def test_every_translator_steps_with_every_task(name, task, device):
    if name != "cogan" or not SPACES[task].spatial:
        losses = joint(name, "align=dann", task, hardware=hardware_for(device))[1].step(6, 10)
        assert {"task", "generator"} <= {key.split("/")[0] for key in losses}


def test_the_translators_steps_are_spread_over_the_tasks():
    arm, _ = joint("pixelda")
    turns = []
    arm.fit.trainer.step = lambda index, steps: turns.append(index) or {}
    for guest_steps in (2, 7):
        for index in range(3):
            Together(arm.trainer, arm.fit.trainer, guest_steps).step(index, 3)
    assert turns == [0, 1, *range(7)]


def test_pixeldas_task_network_judges_the_generator_and_learns_both_versions():
    arm, both = joint("pixelda", "translator.content.private_stem=true")
    assert arm.fit.workshop.judge[1] is arm.trainer.model and arm.untranslated == 2
    assert both.step(0, 10)["generator/semantic"] > 0
    stem = arm.trainer.phases[0].trains[-1]
    assert stem.layer.weight.grad.any() and convolutions(arm.trainer.model)[0].weight.grad.any()


def test_a_private_stem_takes_only_its_part_of_a_batch():
    network, images = tiny_arm().trainer.average, torch.rand(4, 3, 18, 22)
    stem, before = PrivateStem(network), network(images)
    stem.layer.weight.mul_(-1)
    with stem.reading(network, 1):
        during = network(images)
    assert not torch.allclose(during[0], before[0]) and torch.allclose(during[1:], before[1:], atol=1e-5)
    assert torch.equal(network(images), before)


@pytest.mark.parametrize("name", ["cogan", "unit"])
def test_the_task_network_is_the_critic(name):
    arm, _ = joint(name)
    before = arm.trainer.model.head.weight.clone()
    losses = arm.fit.trainer.step(0, 10)
    assert {"critic/adversarial", "critic/classifier", "critic/pair_features"} <= set(losses)
    assert not torch.equal(arm.trainer.model.head.weight, before)


def test_dcan_gives_the_task_networks_features_the_targets_statistics():
    arm, _ = joint("dcan", "translator.task_layer=1")
    network, seen = arm.trainer.model, []
    layer, norm, _ = network.backbone.stages[0]
    norm.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach().clone()))
    step = arm.trainer.batches(0)
    arm.trainer.phases[0].loss(step)
    wanted = layer(twice(step.target))[:2]  # the untrained generator leaves the others flat
    for statistic in (torch.mean, torch.std):
        torch.testing.assert_close(statistic(seen[-1][:2], (2, 3)), statistic(wanted, (2, 3)), atol=5e-3, rtol=0.01)


def test_a_frozen_translator_restyles_anew_at_each_step(gen_da, folders, tmp_path):
    data = folders()
    gen_da("fit translator=histogram", source=data["source"], target=data["target"], out=tmp_path / "fit")
    gen_da("train steps=2", model=tmp_path / "fit", source=data["source"], out=tmp_path / "model")
    assert models.load_task(tmp_path / "model")[0].problem.channels == 3
    arm, _ = joint("histogram", "batch=12", "regression")  # no augmentation, and each batch is the whole set
    first, second = (arm.trainer.batches(index).source.image.sum((1, 2, 3)).sort().values for index in (0, 1))
    assert not torch.allclose(first, second)


def test_train_keeps_the_translator_that_learned_along(gen_da, folders, tmp_path):
    data = folders()
    line = "train translator=simgan steps=4 batch=4"
    assert "joint=true" in gen_da(line, status=2, source=data["source"], out=tmp_path / "no").err
    gen_da(f"{line} joint=true", source=data["source"], target=data["target"], out=tmp_path / "both")
    assert models.load_translator(tmp_path / "both")[1].steps == models.load_task(tmp_path / "both")[2].steps == 4
