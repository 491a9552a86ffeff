"""What every alignment method must do, and each one's own part."""

import math

import numpy as np
import pytest
import timm
import torch
from gen_da.downstream.align.coral import coral
from gen_da.downstream.align.entropy import entropy
from gen_da.downstream.align.mmd import BANDWIDTHS, mmd
from gen_da.downstream.align.self_training import LISTENING, UNSURE, class_mix, littered
from scipy import stats
from sklearn.metrics.pairwise import rbf_kernel
from test_contract import DEVICES, TASKS, hardware_for
from tiny import CPU, settings_for, tiny_arm

from gen_da import plugins
from gen_da.data import from_samples, unlabelled
from gen_da.errors import InputError
from gen_da.nn.adversary import reversed_gradient
from gen_da.nn.augment import close_up, patchy
from gen_da.nn.backbones import twice
from gen_da.nn.norm import LeadingStatistics
from gen_da.sample import IGNORE, LabelSpace, Sample
from gen_da.stages.recipe import Recipe

METHODS = sorted(plugins.installed("align"))
NEEDS_CLASSES = {(name, task) for name in ("cdan", "entropy") for task in ("gaze", "regression")}
UNSUITED = NEEDS_CLASSES | {("output", task) for task in TASKS if task != "segmentation"}
UNSUITED |= {(name, task) for name in ("blend", "generate") for task in TASKS if task != "classification"}


def aligned(line, task="classification", hardware=CPU, target=None):
    return tiny_arm(line, task, hardware, target).trainer


def method_of(trainer):
    return trainer.phases[0].uses[0]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", METHODS)
def test_a_method_steps_without_the_host_or_says_that_it_does_not_suit(name, task, device):
    if (name, task) in UNSUITED:
        with pytest.raises(InputError, match=f"align={name} does not suit {task}"):
            aligned(f"align={name}", task)
        return
    losses = aligned(f"align={name}", task, hardware_for(device)).step(6, 10)
    assert name == "adabn" or len(losses) > 1
    assert {loss.device.type for loss in losses.values()} == {device}


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("adabn", "blend")])
def test_a_methods_loss_changes_the_network_and_trains_its_own_parts(name):
    more = {
        "adda": "align.adda.gate=0",
        "self_training": "align.self_training.threshold=0 align.self_training.litter=1",
    }.get(name, "")
    task = "classification" if name == "generate" else "segmentation"
    with_it, without = (aligned(f"align={name} align.{name}.weight={w} {more}", task) for w in (1, 0))
    for trainer in (with_it, without):
        assert all(loss.isfinite() for index in (0, 6) for loss in trainer.step(index, 10).values())
    first = [next(trainer.model.parameters()).grad for trainer in (with_it, without)]
    assert not torch.equal(*first)
    assert all(value.grad.any() for value in method_of(with_it).parameters() if value.requires_grad and value.ndim > 1)


def test_statistics_follow_their_formulas():
    source, target = np.random.default_rng(0).normal((0, 1), (1, 2), (9, 5, 2)).transpose(2, 0, 1)
    pair = torch.tensor(source), torch.tensor(target)
    assert coral(*pair).item() == pytest.approx(((np.cov(source.T) - np.cov(target.T)) ** 2).sum() / 100, rel=1e-5)
    rows, signs = np.concatenate([source, target]), np.repeat([1 / 9, -1 / 9], 9)
    typical = ((rows[:, None] - rows) ** 2).sum(2).mean()
    wanted = np.mean([signs @ rbf_kernel(rows, gamma=1 / (typical * width)) @ signs for width in BANDWIDTHS])
    assert mmd(*pair).item() == pytest.approx(wanted, rel=1e-4)
    assert entropy(pair[0]).item() == pytest.approx(stats.entropy(np.exp(source), axis=1).mean() / math.log(5))


def test_the_gradient_is_reversed_and_the_value_is_not():
    x = torch.tensor([2.0], requires_grad=True)
    (y := reversed_gradient(x, 0.5)).backward()
    assert (y.item(), x.grad.item()) == (2, -0.5)


def test_adabn_leaves_the_targets_statistics():
    bright = from_samples([Sample(torch.full((1, 18, 22), 0.9 + number / 255)) for number in range(4)], LabelSpace())
    trainer = aligned("align=adabn task.optimizer.rate=1e-9", target=bright)
    for index in range(60):
        trainer.step(index, 60)
    layer, norm, _ = trainer.model.backbone.stages[0]
    wanted = layer(twice(trainer.batches(0).target)).mean((0, 2, 3))
    torch.testing.assert_close(norm.running_mean, wanted, atol=0.01, rtol=0)


@pytest.mark.parametrize("affine", [True, False])
def test_the_leading_images_statistics_normalise_the_others_before_the_activation(affine):
    layer, images = timm.layers.BatchNormAct2d(3, affine=affine, momentum=1), torch.randn(5, 3, 4, 4)
    for values in layer.parameters():
        torch.nn.init.normal_(values)
    with LeadingStatistics(2, 5):
        found = layer(images)
    torch.testing.assert_close(layer.running_mean, images[:2].mean((0, 2, 3)))
    layer.running_var = images[:2].var((0, 2, 3), correction=0)
    torch.testing.assert_close(found, layer.eval()(images))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["output", "dann", "self_training"])
def test_the_task_trains_a_pretrained_network_whatever_the_target_unless_that_is_taught_too(name, device, tmp_path):
    torch.save(timm.create_model("test_resnet").state_dict(), weights := tmp_path / "weights.pt")

    def gradient(brightness, hardware=CPU):
        line = f"align={name} align.{name}.weight=0 task.backbone=test_resnet task.weights={weights}"
        trainer = aligned(line, "segmentation", hardware)
        batches = trainer.batches
        trainer.batches = lambda index: type(step := batches(index))(index, step.source, brightness * step.target)
        trainer.step(6, 10)
        return next(trainer.model.parameters()).grad

    bright, dark = gradient(1), gradient(0.2)
    assert ((bright - dark).norm() < 0.05 * bright.norm()) == (name != "self_training")
    assert gradient(1, hardware_for(device)).device.type == device


def test_adda_waits_for_an_accurate_critic():
    trainer = aligned("align=adda")
    assert "task/adda" not in trainer.step(0, 10)
    assert trainer.step(5, 10)["task/adda"] == 0
    method_of(trainer).accuracy.fill_(0.7)
    assert trainer.step(6, 10)["task/adda"] > 0


def test_rotation_labels_each_image_with_its_turn():
    images = torch.rand(16, 3, 8, 8)
    turned = method_of(aligned("align=rotation")).shown(None, Sample(images))
    restored = [image.rot90(-int(turns), (1, 2)) for image, turns in zip(turned.image, turned.label, strict=True)]
    assert torch.equal(torch.stack(restored), images) and len(turned.label.unique()) > 1


def test_class_mix_pastes_whole_classes_with_their_labels():
    torch.manual_seed(0)
    mask = torch.tensor([0, 0, 1, 1, 2, 2, IGNORE], dtype=torch.uint8).expand(40, 1, 7)
    mixed = class_mix(Sample(torch.ones(40, 1, 1, 7), mask=mask), Sample(torch.zeros(40, 1, 1, 7), mask=mask * 0 + 9))
    pasted = mixed.image[:, 0] == 1
    assert torch.equal(mixed.mask, mask.where(pasted, 9))
    assert torch.equal(pasted[..., 0:6:2], pasted[..., 1:6:2]) and not pasted[..., 6].any()
    assert 0.3 < pasted[..., :6].float().mean() < 0.7


def test_litter_keeps_an_images_tone_and_contrast_and_leaves_another_ones_middle_out_of_its_own():
    torch.manual_seed(0)
    images, others = 0.5 + 0.05 * torch.randn(2, 50, 1, 24, 24)
    mixed = littered(images, others[:25], 2.5)
    torch.testing.assert_close(mixed.mean((2, 3)), images.mean((2, 3)))
    assert mixed.std((2, 3)).sub(0.05).abs().max() < 0.008 and (mixed - images).std() > 0.03
    dots = torch.zeros_like(others).index_put((torch.arange(50), *torch.tensor([0, 12, 12])), torch.ones(()))
    shown = littered(torch.full_like(images, 0.5), dots, 2.5) > 0.5
    assert shown.sum() == 50 and not shown[..., 6:18, 6:18].any()


@pytest.mark.parametrize(("source_grain", "target_grain"), [(0, 0.5), (0, 0), (0.5, 0.5)])
def test_only_drawings_for_a_busy_target_are_littered(source_grain, target_grain):
    def strokes(grain):
        images = grain * torch.rand(8, 1, 20, 20)
        images[..., 8:11] = 1
        samples = [Sample(image, torch.tensor(at % 2)) for at, image in enumerate(images)]
        return from_samples(samples, LabelSpace("classification", ("a", "b")))

    recipe = Recipe(settings_for(), strokes(source_grain), unlabelled(strokes(target_grain)), CPU, aligning=True)
    assert bool(recipe.recipe["align"]["self_training"]["litter"]) == (target_grain > source_grain)


@pytest.mark.parametrize(
    ("first", "later", "push"),
    [(0.2, 0.15, 0), (0.2, 0.5, -1), (0.2, 0.01, 1), (0.2, 0.25, 0), (0.02, 0.015, 1), (0.02, 0.08, 0)],
)
def test_a_class_share_may_move_towards_the_sources_and_only_a_large_one_a_little_away(first, later, push):
    method = method_of(aligned("align=self_training", "segmentation"))
    method.shares[0] = torch.tensor([0.9, 0.1])
    for age in range(1, 100):
        share = first if age <= LISTENING else later
        method._hold(torch.tensor([1 - share, share]), age)
    assert method.bias[1].sign() == push


def test_the_teacher_starts_as_the_network_and_favours_a_class_that_it_neglects():
    trainer = aligned("align=self_training align.self_training.balance=1")
    method = method_of(trainer)
    trainer.step(0, 10)
    torch.testing.assert_close(list(method.teacher.parameters()), list(trainer.model.parameters()))
    images = trainer.batches(0).target
    method.shares.fill_(0.5)
    torch.nn.init.zeros_(method.teacher.head.weight)
    assert method._labelled(trainer.batches(0), images).label.tolist() == [UNSURE] * 4
    method.shares[1] = torch.tensor([0.99, 0.01])
    assert method._labelled(trainer.batches(0), images).label.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train align=dann", "needs target="),
        ("train align=[dan,mmd]", "Did you mean 'dann'"),
        ("train target={target} align=dann align.mmd.weight=1", "align= does not name"),
        ("train align=dann align.weight=1", "align.NAME.KEY"),
        ("train target={target} align=dann align.dann.wait=1", "Did you mean 'align.dann.weight'"),
        ("train target={target} align=adabn task.backbone=lenet", "batch norm"),
        ("run target={target} arms=adapted align=none", "align=none"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(line, message, gen_da, folders, tmp_path):
    data = folders()
    assert message in gen_da(line.format(**data), status=2, source=data["source"], out=tmp_path / "out").err
    assert not (tmp_path / "out").exists()


def test_a_close_up_moves_an_image_and_its_labels_alike():
    torch.manual_seed(0)
    ramp = torch.arange(40.0).expand(2, 1, 30, 40)
    views = [close_up([ramp, torch.cat([ramp, -ramp], 1)], 1) for _ in range(30)]
    assert all(torch.allclose(labels, torch.cat([image, -image], 1)) for image, labels in views)
    widths = [float(image.max() - image.min()) + 1 for image, _ in views]
    assert 20 <= min(widths) < 24 and 36 < max(widths) <= 40
    assert torch.equal(close_up([ramp], 0)[0], ramp)


def test_whole_patches_are_blanked_and_on_average_half_as_many_as_may_be():
    torch.manual_seed(0)
    kept = patchy(torch.ones(300, 1, 48, 64), 0.6, torch.zeros(()))
    patches = torch.nn.functional.avg_pool2d(kept, 16)
    assert patches.unique().tolist() == [0, 1] and patches.mean().item() == pytest.approx(0.7, abs=0.03)
