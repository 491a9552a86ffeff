"""Runs a task model over a set."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

import torch
from torch import Tensor

from gen_da import models, ranks
from gen_da.clock import Clock
from gen_da.data import ImageSet, open_images, open_set
from gen_da.engine.hardware import Hardware
from gen_da.errors import InputError
from gen_da.job import check_out, claim
from gen_da.nn.pixels import with_channels
from gen_da.progress import progress, say
from gen_da.sample import Sample, stack
from gen_da.settings import Settings
from gen_da.stages.common import announced, in_window
from gen_da.task import Network, Task
from gen_da.threads import in_background


def predict(settings: Settings, clock: Clock) -> None:
    out, model = check_out(settings), settings.path("model")
    hardware = Hardware.choose(settings.device, settings.precision)
    task, network, card = models.load_task(model, settings.network)
    images = in_window(partial(open_images, settings.path("images")), card.window)
    if task.problem.labels.pose or task.problem.labels.boxes:  # head poses and COCO's ids come with the labels
        with suppress(InputError):
            labelled = open_set(settings.path("images"), task=task.problem.labels.task, window=images.window)
            images = labelled if labelled.names == images.names else images
    announced(settings, "images", images)
    inputs = {"images": images.digest, "model": models.fingerprint(model, "task")}
    with claim(out, {"command": "predict", "inputs": inputs}) as job:
        if not job.finished:
            results = predictions(task, network, images, hardware, settings.batch)
            if ranks.leading():
                task.write(out, images, (prediction for prediction, _ in results))
            deque(results, maxlen=0)  # the other processes do their part
            job.finish()
            say(f"Predictions for {len(images)} images are in {out}.")


def predictions(
    task: Task, network: Network, images: ImageSet, hardware: Hardware, batch: int | None = None
) -> Iterator[tuple[Tensor, Sample]]:
    """Each image's prediction beside its labels, in the set's order."""
    view, network = task.problem.view, hardware.place(network).eval()
    if task.problem.labels.pose and not images.labels.pose:
        say(f"The model can use head pose, which {images.path} does not give: it goes by the eye alone.")

    def batches() -> Iterator[list[int]]:
        for size, run in groupby(range(len(images)), lambda index: view.frame_size(*images.sizes[index].tolist())):
            indices = list(run)
            largest = max(size[0] * size[1], int(images.sizes[indices].prod(1).max()) // 16)
            count = batch or max(1, (2**21 if hardware.gpu else 2**18) // largest)
            yield from (indices[start : start + count] for start in range(0, len(indices), count))

    def read(indices: list[int]) -> tuple[list[Sample], Sample]:
        samples = [images[index] for index in indices]
        return samples, stack([view.frame(Sample(sample.image, pose=sample.pose)) for sample in samples])

    def own() -> Iterator[list[tuple[Tensor, Sample]]]:
        for samples, framed in in_background(read, ranks.share(batches()), ahead=2):
            image = hardware.images(with_channels(framed.image, task.problem.channels))
            sizes = [(sample.image.shape[1], sample.image.shape[2]) for sample in samples]
            with torch.no_grad(), hardware.autocast():
                results = task.predict(network, replace(framed.to(hardware.device), image=image), sizes)
            yield [(result, replace(one, image=torch.empty(0))) for result, one in zip(results, samples, strict=True)]

    with progress("predict", len(images)) as advance:
        for pairs in ranks.in_order(own()):
            yield from pairs
            advance(len(pairs))
