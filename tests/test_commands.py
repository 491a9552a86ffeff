"""The commands end to end, on tiny sets."""

import csv
import errno
import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
import yaml
from filelock import FileLock
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny import contents, report_of

from gen_da import job, models
from gen_da.data import Mirror, open_set
from gen_da.engine import loop

QUICK = "fit.steps=2 train.steps=2 batch=4 fid=off"


@pytest.mark.parametrize(
    ("task", "metric", "good"),
    [
        ("classification", "accuracy", lambda result: result["score"] == 100),
        ("segmentation", "miou", lambda result: result["score"] > 80),
        ("gaze", "angular_error", lambda result: result["score"] < result["always_mean"] / 2),
        ("regression", "mean_absolute_error", lambda result: result["score"] < result["always_mean"] / 2),
    ],
)
def test_a_task_is_learned_scored_and_predicted(task, metric, good, gen_da, folders, tmp_path):
    source = folders(task)["source"]
    gen_da(
        "train steps=80 batch=12 task.backbone=small task.augment.mirror=false", source=source, out=tmp_path / "first"
    )
    model = shutil.move(tmp_path / "first", tmp_path / "moved")
    result = json.loads(gen_da("score json=true", model=model, test=source).out)
    assert result["metric"] == metric and good(result)
    gen_da("predict", model=model, images=source, out=tmp_path / "out")
    truth = open_set(source)
    if task == "segmentation":
        masks = [np.array(Image.open(tmp_path / "out" / name)) for name in truth.names]
        assert np.mean([mask == sample.mask.numpy() for mask, sample in zip(masks, truth, strict=True)]) > 0.95
        return
    header, *rows = csv.reader((tmp_path / "out" / "predictions.csv").read_text(encoding="utf-8-sig").splitlines())
    assert header == ["file", *(truth.labels.columns or ("label", "confidence"))]
    assert [row[0] for row in rows] == list(truth.names)
    if task == "classification":
        assert [row[1] for row in rows] == [truth.labels.classes[sample.label] for sample in truth]
    else:
        written, true = np.array([row[1:] for row in rows], float), np.array([sample.vector for sample in truth])
        assert np.abs(written - true).mean() < np.abs(true - true.mean(0)).mean()


@pytest.mark.parametrize("task", ["classification", "segmentation", "detection", "gaze"])
def test_a_run_leaves_its_folder_and_repeats_its_scores(task, gen_da, folders, tmp_path):
    data = folders(task)
    shown = gen_da(f"run translator=cyclegan {QUICK}", **data, oracle=data["target"], out=tmp_path)
    report = report_of(tmp_path)
    assert (report["format"], report["task"], report["translator"]) == (1, task, "cyclegan")
    assert list(report["arms"]) == ["source_only", "self_trained", "translated", "adapted", "oracle"]
    assert "source_only" in shown.out and "tensorboard --logdir" in shown.err
    again = json.loads(gen_da("score json=true", model=tmp_path, test=data["test"]).out)
    assert again["score"] == report["arms"]["adapted"]["score"]
    assert yaml.safe_load((tmp_path / "config.yaml").read_text())["fit"]["steps"] == 2
    events = EventAccumulator(str(tmp_path / "tensorboard" / "fit")).Reload()
    assert {f"samples/{name}" for name in ("source", "translated", "reconstruction", "target")} == set(
        events.Tags()["images"]
    )
    assert {"generator/cycle", "generator/identity", "critic/adversarial"} <= set(events.Tags()["scalars"])
    before = contents(tmp_path)
    line = f"run translator=cyclegan {QUICK}"
    assert "already finished" in gen_da(line, **data, oracle=data["target"], out=tmp_path).err
    assert (
        "seed was 0 and is now 1" in gen_da(f"{line} seed=1", status=2, **data, oracle=data["target"], out=tmp_path).err
    )
    assert contents(tmp_path) == before


def test_a_budget_becomes_saved_steps_that_all_arms_share(gen_da, folders, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "seconds_per_step", lambda trainer, seconds: 100.0)
    gen_da("run budget=50m fid=off batch=4", **folders(), out=tmp_path)
    config, arms = yaml.safe_load((tmp_path / "config.yaml").read_text()), report_of(tmp_path)["arms"]
    assert arms["source_only"]["steps"] == arms["translated"]["steps"] == config["train"]["steps"]
    assert config["fit"]["steps"] in range(3, 6)


@pytest.fixture
def fitted(gen_da, folders, tmp_path):
    def fit(name):
        data = folders()
        gen_da(
            f"fit translator={name} steps=2 batch=4", source=data["source"], target=data["target"], out=tmp_path / name
        )
        return tmp_path / name

    return fit


def test_copies_differ_and_keep_their_labels(gen_da, folders, fitted, tmp_path):
    source, model = folders()["source"], fitted("pixelda")
    for batch in (1, 8):
        gen_da("translate copies=3", model=model, source=source, batch=batch, out=tmp_path / str(batch))
    assert contents(tmp_path / "1") == contents(tmp_path / "8")
    copies = open_set(tmp_path / "1")
    assert len(set(copies.digests)) == 36
    assert [int(sample.label) for sample in copies] == [
        int(sample.label) for sample in open_set(source) for _ in range(3)
    ]
    assert copies.made_by["translator"] == "pixelda"


def test_only_two_way_translators_run_backwards(gen_da, folders, fitted, tmp_path):
    line, target = "translate direction=target_to_source", folders()["target"]
    gen_da(line, model=fitted("unit"), source=target, out=tmp_path / "back")
    assert open_set(tmp_path / "back").channels == 1
    assert "two-way" in gen_da(line, status=2, model=fitted("cut"), source=target, out=tmp_path / "no").err
    assert (
        "one-to-many"
        in gen_da("translate copies=2", status=2, model=tmp_path / "cut", source=target, out=tmp_path / "no").err
    )


def test_cogan_reports_how_well_it_redrew_each_image(gen_da, folders, fitted, tmp_path):
    model = fitted("cogan")
    gen_da("translate", model=model, source=folders()["source"], out=tmp_path / "out")
    scores = json.loads((tmp_path / "out" / "manifest.json").read_text())["scores"]
    assert len(scores) == 12 and all(0 < image["reconstruction_error"] < 1 for image in scores.values())
    translator, image = models.load_translator(model)[0], torch.rand(2, 1, 18, 22)
    guessed = translator.assess(image, None)["reconstruction_error"]
    translator.settings = replace(translator.settings, search=10)
    assert (translator.assess(image, None)["reconstruction_error"] < guessed).all()
    refused = gen_da("translate", status=2, model=model, source=folders("segmentation")["source"], out=tmp_path / "no")
    assert "no longer fit" in refused.err


def test_an_interrupted_translation_is_refused_for_training_and_then_finished(
    gen_da, folders, fitted, tmp_path, monkeypatch
):
    arguments, write = {"model": fitted("pixelda"), "source": folders()["source"]}, Mirror.write
    gen_da("translate", **arguments, out=tmp_path / "whole")

    def fill_the_disk(self, index, copy, image):
        if index == 5:
            raise OSError(28, "No space left on device")
        write(self, index, copy, image)

    with monkeypatch.context() as patch:
        patch.setattr(Mirror, "write", fill_the_disk)
        assert "No space left" in gen_da("translate", status=1, **arguments, out=tmp_path / "broken").err
    assert "incomplete" in gen_da("train steps=1", status=2, source=tmp_path / "broken", out=tmp_path / "model").err
    gen_da("translate", **arguments, out=tmp_path / "broken")
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")


def test_deep_scans_keep_their_depth_and_take_the_targets_window(gen_da, tmp_path):
    random = np.random.default_rng(0)
    for name, (low, high) in {"a": (1000, 3000), "b": (20_000, 60_000)}.items():
        (tmp_path / name).mkdir()
        for number in range(3):
            Image.fromarray(random.integers(low, high, (40, 40), np.uint16)).save(tmp_path / name / f"{number}.png")
    gen_da("fit translator=identity", source=tmp_path / "a", target=tmp_path / "b", out=tmp_path / "fit")
    gen_da("translate", model=tmp_path / "fit", source=tmp_path / "a", out=tmp_path / "out")
    before, after = (np.array(Image.open(tmp_path / name / "0.png")).astype(float) for name in ("a", "out"))
    np.testing.assert_allclose(after, 20_000 + 20 * (before - 1000), atol=60)


@pytest.mark.parametrize("fault", ["missing", "empty", "unlabelled", "unreadable", "test", "backbone", "inside"])
def test_bad_input_is_named_before_anything_is_written(fault, gen_da, folders, tmp_path):
    data, bad, out = folders(), tmp_path / "bad", tmp_path / "out"
    named = str(bad)
    if fault == "empty":
        bad.mkdir()
    elif fault == "unlabelled":
        shutil.copytree(folders("gaze")["source"] / "images", bad)
    elif fault != "missing":
        shutil.copytree(data["source"], bad)
    if fault in ("unreadable", "test"):
        image = open_set(bad).entries[3].item.image
        image.write_bytes(image.read_bytes()[:60])
        named = image.name
    elif fault == "backbone":
        data["task.backbone"], named = "resnet81", "task.backbone"
    elif fault == "inside":
        out = bad / "out"
    message = gen_da(f"run {QUICK}", status=2, **data | {"test" if fault == "test" else "source": bad}, out=out).err
    assert named in message.splitlines()[-1] and not out.exists()


def test_an_out_that_is_taken_is_left_alone(gen_da, folders, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    assert "thesis.tex" in gen_da(f"run {QUICK}", status=2, **folders(), out=tmp_path).err
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]
    with FileLock(tmp_path / "busy" / job.LOCK):
        assert "another gen-da process" in gen_da(f"run {QUICK}", status=2, **folders(), out=tmp_path / "busy").err


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda card: card.update(format=2), "Upgrade gen-da"),
        (lambda card: card["model"].update(name="os.system"), "Unknown translator"),
        (lambda card: card["model"]["settings"].update(_target_="os.system"), "_target_"),
        (lambda card: card["model"]["settings"].update(blocks=1), "cannot be opened"),
        (lambda card: card["model"]["settings"].update(width=6000), "larger network"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(change, reason, gen_da, folders, fitted, tmp_path):
    path = fitted("pixelda") / "translator.json"
    change(card := json.loads(path.read_text()))
    path.write_text(json.dumps(card))
    assert (
        reason in gen_da("translate", status=2, model=path.parent, source=folders()["source"], out=tmp_path / "out").err
    )


@pytest.mark.parametrize("task", ["classification", "segmentation", "gaze"])
def test_the_demo_needs_no_download(task, gen_da, tmp_path):
    gen_da("demo steps=2 batch=4 translator=histogram arms=translated fid=off", task=task, out=tmp_path)
    assert report_of(tmp_path)["task"] == task and (tmp_path / "before_after.png").exists()
    sets = [open_set(tmp_path / "data" / name) for name in ("source", "target", "test")]
    assert len({digest for images in sets for digest in images.digests}) == sum(map(len, sets))


def test_more_steps_extend_a_job_and_fewer_are_refused(gen_da, folders, tmp_path):
    line, data = "run arms=[source_only,adapted] batch=4 fid=off", folders()
    gen_da(f"{line} steps=2", **data, out=tmp_path)
    before = contents(tmp_path / "translated")
    assert "adapted: continuing from step 2" in gen_da(f"{line} fit.steps=2 train.steps=3", **data, out=tmp_path).err
    assert contents(tmp_path / "translated") == before
    said = gen_da(f"{line} fit.steps=30 train.steps=3", **data, out=tmp_path).err
    assert "fit: continuing from step 2" in said and "adapted: continuing" not in said
    assert contents(tmp_path / "translated") != before and report_of(tmp_path)["arms"]["adapted"]["steps"] == 3
    assert (
        "steps was 3 and is now 1" in gen_da(f"{line} fit.steps=30 train.steps=1", status=2, **data, out=tmp_path).err
    )


@pytest.mark.parametrize("line", ["batch=100000000", "batch=64 size=256 device=cpu"])
def test_a_step_too_large_for_memory_names_what_to_lower(line, gen_da, folders, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2**30))
    said = gen_da(f"train steps=1 task.backbone=small {line}", status=2, source=folders()["source"], out=tmp_path).err
    assert "Lower batch=" in said


def test_a_full_disk_keeps_the_earlier_work(gen_da, folders, tmp_path, monkeypatch):
    data, write = folders(), Path.write_bytes
    line = f"train steps=4 batch=4 checkpoint_every=2 device=cpu source={data['source']}"

    def half(path, content):
        if list(path.parent.glob("step-*.safetensors")):
            write(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patched:
        patched.setattr(Path, "write_bytes", half)
        assert "Make room" in gen_da(line, status=1, out=tmp_path / "full").err
    assert "continuing from step 2" in gen_da(line, out=tmp_path / "full").err
    gen_da(line, out=tmp_path / "roomy")
    assert contents(tmp_path / "full")[models.WEIGHTS] == contents(tmp_path / "roomy")[models.WEIGHTS]
