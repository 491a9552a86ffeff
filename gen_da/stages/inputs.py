"""The sets of a run, opened and checked against one another, and the arms that they allow."""

from dataclasses import dataclass
from functools import partial
from typing import get_args

import numpy as np

from gen_da import plugins, ranks
from gen_da.data import ImageSet, Unlabelled, open_unlabelled
from gen_da.data.download import download
from gen_da.errors import InputError
from gen_da.progress import say
from gen_da.settings import Arm as Name
from gen_da.settings import Settings
from gen_da.stages.common import announced, open_labelled

ORDER: tuple[Name, ...] = get_args(Name)
FINAL: tuple[Name, ...] = ("adapted", "translated", "self_trained", "source_only")  # the first one trained is in task/
TRANSLATED, ALIGNED = {"translated", "adapted"}, {"self_trained", "adapted"}


@dataclass(frozen=True)
class Data:
    source: ImageSet
    target: Unlabelled
    test: ImageSet | None = None
    oracle: ImageSet | None = None
    notes: tuple[str, ...] = ()

    @property
    def digests(self) -> dict[str, str | None]:
        return {key: images and images.digest for key, images in vars(self).items() if key != "notes"}


def open_data(settings: Settings) -> Data:
    settings.path("target")
    for folder, name in settings.download.items():
        ranks.by_leader(partial(download, name, folder))
    source = open_labelled(settings, "source", settings.task.name)
    target = open_unlabelled(settings.path("target"))
    announced(settings, "target", target)
    test, oracle = (
        open_labelled(settings, key, source.labels.task, target.window).relabel(source.labels) if path else None
        for key, path in (("test", settings.test), ("oracle", settings.oracle))
    )
    notes = []
    if test and (leaked := np.isin(test.digests, source.digests)).any():
        first = test.names[int(leaked.argmax())]
        found = f"{leaked.sum()} of the {len(test)} test images, such as {first}, are in the source"
        notes.append(f"{found}, so the scores are inflated." if leaked.all() else f"{found}, and are not scored.")
        test = test if leaked.all() else test.subset(np.flatnonzero(~leaked).tolist())
    if test and oracle and (count := np.isin(test.digests, oracle.digests).sum()):
        notes.append(f"{count} of the {len(test)} test images are in oracle=, so the oracle's score is inflated.")
    for note in notes:
        say(note)
    return Data(source, target, test, oracle, tuple(notes))


def needs_translator(settings: Settings) -> str | None:
    return next((method for method in settings.align.name or () if plugins.load("align", method).restyles), None)


def chosen_arms(settings: Settings, data: Data) -> list[Name]:
    lacking: dict[str, str] = (
        dict.fromkeys(ALIGNED, "an alignment, and align=none") if settings.align.name == () else {}
    )
    if settings.translator.name is None:
        lacking["translated"] = "a translator, and translator=none"
    if method := needs_translator(settings):
        lacking["self_trained"] = f"an alignment that works without a translator, and align={method}"
    if not (data.oracle and data.test):
        lacking["oracle"] = "oracle= (labelled target images) and test="
    if settings.arms is None:
        if settings.translator.name is None:
            lacking["self_trained"] = "to differ from adapted"
        return [arm for arm in ORDER if arm not in lacking] if data.test else [a for a in FINAL if a not in lacking][:1]
    for arm in settings.arms:
        if arm in lacking:
            raise InputError(f"arms= names {arm}, which needs {lacking[arm]}.")
    return [arm for arm in ORDER if arm in settings.arms]
