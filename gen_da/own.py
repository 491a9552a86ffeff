"""The user's own module as the task network."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from gen_da.errors import InputError
from gen_da.nn.pixels import resize
from gen_da.task import Network, Reading, Task

OWN = "own"  # its name as a backbone


def _contiguous(layer: nn.Module, inputs: object, output: Tensor) -> Tensor:
    """Training uses channels_last, on which the common `x.view(len(x), -1)` fails."""
    return output.contiguous()


class OwnNetwork(Network):
    """A copy of the module. Its features are whatever its last linear or convolutional layer reads."""

    def __init__(self, module: nn.Module, task: Task) -> None:
        super().__init__()
        if task.problem.labels.boxes:
            raise InputError("network= cannot be a detector. Give its backbone as task.backbone= and task.weights=.")
        self.backbone, self.spatial = deepcopy(module).cpu(), task.problem.labels.masks
        for layer in self.backbone.modules():
            if isinstance(layer, nn.Conv2d):
                layer.register_forward_hook(_contiguous)
        shape = 2, task.problem.channels, *task.problem.view.size
        wanted = (2, task.outputs, *shape[2:]) if self.spatial else (2, task.outputs)
        try:
            with torch.no_grad():
                features, output, _ = self.eval().read(torch.zeros(shape))
        except (RuntimeError, IndexError) as error:
            raise InputError(f"network= fails on images of the shape {shape}: {error}") from error
        if output.shape != wanted:
            raise InputError(f"network= gives the shape {tuple(output.shape)}, and the labels need {wanted}.")
        self.width = features.shape[1]
        self.train()

    def read(self, image: Tensor, pose: Tensor | None = None) -> Reading:
        seen: list[Tensor] = []
        last = [layer for layer in self.backbone.modules() if isinstance(layer, nn.Linear | nn.Conv2d)][-1]
        with last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            output = self.backbone(image.contiguous())
        output = output["out"] if isinstance(output, dict) else output  # as torchvision's segmenters give it
        features = seen[-1] if seen[-1].ndim == 4 else seen[-1].flatten(1)[..., None, None]
        return Reading(features, resize(output, image.shape[2:]) if self.spatial and output.ndim == 4 else output)
