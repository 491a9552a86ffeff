"""Tiny seeded data sets, and the methods built on them."""

import json
from unittest.mock import patch

import torch

from gen_da.arguments import parse
from gen_da.data import from_samples, unlabelled
from gen_da.engine.checkpoints import Checkpoints
from gen_da.engine.hardware import Hardware
from gen_da.sample import LabelSpace, Sample
from gen_da.stages.arm import Arm, Diet
from gen_da.stages.fit import Fit
from gen_da.stages.recipe import Recipe

CPU = Hardware(torch.device("cpu"))
SPACES = {
    None: LabelSpace(),
    "classification": LabelSpace("classification", ("left", "right"), foreground=True),
    "segmentation": LabelSpace("segmentation", ("ground", "spot")),
    "detection": LabelSpace("detection", ("left", "right")),
    "gaze": LabelSpace("gaze", columns=("pitch", "yaw"), pose=True),
    "regression": LabelSpace("regression", columns=("height",)),
}
# What lets a translator train with no download.
OFFLINE = dict.fromkeys(("dcan", "gram"), "translator.pretrained=false")


def tiny_set(task, shape=(1, 18, 22), count=12, seed=0):
    """Noisy images with one bright square, whose place is the label."""
    random = torch.Generator().manual_seed(seed)
    _, height, width = shape
    samples = []
    for index in range(count):
        top, left = int(torch.randint(height - 6, (), generator=random)), (width - 7 if index % 2 else 1)
        spot = torch.zeros(height, width, dtype=torch.bool)
        spot[top : top + 6, left : left + 6] = True
        labels = {
            None: {},
            "classification": {"label": torch.tensor(index % 2), "foreground": spot},
            "segmentation": {"mask": spot.byte()},
            "detection": {"boxes": torch.tensor([[left, top, left + 6.0, top + 6, index % 2]])},
            "gaze": {"vector": torch.tensor([0.3 - top / 20, 0.4 - left / 20]), "pose": torch.tensor([0.1, -0.2])},
            "regression": {"vector": torch.tensor([1000.0 + 10 * top])},
        }[task]
        samples.append(Sample(0.3 * torch.rand(shape, generator=random) + 0.6 * spot, **labels))
    return from_samples(samples, SPACES[task])


def settings_for(line=""):
    return parse("run", ["source=a", "target=b", "out=c", "batch=4", *line.split()])


def tiny_fit(name, line="", task="classification", channels=(1, 3), size=(18, 22), hardware=CPU):
    source, target = tiny_set(task, (channels[0], *size)), unlabelled(tiny_set(None, (channels[1], *size), seed=1))
    return Fit(settings_for(f"translator={name} {OFFLINE.get(name, '')} {line}"), source, target, hardware)


def tiny_arm(line="", task="classification", hardware=CPU, target=None, translator=None, **diet):
    settings, source = settings_for(line), tiny_set(task)
    recipe = Recipe(settings, source, unlabelled(target or tiny_set(None, (3, 20, 24), seed=1)), hardware)
    if translator or recipe.restyling:
        fit = tiny_fit(translator or "cyclegan", task=task)
        diet["frozen"] = fit.trainer.average, fit.card
    return Arm(recipe, Diet(source, joint=settings.joint, aligned=bool(recipe.methods), **diet), "arm")


def report_of(out):
    return json.loads((out / "report.json").read_text())


def contents(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def stopped_at_first_checkpoint():
    """Within this block, Ctrl-C follows the first checkpoint."""
    save = Checkpoints.save

    def save_and_stop(self, done, state):
        save(self, done, state)
        raise KeyboardInterrupt

    return patch.object(Checkpoints, "save", save_and_stop)
