"""Losses and layers against values worked out another way."""

import math

import numpy as np
import pytest
import torch
from gen_da.translators.cut import patch_nce
from gen_da.translators.dcan import moments
from gen_da.translators.simgan import feature_map
from tiny import tiny_fit
from torch import nn

from gen_da.nn import losses
from gen_da.nn.adversary import R1_EVERY, Adversary, History, critic_loss, generator_loss
from gen_da.nn.augment import shifted
from gen_da.nn.norm import ImageNorm
from gen_da.settings import Adversarial


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("kind", "critic", "generator"),
    [
        ("logistic", math.log(1 + math.exp(-2)) + math.log(1 + math.exp(0.5)), math.log(1 + math.exp(-0.5))),
        ("least_squares", (1 + 0.25) / 2, 0.25),
        ("hinge", 1.5, -0.5),
    ],
)
def test_adversarial_losses(kind, critic, generator):
    real, fake = torch.full((2, 1, 3, 3), 2.0), torch.full((2, 1, 3, 3), 0.5)
    assert critic_loss(kind, real, fake).item() == pytest.approx(critic)
    assert generator_loss(kind, fake).item() == pytest.approx(generator)


def test_a_shift_is_a_crop_of_the_image_with_its_edge_repeated():
    torch.manual_seed(0)
    images = torch.rand(40, 3, 8, 16)
    wider = torch.nn.functional.pad(images, (2, 2, 1, 1), mode="replicate")
    found = [
        [(top, left) for top in range(3) for left in range(5) if torch.equal(one, big[:, top:, left:][:, :8, :16])]
        for one, big in zip(shifted(images, 0.125), wider, strict=True)
    ]
    assert all(len(corners) == 1 for corners in found)
    assert {top for ((top, _),) in found} == {0, 1, 2} and {left for ((_, left),) in found} == {0, 1, 2, 3, 4}


def test_r1_of_a_linear_critic_is_half_its_squared_weights():
    critic = nn.Sequential(nn.Flatten(), nn.Linear(12, 1))
    adversary, images = Adversary(critic, Adversarial(r1=3), (2, 3, 2, 2)), torch.rand(2, 3, 2, 2)
    paid = sum(adversary.judge(images, images, step).get("r1", 0) for step in range(R1_EVERY)) / R1_EVERY
    assert paid.item() == pytest.approx(1.5 * critic[1].weight.square().sum().item())


def test_masked_pmse_is_the_mean_over_all_pairs():
    source, translated, mask = torch.rand(1, 3, 4, 5), torch.rand(1, 3, 4, 5), torch.rand(1, 4, 5) > 0.5
    errors = ((2 * source - 1 - (2 * translated - 1)) * mask).flatten().numpy()
    pairs = np.subtract.outer(errors, errors) ** 2
    assert losses.pmse(source, translated, mask).item() == pytest.approx(pairs.mean() / 2, rel=1e-5)
    assert losses.pmse(source, source + 0.2).item() == pytest.approx(0, abs=1e-9)


def test_mind_ignores_inversion_and_sees_movement():
    image = torch.nn.functional.interpolate(torch.rand(2, 1, 6, 6), 24)
    assert losses.mind(image, 0.8 - 0.5 * image) < 1e-3
    assert losses.mind(image, image.roll(2, 3)) > 0.05


def test_lpips_equals_the_packages_own_with_the_same_backbone(monkeypatch):
    import lpips
    import torchvision

    backbone = torchvision.models.VGG.__new__(torchvision.models.VGG)
    nn.Module.__init__(backbone)
    backbone.features = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    fresh = type("Fresh", (), {"features": torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])})
    monkeypatch.setattr(torchvision.models, "vgg16", lambda pretrained: backbone if pretrained else fresh)
    monkeypatch.setattr(losses, "timm_model", lambda *_, **__: backbone)
    first, second = torch.rand(2, 2, 3, 32, 32)
    wanted = lpips.LPIPS(net="vgg", verbose=False)(first, second, normalize=True).flatten()
    torch.testing.assert_close(losses.Lpips("vgg16.tv_in1k")(first, second), wanted, rtol=1e-4, atol=0)
    assert tiny_fit("cut", "translator.content.lpips=1").trainer.step(0, 1)["generator/lpips"] > 0


def test_patch_nce_contrasts_within_an_image():
    queries, keys = torch.randn(2, 2, 5, 4).double().numpy()
    terms = []
    for query, key in zip(queries, keys, strict=True):
        for place in range(5):
            odds = [
                math.exp(query[place] @ other / np.linalg.norm(query[place]) / np.linalg.norm(other) / 0.07)
                for other in key
            ]
            terms.append(-math.log(odds[place] / sum(odds)))
    assert patch_nce(torch.tensor(queries), torch.tensor(keys)).item() == pytest.approx(np.mean(terms), rel=1e-4)


@pytest.mark.parametrize("batch", [1, 4])
def test_history_trades_half_of_each_batch_once_it_is_full(batch):
    history, old = History(8, (batch, 1, 1, 1)), []
    for step in range(400):
        fresh = torch.arange(step * batch, (step + 1) * batch).float().view(-1, 1, 1, 1) + 1
        shown = history(fresh)
        assert (shown > 0).all() and (shown <= fresh.max()).all()
        old.append((shown != fresh).float().mean().item())
    assert not any(old[: 8 // batch])
    assert np.mean(old[8 // batch :]) == pytest.approx(0.5, abs=0.06 if batch == 1 else 0)
    assert history.images.min() > 300 * batch


@pytest.mark.parametrize("device", ["cpu", *(["cuda"] if torch.cuda.is_available() else [])])
@pytest.mark.parametrize("batch", [1, 3])
def test_image_norm_has_instance_norms_gradients_in_channels_last(batch, device):
    layer, image, weight = nn.Conv2d(3, 8, 3), torch.randn(batch, 3, 12, 10), torch.randn(batch, 8, 10, 8)

    def gradient(norm, **layout):
        network = nn.Sequential(layer, norm).to(**layout)
        return torch.autograd.grad((network(image.to(**layout)) * weight.to(**layout)).sum(), layer.weight)[0].cpu()

    wanted = gradient(nn.InstanceNorm2d(8), dtype=torch.float64)
    found = gradient(ImageNorm(), device=device, dtype=torch.float32, memory_format=torch.channels_last)
    torch.testing.assert_close(found.double(), wanted, rtol=1e-2, atol=5e-2)


def test_simgans_feature_maps_free_what_they_should():
    image = torch.rand(1, 3, 5, 5)
    assert torch.allclose(feature_map("mean", image), feature_map("mean", image.flip(1)))
    assert torch.allclose(feature_map("derivatives", image), feature_map("derivatives", image + 0.3), atol=1e-6)
    assert not torch.allclose(feature_map("identity", image), feature_map("identity", image.flip(1)))


def test_dcan_gives_the_features_the_targets_moments():
    model = tiny_fit("dcan", size=(32, 32)).trainer.model
    style = torch.rand(2, 2, 64) + 0.5
    torch.testing.assert_close(moments(model.aligned(torch.rand(2, 1, 32, 32), style)), style, rtol=0.05, atol=0.01)


def test_fda_equals_the_swap_in_a_whole_fourier_transform():
    model = tiny_fit("fda", "translator.beta=0.15", channels=(3, 3)).trainer.model
    image, reference = torch.rand(2, 3, 18, 22)
    model.prepare([reference] * len(model.amplitudes), [])
    ours, theirs = np.fft.fft2(image.numpy()), np.fft.fft2(reference.numpy())
    low = (np.abs(np.fft.fftfreq(18, 1 / 18)) < 2.5)[:, None] & (np.abs(np.fft.fftfreq(22, 1 / 22)) < 2.5)
    wanted = np.fft.ifft2(np.where(low, np.abs(theirs), np.abs(ours)) * np.exp(1j * np.angle(ours))).real
    np.testing.assert_allclose(model.restyle(image[None])[0].numpy(), wanted, atol=1e-5)


def test_histogram_matching_gives_each_pixel_the_references_value_of_its_rank():
    model = tiny_fit("histogram", channels=(1, 1)).trainer.model
    image, reference = torch.rand(1, 40, 50), torch.rand(1, 30, 30) ** 3
    model.prepare([reference] * len(model.quantiles), [])
    ranks = (image.flatten().argsort().argsort() + 0.5) / image.numel()
    wanted = np.quantile(reference.numpy(), ranks.numpy())
    np.testing.assert_allclose(model.restyle(image[None]).flatten().numpy(), wanted, atol=0.02)


def test_the_published_generators_have_the_published_sizes():
    def count(module):
        return sum(parameter.numel() for parameter in module.parameters())

    fit = tiny_fit("cyclegan", "experiment=cyclegan_paper", channels=(3, 3), size=(64, 64))
    assert count(fit.trainer.model.to_target) == 11_378_179
    assert count(fit.trainer.phases[1].trains[0]) == 2_764_737


def test_the_semantic_loss_leaves_the_judge_as_it_was():
    trainer = tiny_fit("pixelda").trainer
    generator, *_, judging = trainer.phases
    before = {key: value.clone() for key, value in judging.trains[0].state_dict().items()}
    assert generator.loss(trainer.batches(0))["semantic"] > 0
    assert all(torch.equal(value, before[key]) for key, value in judging.trains[0].state_dict().items())
