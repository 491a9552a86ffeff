"""The Python functions, and ONNX files."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from tiny import tiny_arm, tiny_fit, tiny_set
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import gen_da
from gen_da import models


def dataset(task, field, channels=1, seed=0):
    samples = list(tiny_set(task, (channels, 18, 22), seed=seed))
    return TensorDataset(*(torch.stack([getattr(one, name) for one in samples]) for name in ("image", field)))


class Mine(nn.Module):
    def __init__(self, classes=2):
        super().__init__()
        self.layer, self.head = nn.Conv2d(3, 4, 3, 2), nn.Linear(4 * 8 * 10, classes)

    def forward(self, x):
        return self.head(self.layer(x).relu().view(len(x), -1))


def test_importing_does_not_even_load_torch():
    assert (
        subprocess.run([sys.executable, "-c", "import sys, gen_da; sys.exit('torch' in sys.modules)"]).returncode == 0
    )


def test_a_run_on_datasets_with_the_users_own_network(tmp_path):
    source, target, test = (dataset("classification", "label", 3, seed) for seed in range(3))
    mine = Mine()
    before = mine.head.weight.clone()
    settings = {"translator": "identity", "steps": 100, "batch": 6, "fid": False, "arms": ["adapted"]}
    settings["task"] = {"optimizer": {"rate": 0.01}}
    report = gen_da.run(source, target, tmp_path, test=test, network=mine, **settings)
    assert report["arms"]["adapted"]["score"] == gen_da.score(tmp_path, test, network=Mine())["score"] == 100
    assert torch.equal(gen_da.load_task(tmp_path, network=Mine())(test.tensors[0]).argmax(1), test.tensors[1])
    assert torch.equal(mine.head.weight, before)
    with pytest.raises(gen_da.InputError, match="network="):
        gen_da.score(tmp_path, test)
    with pytest.raises(gen_da.InputError, match=r"labels need \(2, 2\)"):
        gen_da.train(source, tmp_path / "no", target=target, network=Mine(5))


@pytest.mark.parametrize(("task", "field"), [("segmentation", "mask"), ("regression", "vector"), ("gaze", "vector")])
def test_a_datasets_labels_give_the_task(task, field, tmp_path):
    gen_da.train(dataset(task, field), tmp_path, steps=1, task="gaze" if task == "gaze" else None)
    assert models.load_task(tmp_path)[2].name == task


def test_normalised_images_are_refused(tmp_path):
    with pytest.raises(gen_da.InputError, match="before any normalisation"):
        gen_da.train(TensorDataset(torch.randn(4, 1, 9, 9), torch.arange(4)), tmp_path / "out")


def test_a_loaded_translator_takes_batches_and_serves_as_a_transform(tmp_path):
    source, target = dataset("classification", "label"), dataset("classification", "label", 3)
    restyle = gen_da.load(gen_da.fit(source, target, tmp_path, translator={"name": "structgan", "width": 8}, steps=1))
    images = source.tensors[0]
    assert restyle(images).shape == (12, 3, 18, 22) and not torch.equal(restyle(images), restyle(images))
    assert restyle(Image.new("L", (31, 9))).size == (31, 9)
    loader = DataLoader(list(images), batch_size=6, collate_fn=lambda batch: torch.stack(list(map(restyle, batch))))
    assert [batch.shape for batch in loader] == [(6, 3, 18, 22)] * 2


def session(model, tmp_path):
    return onnxruntime.InferenceSession(gen_da.export(model, tmp_path / "model.onnx"))


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("structgan", "translator.width=8"),
        ("cyclegan", "translator.generator.blocks=1 translator.generator.downs=0 resolution=16"),
    ],
)
def test_an_exported_translator_takes_any_size(name, line, tmp_path):
    fit = tiny_fit(name, line, "segmentation")
    fit.save(tmp_path / "model", 0)
    runtime, image = session(tmp_path / "model", tmp_path), np.random.rand(3, 1, 37, 51).astype(np.float32)
    inputs = {"image": image} | ({"noise": np.zeros((3, 19, 37, 51), np.float32)} if name == "structgan" else {})
    assert [entry.name for entry in runtime.get_inputs()] == list(inputs)
    (result,) = runtime.run(None, inputs)
    assert result.shape == (3, 3, 37, 51) and 0 <= result.min() <= result.max() <= 1
    if name == "cyclegan":
        np.testing.assert_allclose(result, gen_da.load(tmp_path / "model")(torch.from_numpy(image)), atol=5e-3)


@pytest.mark.parametrize(
    ("task", "line", "shape"),
    [
        ("classification", "", (3, 2)),
        ("classification", "align=blend", (3, 2)),
        ("segmentation", "", (3, 2, 37, 51)),
        ("detection", "", (3, 130, 6)),
        ("gaze", "", (3, 2)),
    ],
)
def test_an_exported_task_network_takes_any_size(task, line, shape, tmp_path):
    arm = tiny_arm(line, task)
    models.save(tmp_path / "model", arm.card, arm.trainer.average)
    image = torch.rand(3, 3, 37, 51)
    (result,) = session(tmp_path / "model", tmp_path).run(None, {"image": image.numpy()})
    assert result.shape == shape
    np.testing.assert_allclose(result, gen_da.load_task(tmp_path / "model")(image).detach(), atol=1e-3)
    with pytest.raises(gen_da.InputError, match="new file"):
        gen_da.export(tmp_path / "model", tmp_path / "model.onnx")
