"""The compositions: each runs as a whole, and its new piece does what its paper says."""

import json
import math
import shutil

import numpy as np
import pytest
import torch
from gen_da.downstream.align.attention import attention_distance
from gen_da.downstream.align.blend import information
from gen_da.downstream.align.regions import RegionCritic
from gen_da.translators.gram import MeanGrams
from gen_da.translators.graspgan import mask_loss
from PIL import Image
from scipy import stats
from sklearn.metrics import log_loss
from test_alignment import method_of
from tiny import OFFLINE, contents, report_of, stopped_at_first_checkpoint, tiny_arm, tiny_fit
from torch import nn

from gen_da import load, models
from gen_da.alignment import weighted_loss
from gen_da.data import from_samples
from gen_da.nn.adversary import Adversary
from gen_da.sample import IGNORE, LabelSpace, Sample
from gen_da.settings import Adversarial
from gen_da.task import Reading

QUICK = "fit.steps=2 train.steps=4 batch=4 fid=off arms=adapted device=cpu"
SUITS = {
    **dict.fromkeys(["dd_mrl", "pda", "splat"], "detection"),
    **dict.fromkeys(["generate_to_adapt", "daaa", "3catn", "sbada"], "classification"),
    **dict.fromkeys(["i2i_adapt", "fcan", "graspgan"], "segmentation"),
}


def negative(images, styles=None, reverse=False):
    return 1 - images if styles is None else torch.zeros_like(images) + styles.view(-1, 1, 1, 1)


def method(line, task="classification", translator="cyclegan"):
    """An alignment whose translator inverts, or fills each image with the number of its style; and a step."""
    trainer = tiny_arm(line, task, translator=translator).trainer
    object.__setattr__(method_of(trainer).student, "restyled", negative)
    step = trainer.batches(0)
    step.index, step.steps = 9, 10
    return method_of(trainer), step


def reading(rows):
    return Reading(rows[..., None, None], rows)


@pytest.mark.parametrize("name", SUITS)
def test_a_preset_runs_resumes_and_its_model_opens(name, gen_da, folders, tmp_path):
    data, line = folders(SUITS[name]), f"run experiment={name} {QUICK} {OFFLINE['gram'] * (name == 'fcan')}"
    gen_da(line, **data, out=tmp_path / "whole")
    report = report_of(tmp_path / "whole")
    again = json.loads(gen_da("score json=true", model=tmp_path / "whole" / "task", test=data["test"]).out)
    assert again["score"] == report["arms"]["adapted"]["score"]
    assert (tmp_path / "whole" / "translated").exists() == (name not in ("generate_to_adapt", "3catn", "i2i_adapt"))
    if name in ("sbada", "pda"):
        with stopped_at_first_checkpoint():
            for _ in range(2):
                gen_da(line, status=1, **data, checkpoint_every=2, out=tmp_path / "broken")
        gen_da(line, **data, out=tmp_path / "broken")
        weights = (contents(tmp_path / out / "task")[models.WEIGHTS] for out in ("whole", "broken"))
        assert len(set(weights)) == 1


def test_dd_mrl_tells_every_style_the_source_and_the_target_apart():
    domains, step = method("align=domains", translator="mixture")
    taught = domains.taught(step)
    assert step.shared["domains"].tolist() == [0, 1, 2, 0]
    assert torch.equal(taught.image[0], step.source.image[0]) and taught.image[1:3].mean((1, 2, 3)).tolist() == [0, 1]
    domains.critic = nn.Identity()
    ours, theirs = torch.randn(2, 4, 4).requires_grad_()
    losses = [
        log_loss(y, rows.double().softmax(1).detach(), labels=range(4))
        for y, rows in (([0, 1, 2, 0], ours), ([3] * 4, theirs))
    ]
    loss = domains.losses(step, reading(ours), taught, reading(theirs))["domains"]
    assert loss.item() == pytest.approx((3 * losses[0] + losses[1]) / 4, rel=1e-4)
    assert (torch.autograd.grad(loss, theirs)[0][:, 3] > 0).all()  # the features learn to look less like the target


def test_a_mixtures_members_have_their_own_constraints_and_can_be_asked_for():
    fit = tiny_fit("mixture", "experiment=dd_mrl")
    terms = {name for name in fit.trainer.step(0, 10) if name.endswith(("cycle", "identity"))}
    assert terms == {
        "colour_generator/identity",
        "reconstruction_generator/cycle",
        "both_generator/cycle",
        "both_generator/identity",
    }
    mixture, images = fit.trainer.average, torch.rand(3, 1, 18, 22)
    for at, (member, result) in enumerate(zip(mixture.parts, mixture.restyle(images, torch.arange(3)), strict=True)):
        torch.testing.assert_close(result, member.restyle(images)[at])


def test_pda_goes_through_the_translation_and_weighs_it_by_its_likeness():
    progressive, step = method("align=progressive")
    source, target = step.source, Sample(step.target)
    late = progressive.taught(step)
    assert torch.equal(late.image, 1 - source.image) and progressive.shown(step, target) is target
    torch.testing.assert_close(late.weight, progressive.likeness(late.image), atol=0.01, rtol=0)
    step.index = 0
    assert progressive.taught(step) is source and torch.equal(progressive.shown(step, target).image, late.image)
    task = tiny_arm("task.smoothing=0").recipe.task
    batch = Sample(torch.empty(2), label=torch.tensor([0, 0]), weight=torch.tensor([0.75, 0.25]))
    loss = weighted_loss(task, torch.tensor([[0.5, 0.5], [0.1, 0.9]]).log(), batch)
    assert loss.item() == pytest.approx(-0.75 * math.log(0.5) - 0.25 * math.log(0.1))


def test_pdas_critic_learns_which_images_are_the_targets():
    bright = from_samples([Sample(0.5 + 0.3 * torch.rand(3, 20, 24)) for _ in range(8)], LabelSpace())
    trainer = tiny_arm("align=progressive", translator="identity", target=bright).trainer
    for index in range(30):
        trainer.step(index, 1000)
    step = trainer.batches(0)
    assert method_of(trainer).likeness(step.target).mean() > method_of(trainer).likeness(step.source.image).mean() + 0.1


def test_splat_draws_a_translations_features_to_its_originals():
    pairs, step = method("align=pairs", "detection")
    taught = pairs.taught(step)
    assert torch.equal(taught.image[2:], 1 - taught.image[:2]) and torch.equal(taught.boxes[2:], taught.boxes[:2])
    features = torch.tensor([[2.0], [3.0]], requires_grad=True)
    (loss := pairs.own_losses(step, reading(features))["pairs"] / step.ramp).backward()
    assert loss.item() == pytest.approx(1 / 4, rel=1e-4) and features.grad[0] == 0


def test_generate_to_adapt_wants_the_sources_class_and_a_source_like_target():
    generate, step = method("align=generate align.generate.target=0.5 align.generate.withheld=0")
    step.source = Sample(step.source.image[:1], label=torch.tensor([1]))
    generate.judged = lambda images: (torch.tensor([9.0, 0.0]), torch.tensor([[0.25, 0.75], [1.0, 1.0]]).log())
    seen = []
    generate.generator.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, -3:].tolist()))
    losses = generate.losses(step, reading(torch.rand(1, 128)), None, reading(torch.rand(1, 128)))
    assert seen == [[0, 1, 0], [0, 0, 1]]
    assert [loss.item() for loss in losses.values()] == pytest.approx([-math.log(0.75), step.ramp * 0.5 * math.log(2)])


def test_daaa_compares_unit_attention_maps_and_teaches_soft_labels():
    maps = np.random.default_rng(0).normal(size=(4, 3, 5, 5))
    attention = (maps**2).sum(1).reshape(4, -1)
    attention /= np.linalg.norm(attention, axis=1, keepdims=True)
    wanted = ((attention[:2] - attention[2:]) ** 2).sum() / 2
    assert attention_distance([torch.tensor(maps)] * 2, 0).item() == pytest.approx(2 * wanted, rel=1e-4)
    teacher, step = method("align=self_training align.self_training.soft=true")
    step.shared["odds"], output = torch.tensor([[0.75, 0.25]]), torch.tensor([[0.4, 0.6]]).log()
    loss = teacher.losses(step, None, Sample(None, label=torch.tensor([0])), reading(output))["self_training"]
    assert loss.item() == pytest.approx(-0.75 * math.log(0.4) - 0.25 * math.log(0.6))


def test_3catns_features_must_come_back():
    cycle, step = method("align=feature_cycle align.feature_cycle.cycle=2", "gaze")
    cycle.into = lambda side, rows: rows + (3 if side == "target" else -1)
    cycle.critics.update(dict.fromkeys(cycle.critics, nn.Identity()))
    losses = cycle.losses(step, reading(torch.zeros(2, 1)), None, reading(torch.zeros(2, 1)))
    assert losses["feature_cycle"] == 2 * (4 + 4) and losses["feature_translation"] == (3 - 1) ** 2 + (-1 - 1) ** 2


def test_sbadas_class_survives_the_round_trip_in_place_of_the_pixels():
    fit = tiny_fit("cyclegan", "experiment=sbada translator.noise=0")
    task, judge = fit.workshop.judge
    source, translator = fit.trainer.batches(0).source, fit.trainer.model
    returned = translator.restore(translator.restyle(source.image)).expand(-1, 3, -1, -1)
    wanted = task.loss(judge.eval()(returned), source) * fit.card.settings["content"]["class_cycle"]
    losses = fit.trainer.step(0, 10)
    assert losses["generator/class_cycle"].item() == pytest.approx(wanted.item(), rel=1e-4)
    assert "generator/cycle" not in losses


def test_sbadas_blend_goes_to_the_more_telling_classifier():
    probabilities = torch.tensor([[0.9, 0.1], [0.3, 0.7]])
    wanted = stats.entropy([0.6, 0.4]) - stats.entropy(probabilities, axis=1).mean()
    assert information(probabilities).item() == pytest.approx(wanted, rel=1e-5)
    blend, step = method("align=blend")
    blended, vague = blend.delivered()[0], torch.full((2, 2), 0.5)
    for opinions, share in (((vague, probabilities), 1), ((probabilities, vague), 0)):
        blend.informations.zero_()
        blended.opinions = lambda image, opinions=opinions: (None, *opinions)
        blend.phases()[1].loss(step)
        assert blended.share == share
        torch.testing.assert_close(blended(step.target).exp(), probabilities)


def test_each_attribute_has_its_own_critic():
    adversary = Adversary(nn.Identity(), Adversarial(loss="least_squares"), (2, 2, 1, 1))
    logits = torch.tensor([[1.0, 3.0], [5.0, 2.0]])[..., None, None]
    assert adversary.fool(logits, torch.tensor([1, 0])) == ((3 - 1) ** 2 + (5 - 1) ** 2) / 2


def test_attributes_come_from_sub_folders_and_can_be_asked_for(gen_da, folders, tmp_path):
    source, random = folders()["source"], np.random.default_rng(0)
    for name, level in (("Day", 200), ("night", 10)):
        (tmp_path / "target" / name).mkdir(parents=True)
        for number in range(6):
            Image.fromarray(random.integers(level, level + 40, (18, 22), np.uint8)).save(
                tmp_path / f"target/{name}/{number}.png"
            )
    line = "fit experiment=attribute_cyclegan steps=60 batch=4 translator.generator.width=8 translator.cycle=0.1"
    gen_da(line, source=source, target=tmp_path / "target", out=(model := tmp_path / "fit"))
    means = {}
    for style in ("day", "night"):
        gen_da("translate", model=model, source=source, style=style, out=tmp_path / style)
        means[style] = np.mean([np.array(Image.open(file)) for file in (tmp_path / style / "images").iterdir()])
    assert means["day"] > means["night"] + 60
    day, night = (load(model, style=style)(torch.rand(4, 1, 18, 22)).mean() for style in ("Day", "night"))
    assert day > night + 0.2
    assert "Day, night" in gen_da("translate style=dusk", 2, model=model, source=source, out=tmp_path / "x").err
    assert "sub-folders" in gen_da(line, 2, source=source, target=tmp_path / "target/night", out=tmp_path / "x").err
    shutil.move(tmp_path / "target/night", tmp_path / "target/Left")
    assert "is a class" in gen_da(line, 2, source=source, target=tmp_path / "target", out=tmp_path / "x").err


def test_i2i_adapt_rebuilds_translates_and_returns():
    latent, step = method("align=latent align.latent.reconstruction=1 align.latent.cycle=1")
    latent.decoded = lambda side, reading: torch.full_like(step.target, 0.25 if side == "source" else 0.5)
    step.source = Sample(torch.zeros_like(step.target), label=step.source.label)
    losses = latent.losses(step, None, Sample(torch.ones_like(step.target)), None)
    assert losses["reconstruction"] == losses["cycle"] == 2 * (0.25 + 0.5)  # on the scale of [-1, 1]
    network, settings = latent.student.network.eval(), latent.settings
    wanted = latent.student.task.loss(network(step.shared["as_target"]), step.source) * settings.translated_task
    assert losses["translated_task"].item() == pytest.approx(step.ramp * wanted.item(), rel=1e-4)


def test_fcan_aims_at_the_mean_gram_matrix_and_judges_at_each_dilation():
    features, means = np.random.default_rng(0).normal(size=(6, 2, 3, 3)).astype(np.float32), MeanGrams([2])
    for index, batch in enumerate(torch.tensor(features).split(2)):
        (mean,) = means([batch], index)
    np.testing.assert_allclose(mean, np.einsum("nayx,nbyx->ab", features, features) / 54, atol=1e-5)
    maps = torch.rand(1, 2, 11, 11, requires_grad=True)
    RegionCritic(2, 4, (1, 4))(maps)[0, 0, 5, 5].backward()
    assert maps.grad[0, 0, 5].nonzero().flatten().tolist() == [1, 4, 5, 6, 9]


def test_graspgan_draws_the_masks_and_keeps_the_domains_statistics_apart():
    mask = torch.tensor([[[0, 1, IGNORE]]], dtype=torch.uint8)
    drawn = torch.tensor([[1.0, 0.5, 7], [0, 0, 7]]).view(1, 2, 1, 3)
    assert mask_loss(drawn, Sample(None, mask=mask)).item() == pytest.approx((0.25 + 1) / 3)
    assert len(tiny_fit("graspgan", size=(32, 32)).trainer.phases[1].trains[0].critic.scales) == 3

    def supervised(apart, brightness):
        trainer = tiny_arm(f"align=[adabn,dann] align.adabn.apart={apart}").trainer
        batches = trainer.batches
        trainer.batches = lambda index: type(step := batches(index))(index, step.source, brightness * step.target)
        return trainer.step(0, 10)["task/supervised"]

    assert supervised(True, 1) == supervised(True, 0.2) and supervised(False, 1) != supervised(False, 0.2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train target={target} align=pairs", "needs a translator"),
        ("run target={target} align=blend", "two-way"),
        ("run target={target} align=[pairs,domains]", "Give one"),
        ("run target={target} experiment=splat arms=self_trained", "without a translator"),
        ("run target={target} experiment=3catn arms=translated", "translator=none"),
        ("run target={target} translator=none joint=true", "name none"),
        ("fit target={target} experiment=generate_to_adapt", "name none"),
        ("fit target={target} translator.content.class_cycle=1", "two-way"),
    ],
)
def test_parts_that_do_not_go_together_say_so(line, message, gen_da, folders, tmp_path):
    data = folders()
    assert message in gen_da(line.format(**data), status=2, source=data["source"], out=tmp_path / "out").err
    assert not (tmp_path / "out").exists()
