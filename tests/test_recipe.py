"""The default recipe: it never peeks, and it falls back when the evidence says so."""

import json
import shutil
from dataclasses import replace

import pytest
import scipy.stats
import timm
import torch
from tiny import SPACES, contents, report_of, stopped_at_first_checkpoint, tiny_arm

from gen_da import models, plugins
from gen_da.data import from_samples, open_set, write_plain
from gen_da.metrics.evidence import objection
from gen_da.metrics.nearness import energy_distance, gap_closed
from gen_da.metrics.proportions import taller
from gen_da.nn.augment import warp
from gen_da.sample import Sample, stack
from gen_da.settings import Augment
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


def test_a_detector_that_loses_its_objects_has_collapsed_and_one_that_grows_a_little_less_sure_has_not():
    trained = tiny_arm("task.backbone=small", "detection")
    network = trained.trainer.average
    torch.nn.init.zeros_(network.classes.cls_logits.weight)

    def found(logit):
        torch.nn.init.constant_(network.classes.cls_logits.bias, logit)
        return trained.evidence(network) | {"loss": 1}

    assert found(0)["variety"] == pytest.approx(1 / 3, abs=1e-3)
    assert objection(found(1.5), found(0)) is None and "collapsed" in objection(found(1.5), found(-2))


def test_after_an_objection_the_final_model_is_the_one_without_alignment(gen_da, folders, tmp_path, monkeypatch):
    monkeypatch.setattr(arm, "FEWEST_STEPS", 1)
    seen = iter([SOUND, SOUND | {"variety": 1.0}])
    monkeypatch.setattr(arm.Arm, "evidence", lambda self, network: next(seen, SOUND) if self.diet.aligned else SOUND)
    shown = gen_da("run arms=[source_only,self_trained] steps=10 batch=4 fid=off device=cpu", **folders(), out=tmp_path)
    assert "collapsed" in report_of(tmp_path)["checkpoint_rule"] and "collapsed" in shown.out
    final, plain = (tmp_path / folder / models.WEIGHTS for folder in ("task", "arms/source_only"))
    assert final.read_bytes() == plain.read_bytes()


@pytest.mark.parametrize("name", ["adabn", "dann"])
def test_a_rising_loss_on_the_source_does_not_count_against_the_targets_statistics(
    name, gen_da, folders, tmp_path, monkeypatch
):
    monkeypatch.setattr(arm, "FEWEST_STEPS", 1)
    seen = iter([dict(SOUND)])
    monkeypatch.setattr(arm.Arm, "evidence", lambda self, network: next(seen, SOUND | {"loss": 3.0}))
    gen_da(f"run arms=self_trained align={name} fallback=true steps=10 batch=4 fid=off", **folders(), out=tmp_path)
    assert ("loss on labelled images rose" in report_of(tmp_path)["checkpoint_rule"]) == (name == "dann")


def test_an_alignment_is_not_blamed_for_what_happened_before_it_began(gen_da, folders, tmp_path, monkeypatch):
    monkeypatch.setattr(arm, "FEWEST_STEPS", 1)
    seen = iter([SOUND | {"agreement": 0.4}])  # halfway, where self-training begins in so short a run

    def evidence(self, network):
        return SOUND if int(self.trainer.model.backbone.stages[0][1].num_batches_tracked) < 5 else next(seen, SOUND)

    monkeypatch.setattr(arm.Arm, "evidence", evidence)
    gen_da("run arms=self_trained steps=10 batch=4 fid=off device=cpu", **folders(), out=tmp_path)
    assert "no label-free check spoke against" in report_of(tmp_path)["checkpoint_rule"] and next(seen, None) is None


def blocks(height, width, side=48):
    """Twelve masked images, each of one rectangle."""
    masks = torch.zeros(12, side, side, dtype=torch.uint8)
    for index, mask in enumerate(masks):
        mask[10 + index // 2 :, 10 + index // 3 :][:height, :width] = 1
    return from_samples((Sample(0.1 + 0.8 * mask[None], mask=mask) for mask in masks), SPACES["segmentation"])


@pytest.mark.parametrize(
    ("shape", "factor"), [((28, 20), 1.4), ((20, 25), 0.8), ((10, 10), 1), ((22, 20), 1), ((30, 5), 1.5)]
)
def test_taller_shapes_are_measured_and_the_source_is_stretched_as_much(shape, factor):
    assert taller(blocks(20, 20), blocks(*shape)) == factor
    torch.manual_seed(0)
    moved, _ = warp(stack([blocks(16, 16)[11]] * 200), Augment(), factor)
    spot = moved.mask == 1
    assert (spot.any(2).sum(1) / spot.any(1).sum(1)).log().mean().exp() == pytest.approx(factor, abs=0.05)


@pytest.mark.parametrize(("more", "factor"), [("", 1.4), ("align=adabn", None)])
def test_only_the_default_recipes_aligned_arms_are_stretched(more, factor, gen_da, tmp_path):
    data = {"source": tmp_path / "source", "target": tmp_path / "target"}
    write_plain(blocks(20, 20), data["source"])
    write_plain(blocks(28, 20), data["target"])
    line = f"run {more} arms=[source_only,self_trained] task.backbone=small steps=1 batch=2 fid=off device=cpu"
    gen_da(line, **data, out=(out := tmp_path / "out"))
    assert [one.get("taller") for one in report_of(out)["arms"].values()] == [None, factor]
    # AdaBN, the default for these masks, changes statistics alone, so other weights come from the stretch.
    final, plain = (models.load_task(out / folder)[1].head[0].weight for folder in ("task", "arms/source_only"))
    assert torch.equal(final, plain) == (factor is None)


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
