"""What StructGAN measures before it trains, and what it cannot do by construction."""

import pytest
import torch
from tiny import CPU, settings_for, tiny_fit

from gen_da.data import from_samples, unlabelled
from gen_da.metrics.style import RunningDistance, casts, levels
from gen_da.sample import LabelSpace, Sample
from gen_da.stages.fit import Fit


def prepared(change):
    """From light lines on a dark ground, to the same under `change(index, image)`."""
    torch.manual_seed(0)
    lines = torch.full((40, 1, 32, 32), 0.3)
    for index, image in enumerate(lines):
        image[:, 4 + index % 20] = 0.8
    sets = [[Sample(one) for one in images] for images in (lines, [change(*pair) for pair in enumerate(lines)])]
    source, target = (from_samples(samples, LabelSpace()) for samples in sets)
    return Fit(settings_for(), source, unlabelled(target), CPU).trainer.average


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_it_inverts_as_often_as_the_target_does(share):
    translator = prepared(lambda index, image: 1 - image if index < 40 * share else image)
    assert translator.negatives.item() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("deviation", [0, 0.05])
def test_its_grain_is_what_the_source_lacks(deviation):
    translator = prepared(lambda index, image: image + deviation * torch.randn(image.shape))
    assert translator.lacking.item() == pytest.approx(deviation, abs=0.005)


def test_whatever_its_weights_a_drawings_pixel_reaches_two_pixels_evenly_and_no_further():
    translator = prepared(lambda index, image: image)
    with torch.no_grad():
        for weight in translator.parameters():
            weight.normal_(0, 0.03)
        translator.lacking.zero_()
    image = torch.full((1, 1, 21, 21), 0.5)
    noise, dotted = translator.noise(image), image.clone()
    dotted[..., 10, 10] = 0.9
    change = (translator(dotted, noise) - translator(image, noise))[0, 0]
    assert change.abs().sum() == pytest.approx(change[8:13, 8:13].abs().sum()) and change[10, 10] > 0.1
    torch.testing.assert_close(change, change.flip(0, 1))


def test_on_scenes_it_starts_from_the_targets_tones_but_not_from_a_blank_images():
    ramp = torch.linspace(0, 1, 200).expand(3, 140, 200)
    source = from_samples([Sample(ramp, mask=(ramp[0] > 0.5).byte())] * 4, LabelSpace("segmentation", ("a", "b")))
    target = from_samples([Sample(ramp**3 / 2)] * 3 + [Sample(torch.ones_like(ramp))], LabelSpace())
    settings = settings_for("translator.spread=0")
    results = Fit(settings, source, unlabelled(target), CPU).trainer.average.restyle(ramp.expand(24, -1, -1, -1))
    assert (results - ramp**3 / 2).abs().mean((1, 2, 3)).max() < 0.06


def test_with_a_memory_small_batches_learn_the_targets_whole_spread():
    def learned(memory):
        torch.manual_seed(0)
        distance, spread = RunningDistance(memory, 3), torch.tensor(0.5, requires_grad=True)
        optimizer = torch.optim.Adam([spread], 0.005)
        for _ in range(600):
            optimizer.zero_grad()
            distance(spread * torch.randn(2, 3), torch.randn(2, 3)).backward()
            optimizer.step()
        return spread.item()

    assert learned(0) < 0.6
    assert learned(60) == pytest.approx(1, abs=0.15)


def test_a_cast_ignores_brightness_and_is_matched_on_photos_alone():
    colours = torch.tensor([[0.2, 0.2, 0.2], [0.6, 0.3, 0.3], [0.9, 0.6, 0.6]])[..., None, None].expand(-1, -1, 4, 4)
    torch.testing.assert_close(casts(colours), torch.tensor([[0, 0, 0], [0.4, -0.2, -0.2], [0.4, -0.2, -0.2]]))
    photos, symbols = (tiny_fit("structgan", size=(side, side)).trainer.step(0, 10) for side in (70, 20))
    assert photos["generator/casts"] > 0 and "generator/casts" not in symbols


def test_the_sources_labels_steer_it_on_scenes():
    assert tiny_fit("structgan", task="segmentation").trainer.step(0, 10)["generator/semantic"] > 0


@pytest.mark.parametrize(("ink", "ground"), [(1.0, 0.0), (0.2, 0.9)])
def test_a_drawings_levels_do_not_depend_on_how_much_ink_it_has(ink, ground):
    drawings = torch.full((2, 1, 16, 16), ground)
    drawings[0, :, :1], drawings[1, :, :6] = ink, ink
    wanted = torch.tensor([min(ink, ground), ground, max(ink, ground)])
    torch.testing.assert_close(levels(drawings), wanted.expand(2, 3))
