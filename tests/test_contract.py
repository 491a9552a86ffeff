"""What every registered translator and task must do."""

import pytest
import torch
from tiny import CPU, OFFLINE, SPACES, contents, stopped_at_first_checkpoint, tiny_arm, tiny_fit

from gen_da import models, plugins
from gen_da.engine.hardware import Hardware
from gen_da.errors import InputError
from gen_da.restyle import Restyler
from gen_da.translator import Learned

TRANSLATORS, TASKS = sorted(plugins.installed("translator")), sorted(plugins.installed("task"))
LEARNED = [name for name in TRANSLATORS if issubclass(plugins.load("translator", name).Settings, Learned)]
META = Hardware(torch.device("meta"))
NO_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["meta", pytest.param("cuda", marks=NO_CUDA)]


def hardware_for(device):
    return META if device == "meta" else Hardware.choose(device)


def step_every_phase(trainer):
    starts = sorted({phase.start for phase in trainer.phases})
    return {name: loss for start in starts for name, loss in trainer.step(int(start * 1000 / 4 + 1) * 4, 1000).items()}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", TRANSLATORS)
def test_a_translator_steps_on_another_device_without_the_host(name, device):
    trainer = tiny_fit(name, hardware=hardware_for(device)).trainer
    losses = step_every_phase(trainer)
    assert {key.split("/")[0] for key in losses} == {phase.name for phase in trainer.phases}
    assert all(loss.device.type == device for loss in losses.values())
    assert trainer.average.restyle(trainer.batches(0).source.image).device.type == device


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("task", TASKS)
def test_a_task_steps_on_another_device_without_the_host(task, device):
    trainer = tiny_arm("", task, hardware_for(device)).trainer
    assert trainer.step(0, 1)["task/supervised"].device.type == device


@pytest.mark.parametrize("name", [name for name in plugins.configs("experiment") if "paper" in name])
def test_a_published_preset_builds_and_steps(name):
    translator = plugins.config("experiment", name)["translator"]["name"]
    smaller = "translator.adversarial.history=8" if translator == "simgan" else ""
    line = f"experiment={name} {smaller}"
    if translator == "dcan":
        line += " translator.encoder=vgg11 translator.levels=2"
    assert step_every_phase(tiny_fit(translator, line, size=(28, 28), hardware=META).trainer)


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("name", LEARNED)
def test_every_parameter_gets_a_gradient(name, bf16):
    trainer = tiny_fit(name, hardware=Hardware(CPU.device, bf16)).trainer
    assert all(loss.isfinite() for loss in step_every_phase(trainer).values())
    trained = {key: value for key, value in trainer.modules.named_parameters() if value.requires_grad}
    assert trained
    assert [key for key, value in trained.items() if value.grad is None or not value.grad.isfinite().all()] == []
    # A bias in front of a norm rightly gets zero.
    assert [key for key, value in trained.items() if value.ndim > 1 and not value.grad.any()] == []


@pytest.mark.parametrize("channels", [(1, 1), (1, 3), (3, 1), (3, 3)])
@pytest.mark.parametrize("name", TRANSLATORS)
def test_any_size_comes_back_with_the_targets_channels(name, channels):
    fit = tiny_fit(name, channels=channels, size=(17, 23))
    step_every_phase(fit.trainer)
    images = [torch.rand(channels[0], *size) for size in ((97, 131), (3, 90), (1, 1))]
    for image, result in zip(images, fit.restyler().each(images, [(0, 0)] * 3), strict=True):
        assert result.shape == (channels[1], *image.shape[1:])
        assert 0 <= result.min() <= result.max() <= 1


@pytest.mark.parametrize("name", TRANSLATORS)
def test_a_saved_model_translates_alike_whatever_the_batch(name, tmp_path):
    hardware = Hardware.choose("cpu")
    fit = tiny_fit(name, hardware=hardware)
    step_every_phase(fit.trainer)
    models.save(tmp_path, fit.card, fit.trainer.average)
    loaded = Restyler(hardware.place(models.load_translator(tmp_path)[0]), hardware)
    images, keys = torch.rand(5, 1, 18, 22), [(number, 0) for number in range(5)]
    together = fit.restyler()(images, keys)[0]
    assert torch.equal(loaded(images.flip(0), keys[::-1])[0].flip(0), together)
    assert torch.equal(loaded(images[3:4], keys[3:4])[0][0], together[3])


@pytest.mark.parametrize("name", LEARNED)
def test_resuming_gives_the_bytes_of_an_unbroken_run(name, gen_da, folders, tmp_path):
    data = folders()
    del data["test"]
    line = f"fit translator={name} {OFFLINE.get(name, '')} steps=4 batch=4 checkpoint_every=2 device=cpu"
    gen_da(line, **data, out=tmp_path / "whole")
    with stopped_at_first_checkpoint():
        gen_da(line, status=1, **data, out=tmp_path / "broken")
    assert "continuing from step 2" in gen_da(line, **data, out=tmp_path / "broken").err
    assert contents(tmp_path / "broken" / "checkpoints") == contents(tmp_path / "whole" / "checkpoints")
    assert (tmp_path / "broken" / models.WEIGHTS).read_bytes() == (tmp_path / "whole" / models.WEIGHTS).read_bytes()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", LEARNED)
def test_every_content_loss_attaches_with_every_task(name, task):
    weights = " ".join(
        f"translator.content.{loss}=1" for loss in ("pmse", "masked_pmse", "semantic", "mind", "identity")
    )
    if name == "cogan" and SPACES[task].spatial:
        with pytest.raises(InputError, match="would no longer fit"):
            tiny_fit(name, weights, task)
        return
    losses = step_every_phase(tiny_fit(name, weights, task).trainer)
    wanted = {
        "pmse",
        "semantic",
        "mind",
        "identity",
        *(["masked_pmse"] if task in ("classification", "detection") else []),
    }
    assert wanted <= {key.split("/")[1] for key in losses}
    assert all(loss.isfinite() for loss in losses.values())


@pytest.mark.parametrize("loss", ["logistic", "least_squares", "hinge"])
@pytest.mark.parametrize("name", [name for name in LEARNED if name not in OFFLINE])
def test_every_adversarial_setting_attaches(name, loss):
    rules = f"loss={loss} r1=1 history=8 augment=[colour,shift,cutout]".split()
    line = " ".join(f"translator.adversarial.{rule}" for rule in rules)
    losses = step_every_phase(tiny_fit(name, line, hardware=Hardware.choose("cpu")).trainer)
    assert losses["critic/r1"] > 0
    assert all(value.isfinite() for value in losses.values())
