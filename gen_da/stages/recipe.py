"""What the arms of a run have in common: the network, its first weights and its supervised training."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from gen_da import models, plugins, sizing
from gen_da.alignment import Alignment, Student
from gen_da.data import Images, ImageSet, Unlabelled
from gen_da.engine.feed import Feed
from gen_da.engine.hardware import Hardware
from gen_da.engine.seeds import derive
from gen_da.errors import InputError
from gen_da.job import Job
from gen_da.own import OWN, OwnNetwork
from gen_da.settings import Settings, merged, plain
from gen_da.stages.common import build_task, schedule, task_name
from gen_da.task import Network, Problem
from gen_da.translator import Translator

# In place of self-training alone. With boxes, or a mask of one thin or faint class, what a teacher misses is soon
# taught as background.
DEFAULT_ALIGN = {"binary_masks": ("adabn",), "boxes": ("adabn", "self_training")}

VIEWS = 96  # that stand for a set's features


class Recipe:
    """The target gives its channels, scale and intensity window. Only alignment sees its pixels."""

    def __init__(
        self,
        settings: Settings,
        source: ImageSet,
        target: Unlabelled | None,
        hardware: Hardware,
        translator: models.TranslatorCard | None = None,
        aligning: bool = False,
    ) -> None:
        """`translator` is one that will restyle the source on the fly, and stands in for the target.

        With `aligning`, an alignment that the settings leave unsaid follows from the data.
        """
        self.settings, self.target, self.hardware = settings, target, hardware
        self.view = view = sizing.task_view(settings.train, source, target, hardware)
        self.batch = sizing.task_batch(settings.train, view, hardware)
        effort = sizing.effort(settings, settings.train, hardware)
        channels = target.channels if target else translator.context.target_channels if translator else 1
        problem = Problem(source.labels, max(source.channels, channels), view, min(effort, 2))
        own = settings.network is not None
        choice = replace(settings.task, options=settings.task.options | {"backbone": OWN}) if own else settings.task
        self.task = build_task(choice, source, problem, sees=view.frame_size(*sizing.typical_size(source)))
        with hardware.seeded(derive(settings.seed, "task")):
            self._untrained = OwnNetwork(settings.network, self.task) if own else self.task.network()
        self.pretrained = self.task.is_pretrained(self._untrained)
        window = translator.target_window if translator else source.window if source.made_by else None
        name = str(task_name(settings.task, source))
        self.card = models.TaskCard(
            name, plain(self.task.settings), self.task.problem, target.window if target else window
        )
        self.cases = cases = sizing.task_cases(source, view, target)
        align, student = settings.align, Student(self.task, self._untrained, self.batch)
        if aligning and align.name is None:
            preferred = next((DEFAULT_ALIGN[case] for case in cases if case in DEFAULT_ALIGN), ())
            suited = tuple(one for one in preferred if not plugins.load("align", one).objection(student))
            align = replace(align, name=suited or ("self_training",))
        if unused := sorted(set(align.options) - set(align.name or ())):
            raise InputError(f"align.{unused[0]}.KEY= is for a method which align= does not name.")
        self.methods = {choice.name: plugins.resolve("align", choice, cases) for choice in align.each()}
        for method, (plugin, _) in self.methods.items():
            if objection := plugin.objection(student):
                raise InputError(f"align={method} does not suit {name} on {self.task.settings.backbone}: {objection}.")
        restyling = [str(method) for method, (plugin, _) in self.methods.items() if plugin.restyles]
        if len(restyling) > 1:
            raise InputError(f"align={' and '.join(restyling)} each decide which translations are learned. Give one.")
        self.restyling = next(iter(restyling), None)  # the method that uses the translator itself
        self.recipe: dict[str, Any] = {
            "task": {"name": name, **self.card.settings},
            "align": {method: plain(options) for method, (_, options) in self.methods.items()},
            "train": {**schedule(view, self.batch, settings.train.steps), "effort": effort},
        }

    def check_translator(self, translator: Translator | None) -> None:
        if self.restyling and translator is None:
            raise InputError(f"align={self.restyling} needs a translator: use run, or give train model= or joint=true.")
        if self.restyling and translator and self.methods[self.restyling][0].two_way and not translator.two_way:
            raise InputError(f"align={self.restyling} needs a two-way translator, such as cyclegan.")

    def network(self) -> Network:
        return deepcopy(self._untrained)

    def feed(self, images: Images, role: str, batch: int | None = None, hold: bool = True) -> Feed:
        focus = self.task.focus(images) if isinstance(images, ImageSet) else None
        seed, channels = derive(self.settings.seed, "train", role), self.task.problem.channels
        return Feed(
            images, self.view, batch or self.batch, self.hardware, seed, channels=channels, focus=focus, hold=hold
        )

    @torch.no_grad()
    def features(self, images: Images) -> Tensor:
        """What the untrained backbone makes of some training views. Sets of the same sizes give the same places."""
        backbone, batch = self.hardware.place(self.network()).backbone.eval(), min(self.batch, 16)
        seed, channels = derive(self.settings.seed, "features"), self.task.problem.channels
        feed = Feed(images, self.view, batch, self.hardware, seed, channels=channels, hold=False)
        with self.hardware.autocast():
            maps = (backbone(feed(index).image)[-1] for index in range(-(-VIEWS // batch)))
            return torch.cat([values.float().mean((2, 3)) for values in maps]).cpu()

    def alignments(self, student: Student) -> dict[str, Alignment]:
        with self.hardware.seeded(derive(self.settings.seed, "align")):
            return {str(name): plugin(options, student) for name, (plugin, options) in self.methods.items()}

    def configure(self, job: Job, steps: int) -> None:
        job.configure(merged(self.recipe, {"train": {"steps": steps}}))
