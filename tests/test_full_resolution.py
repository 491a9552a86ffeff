"""Tiles, the training scale, and generators from the reference CycleGAN code."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from tiny import CPU, tiny_fit
from torch import nn

from gen_da import restyle
from gen_da.errors import InputError
from gen_da.models import load_translator
from gen_da.restyle import Restyler
from gen_da.translator import Context, Translator


def ramp(height, width):
    """A textured scene that runs from dark to bright."""
    texture = nn.functional.interpolate(
        torch.rand(1, 3, 20, 20, generator=torch.Generator().manual_seed(0)), (height, width)
    )
    return (torch.linspace(0.02, 0.8, width) + 0.2 * texture).clamp(0, 1)


def grey_levels(first, second):
    return 255 * (first - second).abs().mean().item()


@pytest.mark.parametrize("name", ["cut", "cyclegan", "dcan", "pixelda", "simgan", "structgan", "unit"])
def test_tiles_equal_the_whole(name):
    trainer = tiny_fit(name, channels=(3, 3)).trainer
    trainer.step(9, 10)
    image = ramp(203, 301)
    whole, tiled = (Restyler(trainer.average, CPU, tile=tile)(image, [(1, 0)])[0] for tile in (None, 160))
    assert 255 * (whole - tiled).abs().max() < 0.1


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.sampled_from(["structgan", "simgan"]), st.integers(1, 170), st.integers(130, 200), st.integers(32, 128))
def test_any_size_tiles_exactly(name, height, width, tile):
    model, image = tiny_fit(name, task="segmentation", channels=(3, 3)).trainer.average, ramp(height, width)
    whole, tiled = (Restyler(model, CPU, tile=side)(image, [(1, 0)])[0] for side in (None, tile))
    assert 255 * (whole - tiled).abs().max() < 0.1


def test_tiles_of_an_image_too_large_to_survey_whole_share_their_tone(monkeypatch):
    monkeypatch.setattr(restyle, "SURVEY_PIXELS", 2**18)
    model, image = tiny_fit("cyclegan", channels=(3, 3)).trainer.average, ramp(500, 900)
    whole, tiled = (Restyler(model, CPU, tile=tile)(image, [(1, 0)])[0] for tile in (None, 256))
    alone = Restyler(model, CPU)(image[..., :256], [(1, 0)])[0]
    assert grey_levels(whole, tiled) < 2 < grey_levels(whole[..., :256], alone)


def test_the_training_scale_is_honoured_and_detail_comes_back():
    class Negative(Translator):
        def forward(self, image, noise):
            self.saw = image.shape[-2:]
            return 0.9 - 0.8 * image

    model, image = Negative(None, Context(3, 3, (32, 32), (32, 32))), ramp(200, 300)
    result = Restyler(model, CPU, resolution=50)(image, [(0, 0)])[0]
    assert model.saw == (50, 75)
    assert grey_levels(result, 0.9 - 0.8 * image) < 1


class Block(nn.Module):
    def __init__(self, normed, dropout):
        super().__init__()
        first, second = ([nn.ReflectionPad2d(1), *normed(nn.Conv2d, 16, 16, 3)] for _ in range(2))
        self.conv_block = nn.Sequential(*first, *[nn.Dropout()] * dropout, *second[:-1])

    def forward(self, x):
        return x + self.conv_block(x)


def reference_generator(blocks=9, batch_norm=False, dropout=False, channels=(3, 3)):
    """The layer order, and so the key names, of junyanz/pytorch-CycleGAN-and-pix2pix."""

    def normed(kind, inputs, outputs, *shape):
        norm = nn.BatchNorm2d(outputs) if batch_norm else nn.InstanceNorm2d(outputs)
        return [kind(inputs, outputs, *shape, bias=not batch_norm), norm, nn.ReLU()]

    torch.manual_seed(0)
    network = nn.Module()
    network.model = nn.Sequential(
        *(nn.ReflectionPad2d(3), *normed(nn.Conv2d, channels[0], 4, 7)),
        *(*normed(nn.Conv2d, 4, 8, 3, 2, 1), *normed(nn.Conv2d, 8, 16, 3, 2, 1)),
        *(Block(normed, dropout) for _ in range(blocks)),
        *(*normed(nn.ConvTranspose2d, 16, 8, 3, 2, 1, 1), *normed(nn.ConvTranspose2d, 8, 4, 3, 2, 1, 1)),
        *(nn.ReflectionPad2d(3), nn.Conv2d(4, channels[1], 7), nn.Tanh()),
    )
    network.model(torch.randn(2, channels[0], 16, 16))  # gives batch norm its statistics
    return network.eval()


@pytest.mark.parametrize(
    ("variant", "saved"),
    [
        ({}, "plain"),
        ({"blocks": 6, "channels": (1, 3)}, "wrapped"),
        ({"dropout": True}, "plain"),
        ({"batch_norm": True}, "plain"),
        ({"batch_norm": True, "dropout": True}, "plain"),
        ({}, "before 0.4"),
    ],
)
def test_an_imported_generator_gives_the_reference_output(variant, saved, tmp_path):
    network = reference_generator(**variant)
    state = {("module." if saved == "wrapped" else "") + key: value for key, value in network.state_dict().items()}
    if saved == "before 0.4":
        state |= {
            f"model.{at}.running_{what}": torch.ones(4) for at in (2, "10.conv_block.6") for what in ("mean", "var")
        }
    torch.save(state, tmp_path / "latest_net_G_A.pth", _use_new_zipfile_serialization=saved != "before 0.4")
    model = load_translator(tmp_path / "latest_net_G_A.pth")[0]
    image = ramp(240, 320)[:, : model.context.source_channels]
    with torch.no_grad():
        wanted = (network.model(image * 2 - 1) + 1) / 2
    for tile in (None, 280):
        assert grey_levels(Restyler(CPU.place(model), CPU, tile=tile)(image, [(0, 0)])[0], wanted) < 0.05


def test_its_users_move_over_with_their_folders(gen_da, tmp_path):
    torch.save(reference_generator().state_dict(), tmp_path / "G.pth")
    (tmp_path / "horse2zebra" / "trainA").mkdir(parents=True)
    Image.fromarray(np.uint8(ramp(31, 45)[0].permute(1, 2, 0) * 255)).save(
        tmp_path / "horse2zebra" / "trainA" / "n1.jpg"
    )
    gen_da("translate", model=tmp_path / "G.pth", source=tmp_path / "horse2zebra" / "trainA", out=tmp_path / "out")
    with Image.open(tmp_path / "out" / "n1.jpg") as result:
        assert (result.format, result.size) == ("JPEG", (45, 31))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda: nn.Linear(2, 2), "more than tensors"),
        (lambda: {"model.0.weight": torch.zeros(4, 3, 4, 4)}, "no residual blocks"),
        (lambda: reference_generator().state_dict() | {"model.0.weight": torch.zeros(4, 3, 7, 7)}, "before July 2017"),
        (lambda: reference_generator().state_dict() | {"model.8.weight": torch.zeros(4, 3, 3, 3)}, "CUT's generator"),
        (lambda: reference_generator().state_dict() | {"model.4.weight": torch.zeros(8, 4, 5, 5)}, "model.4"),
    ],
)
def test_other_files_are_refused_with_the_reason(content, reason, tmp_path):
    torch.save(content(), tmp_path / "G.pth")
    with pytest.raises(InputError, match=reason):
        load_translator(tmp_path / "G.pth")
