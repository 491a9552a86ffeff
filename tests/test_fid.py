import json

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from scipy import linalg

from gen_da.metrics.fid import distances


@pytest.mark.parametrize(("counts", "width"), [((200, 150), 8), ((12, 12), 40)])
def test_fid_follows_its_formula_with_more_or_fewer_samples_than_features(counts, width):
    random = np.random.default_rng(0)
    first, second = random.normal(0, 1, (counts[0], width)), random.normal(0.3, 1.5, (counts[1], width))
    a, b = (side - side.mean(0) for side in (first, second))
    # The trace of the root of the covariances' product is the nuclear norm of a b^T, scaled.
    root = linalg.svdvals(a @ b.T).sum() / np.sqrt((len(a) - 1) * (len(b) - 1))
    wanted = np.sum((first.mean(0) - second.mean(0)) ** 2) + np.trace(np.cov(a.T) + np.cov(b.T)) - 2 * root
    assert distances(torch.tensor(first), torch.tensor(second))[0] == pytest.approx(wanted, rel=1e-5)


def test_kid_follows_its_formula():
    first, second = np.random.default_rng(0).normal((0, 1), 1, (30, 5, 2)).transpose(2, 0, 1)
    within = [(side @ side.T / 5 + 1) ** 3 for side in (first, second)]
    wanted = sum((kernel.sum() - kernel.trace()) / (30 * 29) for kernel in within) - 2 * np.mean(
        (first @ second.T / 5 + 1) ** 3
    )
    assert distances(torch.tensor(first), torch.tensor(second))[1] == pytest.approx(wanted)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """An untrained Inception, with batch statistics that keep its features in range."""
    torch.manual_seed(0)
    network, path = timm.create_model("inception_v3"), tmp_path_factory.mktemp("weights") / "inception.safetensors"
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        network(torch.randn(2, 3, 139, 139))
    save_file(network.state_dict(), path)
    return path


def test_a_run_reports_fid_with_its_method(gen_da, folders, weights, tmp_path):
    line = f"run translator=histogram train.steps=2 fid.images=4 fid.weights={weights}"
    assert "biased upwards" in gen_da(line, **folders(), out=tmp_path).out
    fid = json.loads((tmp_path / "report.json").read_text())["fid"]
    assert (fid["extractor"], fid["images"], fid["target_images"]) == ("inception-v3", 4, 4)
    line = f"fid fid.images=4 fid.weights={weights} json=true"
    again = json.loads(gen_da(line, source=tmp_path / "translated", target=folders()["target"]).out)
    assert (again["fid"], again["kid"]) == (fid["translated"], fid["kid"]["translated"])
    assert fid["source"] > 0


@pytest.mark.parametrize("extractor", ["inception-v3", "inception-2015"])
def test_damaged_weights_are_named_and_the_task_is_still_scored(extractor, gen_da, folders, tmp_path):
    (tmp_path / "bad.pth").write_bytes(b"not weights")
    fid, data = f"fid.extractor={extractor} fid.weights={tmp_path / 'bad.pth'}", folders()
    assert "bad.pth" in gen_da(f"fid {fid}", status=2, source=data["source"], target=data["target"]).err
    assert "FID was left out" in gen_da(f"run translator=fda train.steps=2 {fid}", **data, out=tmp_path / "run").out
    report = json.loads((tmp_path / "run" / "report.json").read_text())
    assert report["fid"] is None and report["arms"]["translated"]["score"] >= 0


def test_one_image_is_too_few(gen_da, folders):
    one = next(folders()["target"].rglob("*.png"))
    assert "at least two images" in gen_da("fid", status=2, source=one, target=one).err
