"""The default recipe: it never peeks, and it falls back when the evidence says so."""

import json
import shutil
from dataclasses import replace

import pytest
import scipy.stats
import timm
import torch
from tiny import contents, report_of, stopped_at_first_checkpoint, tiny_arm

from gen_da import models, plugins
from gen_da.data import from_samples, open_set, write_plain
from gen_da.metrics.evidence import objection
from gen_da.metrics.nearness import energy_distance, gap_closed
from gen_da.stages import arm

EVERYTHING = "align=[adabn,adda,cdan,coral,dann,entropy,mmd,rotation,self_training]"
SOUND = {"loss": 0.4, "variety": 9.0, "agreement": 0.8, "clustering": 0.7}


@pytest.mark.parametrize("more", ["", f"translator=histogram {EVERYTHING}", "joint=true translator=pixelda"])
def test_the_final_model_resumes_and_ignores_the_targets_labels_and_the_test_set(
    more, gen_da, folders, tmp_path, monkeypatch
):
    monkeypatch.setattr(arm, "FEWEST_STEPS", 1)
    data, flat, shuffled = folders(), tmp_path / "flat", tmp_path / "shuffled"
    for number, entry in enumerate(reversed(open_set(data["target"]).entries)):
        for folder in (flat, shuffled / ("left" if number < 5 else "right")):
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(entry.item.image, folder / f"{number}.png")
    line = f"run {more} steps=6 checkpoint_every=3 batch=4 fid=off device=cpu"
    gen_da(line, **data, out=tmp_path / "labelled")
    assert list(report_of(tmp_path / "labelled")["arms"]) == ["source_only", "self_trained", "translated", "adapted"]
    with stopped_at_first_checkpoint():
        gen_da(line, status=1, source=data["source"], target=flat, out=tmp_path / "bare")
    for name, target in (("bare", flat), ("misled", shuffled)):
        gen_da(line, source=data["source"], target=target, out=tmp_path / name)
        assert list(report_of(tmp_path / name)["arms"]) == ["adapted"]
        for part in ("task", "translator"):
            assert contents(tmp_path / "labelled" / part) == contents(tmp_path / name / part)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"loss": 0.9}, "loss on labelled images rose"),
        ({"variety": 4.0}, "collapsed"),
        ({"agreement": 0.6}, "agreement"),
        ({"clustering": 0.4}, "clustering"),
    ],
)
def test_each_kind_of_evidence_can_object(change, reason):
    assert reason in objection(SOUND, SOUND | change)
    assert objection(SOUND | change, SOUND) is None


@pytest.mark.parametrize("task", ["classification", "segmentation", "gaze"])
def test_a_network_that_gives_one_answer_has_the_least_variety(task):
    trained = tiny_arm("task.backbone=small", task)
    network = trained.trainer.average
    for values in network.head.parameters():
        torch.nn.init.zeros_(values)
    found = trained.evidence(network)
    assert (found["variety"], found["agreement"]) == (0 if task == "gaze" else 1, 1)


def test_after_an_objection_the_final_model_is_the_one_without_alignment(gen_da, folders, tmp_path, monkeypatch):
    monkeypatch.setattr(arm, "FEWEST_STEPS", 1)
    seen = iter([SOUND, SOUND | {"variety": 1.0}])
    monkeypatch.setattr(arm.Arm, "evidence", lambda self, network: next(seen, SOUND) if self.diet.aligned else SOUND)
    shown = gen_da("run arms=[source_only,self_trained] steps=10 batch=4 fid=off device=cpu", **folders(), out=tmp_path)
    assert "collapsed" in report_of(tmp_path)["checkpoint_rule"] and "collapsed" in shown.out
    final, plain = (tmp_path / folder / models.WEIGHTS for folder in ("task", "arms/source_only"))
    assert final.read_bytes() == plain.read_bytes()


def test_the_energy_distance_is_scipys_and_the_gap_closed_is_that_of_a_real_mixture():
    noise = torch.randn(5, 2000, 1, generator=torch.Generator().manual_seed(0))
    source, translated, target = noise[0] + 2, noise[0] + 0.5, noise[1]
    before = scipy.stats.energy_distance(source[:, 0], target[:, 0]) ** 2
    mixed = scipy.stats.energy_distance(torch.cat([source, translated])[:, 0], target[:, 0]) ** 2
    assert energy_distance(source, target) == pytest.approx(before, abs=0.005)
    assert gap_closed(source, translated, target) == pytest.approx(1 - mixed / before, abs=0.005)
    assert abs(gap_closed(noise[2], noise[3], noise[4])) < 0.1  # with no gap, chance closes none
    assert gap_closed(*torch.ones(3, 8, 4)) == 0


@pytest.mark.parametrize(
    ("more", "used"),
    [("translator=identity", False), ("translator=histogram", True), ("translator=identity fallback=false", True)],
)
def test_the_adapted_arm_learns_translations_only_if_they_are_nearer_to_the_target(
    more, used, gen_da, folders, tmp_path
):
    source, weights = open_set(folders()["target"]), tmp_path / "weights.pt"
    dim = from_samples((replace(one, image=0.4 * one.image) for one in open_set(folders()["test"])), source.labels)
    write_plain(dim, tmp_path / "dim")
    torch.manual_seed(0)
    torch.save(timm.create_model("test_resnet").state_dict(), weights)
    line = f"run {more} arms=[self_trained,adapted] task.backbone=test_resnet steps=2 batch=4 fid=off device=cpu"
    gen_da(f"{line} task.weights={weights}", source=source.path, target=tmp_path / "dim", out=(out := tmp_path / "out"))
    final, alone = ((out / folder / models.WEIGHTS).read_bytes() for folder in ("task", "arms/self_trained"))
    assert (final != alone) == used
    assert ("without the translations" not in report_of(out)["checkpoint_rule"]) == used


def test_training_leaves_out_images_whose_labels_broke_and_says_how_many(gen_da, folders, tmp_path):
    data, made = folders(), tmp_path / "translated"
    gen_da("fit translator=identity", source=data["source"], target=data["target"], out=tmp_path / "fit")
    gen_da("translate", model=tmp_path / "fit", source=data["source"], out=made)
    manifest = json.loads((made / "manifest.json").read_text())
    assert manifest["survival"]["rate"] == 100 and min(one["survival"] for one in manifest["scores"].values()) > 0.9
    for name in manifest["files"][:3]:
        manifest["scores"][name]["survival"] = 0.1
    (made / "manifest.json").write_text(json.dumps(manifest))
    assert arm.sound(open_set(made), "train").names == open_set(made).names[3:]
    assert "leaving out 3 of 12" in gen_da("train steps=1", source=made, out=tmp_path / "a").err
    assert "leaving out" not in gen_da("train steps=1 survival=off", source=made, out=tmp_path / "b").err


def test_a_translator_that_does_nothing_is_reported(gen_da, folders, tmp_path):
    gen_da("run translator=identity arms=translated steps=1 fid=off", **folders(), out=tmp_path)
    report = report_of(tmp_path)
    assert report["survival"]["per_class"] == {"left": 100, "right": 100}
    assert any("next to nothing" in note for note in report["notes"])


@pytest.mark.parametrize(
    ("forward", "note"), [(lambda image: 1 - image, "negatives"), (lambda image: 0 * image + 0.5, "one style")]
)
def test_a_translator_that_inverts_or_collapses_is_reported(forward, note, gen_da, folders, tmp_path, monkeypatch):
    identity = plugins.load("translator", "identity")
    monkeypatch.setattr(identity, "forward", lambda self, image, noise: forward(image).expand(-1, 3, -1, -1))
    gen_da("run translator=identity arms=translated steps=1 fid=off", **folders(), out=tmp_path)
    assert any(note in text for text in report_of(tmp_path)["notes"])
