"""Trains a task network."""

from gen_da import models
from gen_da.clock import Clock
from gen_da.data import open_unlabelled
from gen_da.engine import loop
from gen_da.engine.hardware import Hardware
from gen_da.errors import InputError
from gen_da.job import check_out, claim
from gen_da.progress import say
from gen_da.report.board import announce
from gen_da.settings import Settings
from gen_da.stages.arm import Arm, Diet, sound
from gen_da.stages.common import announce_length, announced, check_geometry, open_labelled, provenance
from gen_da.stages.recipe import Recipe


def train(settings: Settings, clock: Clock) -> None:
    out, hardware = check_out(settings), Hardware.choose(settings.device, settings.precision)
    if settings.target is None and (settings.align.name or settings.joint):
        raise InputError(
            f"{'joint' if settings.joint else 'align'}= learns from the target's images, so it needs target=."
        )
    if settings.joint and settings.model:
        raise InputError("model= restyles with a frozen translator, and joint=true trains a new one. Give one of them.")
    frozen = models.load_translator(settings.model) if settings.model else None
    card = frozen[1] if frozen else None
    source, target = open_labelled(settings, "source", settings.task.name, card.source_window if card else None), None
    if settings.target is not None:
        target = open_unlabelled(settings.target)
        announced(settings, "target", target)
    if frozen:
        check_geometry(frozen[1].name, type(frozen[0]), source)
    recipe = Recipe(settings, source, target, hardware, card)
    images, aligned = sound(source, "train") if settings.survival else source, bool(recipe.methods)
    arm = Arm(
        recipe,
        Diet(images, frozen, settings.joint, aligned=aligned, guarded=aligned and bool(settings.fallback)),
        "train",
    )
    inputs = {
        "source": images.digest,
        "target": target.digest if target else None,
        "model": settings.model and models.fingerprint(settings.model, "translator"),
    }
    choices = {key: getattr(settings, key) for key in ("budget", "seed", "fallback")}
    identity = {"command": "train", "inputs": inputs, **choices, **recipe.recipe, **(arm.fit.recipe if arm.fit else {})}
    with claim(out, identity) as job:
        if job.finished:
            return
        job.configure(provenance(settings, "train"))
        announce(out)
        announce_length(settings, settings.train)
        fit_steps, fit_seconds = arm.fit.joint_steps(job, clock, arms=1, others=1 + aligned) if arm.fit else (0, 0.0)

        def affordable() -> int:
            step_seconds = loop.seconds_per_step(arm.trainer, clock.left)
            return loop.steps_within(clock.left - fit_seconds, step_seconds)

        arm, _ = arm.run(job, out, settings.train.steps or job.once("train.steps", affordable), fit_steps)
        if arm.fit:
            arm.fit.save(out / "translator", fit_steps)
        job.finish()
        say(f"The model is in {out}.")
