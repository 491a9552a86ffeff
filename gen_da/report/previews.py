"""What TensorBoard shows of a model at work."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from gen_da.data import Images, spread
from gen_da.engine.hardware import Hardware
from gen_da.engine.view import shrunk
from gen_da.nn.pixels import resize, with_channels
from gen_da.report import pictures
from gen_da.report.board import Board
from gen_da.report.overlay import overlaid
from gen_da.restyle import Restyler
from gen_da.sample import Sample
from gen_da.task import Network, Task

SIDE = 512
EMBEDDED = 200  # images from each set


def translator_previews(restyler: Restyler, source: Images, target: Images) -> dict[str, Tensor]:
    """The same images at every step, through the code that `translate` uses."""
    translator = restyler.translator
    count = pictures.columns_for(translator.context.frame)

    def shown(images: Images, index: int) -> Tensor:
        image = images[index].image
        return resize(image[None], shrunk(image.shape[1], image.shape[2], restyler.resolution))[0, :, :SIDE, :SIDE]

    chosen = spread(source, count)
    keys = [(int(source.digests[index]), 0) for index in chosen]
    rows = {"source": [shown(source, index) for index in chosen]}
    rows["translated"] = restyler.each(rows["source"], keys)
    if translator.two_way:
        rows["reconstruction"] = replace(restyler, reverse=True).each(rows["translated"], keys)
    rows["target"] = [shown(target, index) for index in spread(target, count)]
    with torch.no_grad(), restyler.hardware.seeded(0):
        rows |= {name: list(batch) for name, batch in translator.samples(count).items()}
    return {name: pictures.strip(images, rows["source"][0].shape[1:]) for name, images in rows.items()}


def _framed(task: Task, images: Images, index: int, hardware: Hardware) -> Tensor:
    image = task.problem.view.frame(Sample(images[index].image)).image[None, :, :SIDE, :SIDE]
    return hardware.images(with_channels(image, task.problem.channels))


@torch.no_grad()
def predicted(task: Task, network: Network, images: Images, index: int, hardware: Hardware) -> Sample:
    """An image at the network's scale, with the label that the network gives it."""
    image = _framed(task, images, index, hardware)
    with hardware.autocast():
        return task.pseudo_labelled(network(image), Sample(image)).map(lambda values: values[0].cpu())


def show_predictions(board: Board, task: Task, network: Network, target: Images, hardware: Hardware, step: int) -> None:
    chosen = spread(target, pictures.columns_for(task.problem.view.size))
    drawn = [overlaid(predicted(task, network, target, index, hardware), task.problem.labels) for index in chosen]
    board.images({"target_predictions": pictures.strip(drawn, drawn[0].shape[1:])}, step)


@torch.no_grad()
def show_embedding(board: Board, task: Task, network: Network, sets: Mapping[str, Images], hardware: Hardware) -> None:
    """The network's mean feature for images of each set, named by their set."""
    height, width = task.problem.view.size
    count = max(8, min(EMBEDDED, 2**18 // (height * width)))
    rows, names = [], []
    for name, images in sets.items():
        crops = torch.cat([_framed(task, images, at, hardware)[..., :height, :width] for at in spread(images, count)])
        with hardware.autocast():
            rows.append(network.read(crops).features.float().mean((2, 3)).cpu())
        names += [name] * len(crops)
    board.embedding(torch.cat(rows), names)
