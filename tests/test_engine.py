import signal
from types import SimpleNamespace

import pytest
import torch
from tiny import CPU, tiny_fit, tiny_set
from torch import nn

from gen_da.engine import feed, loop
from gen_da.engine.checkpoints import Checkpoints
from gen_da.engine.feed import Feed
from gen_da.engine.muon import orthogonalised
from gen_da.engine.phase import Phase, Step, rate_factor
from gen_da.engine.trainer import Trainer
from gen_da.engine.view import View
from gen_da.errors import RunError
from gen_da.sample import Sample
from gen_da.settings import Optimizer

SILENT = SimpleNamespace(scalars=lambda values, step: None)


def line_fitter(broken_from=10**9, **timing):
    """Learns y = 3x from random x."""
    torch.manual_seed(0)
    model = nn.Linear(1, 1)

    def loss(step):
        error = (model(step.source.image) - 3 * step.source.image).square().mean()
        return {"error": error * (torch.nan if step.index >= broken_from else 1)}

    phase = Phase("line", loss, [model], Optimizer(rate=0.1), **timing)
    return Trainer(model, [phase], lambda index: Step(index, Sample(torch.randn(8, 1)), torch.empty(0)), CPU, 0)


def train(trainer, folder, steps=100):
    loop.train(trainer, steps, Checkpoints(folder), title="fit", log=SILENT, every=20)
    return trainer.average.weight.item()


def test_the_average_learns_and_the_callers_random_state_is_left_alone(tmp_path):
    trainer = line_fitter()
    state = torch.get_rng_state()
    assert train(trainer, tmp_path) == pytest.approx(3, abs=0.1)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("end", [b"", b"other bit"])
def test_a_damaged_checkpoint_costs_one_interval(end, tmp_path, capsys):
    wanted = train(line_fitter(), tmp_path)
    newest = sorted(tmp_path.iterdir())[-1]
    newest.write_bytes(newest.read_bytes()[:-9] + end)
    assert train(line_fitter(), tmp_path) == wanted
    assert "continuing from step 80" in capsys.readouterr().err


def test_divergence_names_the_loss_and_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(RunError, match=r"line/error is not finite.*step 40 is kept"):
        train(line_fitter(broken_from=50), tmp_path)
    done, state = Checkpoints(tmp_path).latest()
    assert done == 40 and all(value.isfinite().all() for value in state.values())


def test_a_phase_runs_only_when_it_is_due():
    trainer = line_fitter(start=0.2, stop=0.8, every=2, when=lambda step: step.index != 4)
    assert [index for index in range(10) if trainer.step(index, 10)] == [2, 6]


def test_a_phase_without_an_optimiser_gathers_statistics():
    norm = nn.BatchNorm1d(1, momentum=None)
    phase = Phase("statistics", lambda step: {"mean": norm(step.source.image).mean()}, [norm], None)
    Trainer(
        norm, [phase], lambda index: Step(index, Sample(torch.tensor([[1.0], [5.0]])), torch.empty(0)), CPU, 0
    ).step(0, 1)
    assert (norm.running_mean.item(), norm.weight.item()) == (3, 1)


def test_timing_a_method_does_not_change_what_it_learns():
    timed, plain = tiny_fit("simgan").trainer, tiny_fit("simgan").trainer
    assert loop.seconds_per_step(timed, 0) > 0
    for trainer in (timed, plain):
        for index in range(3):
            trainer.step(index, 3)
    torch.testing.assert_close(timed.state(), plain.state(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("schedule", "wanted"),
    [("constant", [1, 1, 1]), ("linear", [1, 1, 0.5]), ("cosine", [0.2, 0.5, 0.146447]), ("staircase", [1, 0.5, 0.25])],
)
def test_schedules(schedule, wanted):
    settings = Optimizer(schedule=schedule, interval=30)
    assert [rate_factor(settings, index, 100) for index in (0, 50, 75)] == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("view", [View((12, 12), True), View((8, 10), False), View((8, 10), False, 12)])
def test_streamed_batches_equal_held_ones_from_any_step(view, monkeypatch):
    images = tiny_set("segmentation")
    held = Feed(images, view, 5, CPU, 0, mirror=True)
    monkeypatch.setattr(feed, "HELD_BYTES", 0)
    streamed = Feed(images, view, 5, CPU, 0, mirror=True)
    for step in (7, 8, 0):
        ours, theirs = held(step), streamed(step)
        assert torch.equal(ours.image, theirs.image) and torch.equal(ours.mask, theirs.mask)
        assert ((ours.image[:, 0] > 0.45) == ours.mask).float().mean() > 0.95


def test_an_epoch_shows_each_image_once():
    images = tiny_set(None)
    batches = Feed(images, View((18, 22), True), 4, CPU, 0)
    epochs = [torch.cat([batches(step).image for step in range(start, start + 3)]).sum((1, 2, 3)) for start in (0, 3)]
    assert torch.equal(epochs[0].sort().values, epochs[1].sort().values) and len(epochs[0].unique()) == 12
    assert not torch.equal(*epochs)


@pytest.mark.parametrize("shape", [(16, 40), (40, 16), (16, 28)])
def test_muon_keeps_the_directions_of_a_gradient_and_evens_out_their_sizes(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ orthogonalised(matrix) @ right.T
    assert ((inner.diagonal() > 0.6) & (inner.diagonal() < 1.25)).all()
    torch.testing.assert_close(inner, inner.diagonal().diag(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_before_it_stops(stop, tmp_path):
    def watch(done):
        if done == 33:
            signal.raise_signal(stop)

    with pytest.raises(KeyboardInterrupt):
        loop.train(line_fitter(), 100, Checkpoints(tmp_path), title="fit", log=SILENT, watch=watch)
    assert Checkpoints(tmp_path).latest()[0] == 34
