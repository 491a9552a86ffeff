"""The training loop: progress, logging, checkpoints, resuming, and turning seconds into steps."""

import math
import signal
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Protocol

import torch
from torch import Tensor

from gen_da import ranks
from gen_da.engine.checkpoints import Checkpoints
from gen_da.engine.together import Together
from gen_da.engine.trainer import Trainer
from gen_da.errors import RunError
from gen_da.progress import progress, say

CHECKPOINT_SECONDS = 60
CLOSING_SECONDS = 0.5  # for saving the model and leaving
PREVIEWS = 10


class Log(Protocol):
    def scalars(self, values: dict[str, float], step: int) -> None: ...


def previewing(done: int, steps: int) -> bool:
    return done % min(5000, math.ceil(steps / PREVIEWS)) == 0 or done == steps


@contextmanager
def _deferred_stop() -> Iterator[list[int]]:
    """Within this block a first Ctrl-C or SIGTERM is only noted in the list. A second one stops at once."""
    heard: list[int] = []

    def note(number: int, frame: object) -> None:
        if heard:
            raise KeyboardInterrupt
        heard.append(number)

    stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, note) for number in stops}
    try:
        yield heard
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if heard:
        raise KeyboardInterrupt


def train(
    trainer: Trainer | Together,
    steps: int,
    checkpoints: Checkpoints,
    *,
    title: str,
    log: Log,
    every: int | None = None,
    watch: Callable[[int], None] = lambda done: None,
) -> None:
    """Train until `steps` are done, carrying on from the newest sound checkpoint.

    `every` is the steps between checkpoints. `watch` is called after each step, before any checkpoint of it.
    """
    done = 0
    ranks.gathered(None)  # the leader may still be writing
    if latest := checkpoints.latest():
        done = latest[0]
        trainer.restore(latest[1])
        if done < steps:
            say(f"{title}: continuing from step {done}.")
    log_every = min(100, math.ceil(steps / 50))
    pending: dict[str, list[Tensor]] = {}
    saved, saved_at = done, time.monotonic()

    def diverged(what: str) -> RunError:
        kept = f"The checkpoint of step {saved} is kept" if saved else "No checkpoint had been saved"
        return RunError(f"{title} diverged: {what} is not finite by step {done}. {kept}. Try a lower optimizer.rate.")

    with trainer.hardware.seeded(0), progress(title, steps, done) as advance, _deferred_stop() as stops:
        while done < steps and not (stops and saved == done):
            for name, loss in trainer.step(done, steps).items():
                pending.setdefault(name, []).append(loss)
            done += 1
            advance(1)
            overdue = time.monotonic() - saved_at > CHECKPOINT_SECONDS
            saving = done == steps or bool(stops) or (done % every == 0 if every else overdue)
            if saving or done % log_every == 0 or previewing(done, steps):
                means = {name: torch.stack(values).mean().item() for name, values in pending.items()}
                pending.clear()
                if broken := [name for name, mean in means.items() if not math.isfinite(mean)]:
                    raise diverged(f"the loss {broken[0]}")
                log.scalars(means, done)
            watch(done)
            if saving:
                state = trainer.state()
                if not torch.stack([tensor.isfinite().all().cpu() for tensor in state.values()]).all():
                    raise diverged("a weight")
                if ranks.leading():
                    checkpoints.save(done, state)
                saved, saved_at = done, time.monotonic()


def steps_within(seconds: float, step_seconds: float) -> int:
    return max(1, int((0.98 * seconds - CLOSING_SECONDS) / step_seconds))


def seconds_per_step(trainer: Trainer, seconds: float) -> float:
    """Time each stretch of a run that is to take `seconds`, then put the trainer back as it was."""
    allowance = min(6.0, max(0.5, 0.04 * seconds))
    before = {name: tensor.clone() for name, tensor in trainer.state().items()}
    edges = sorted({0.0, 1.0, *(edge for phase in trainer.phases for edge in (phase.start, phase.stop))})
    cycle = math.lcm(*(phase.every for phase in trainer.phases))
    nominal, total = 10**9, 0.0

    def timed(first: int) -> float:
        start = time.perf_counter()
        for index in range(first, first + cycle):
            trainer.step(index, nominal)
        trainer.hardware.wait()
        return (time.perf_counter() - start) / cycle

    with trainer.hardware.seeded(0):
        for start, stop in pairwise(edges):
            first = math.ceil(start * nominal)
            times = [timed(first)]
            deadline = time.perf_counter() + allowance * (stop - start)
            while len(times) < 2 or ranks.agreed(time.perf_counter() < deadline):
                times.append(timed(first + len(times) * cycle))
            # The early steps pay for choosing kernels and growing the allocator.
            total += statistics.fmean(times[max(1, len(times) // 3) :]) * (stop - start)
    trainer.restore(before)
    return total
