"""The contract of a task plug-in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from gen_da.data import ImageSet
from gen_da.engine.feed import Focus
from gen_da.engine.phase import Phase, Step
from gen_da.engine.view import View
from gen_da.nn.augment import recolour, warp
from gen_da.nn.backbones import Timm
from gen_da.sample import LabelSpace, Sample
from gen_da.settings import Augment, Optimizer, Options, Weight

REGIONS = 6  # along each side of a feature map


@dataclass(frozen=True, kw_only=True)
class TaskSettings(Options):
    backbone: str = "auto"  # a timm name, "small" or "lenet"; "auto" is small for small images, else ResNet-18
    pretrained: bool = True
    weights: Path | None = None  # the backbone's, in place of a download
    backbone_rate: Weight = 0.3  # the factor on a pretrained backbone's learning rate
    optimizer: Optimizer = Optimizer()
    augment: Augment = Augment()


@dataclass(frozen=True)
class Problem:
    """What a task's network is built from, besides its settings. It is stored with the model."""

    labels: LabelSpace
    channels: int
    view: View
    widen: float = 1  # the factor on the widths of networks that are not pretrained
    centre: tuple[float, ...] = ()  # the mean and deviation of the training labels' vectors
    spread: tuple[float, ...] = ()


class Reading(NamedTuple):
    features: Tensor  # N x width x H x W: what the last layer reads. It is 1 x 1 for one answer per image
    output: Tensor  # what the task's loss reads
    maps: tuple[Tensor, ...] = ()  # for alignment: the backbone's last activations at each scale, the finest first

    def rows(self, of: Tensor | None = None) -> Tensor:
        """The features, or values shaped like the output, with one row for each image or each region of it."""
        values = (self.features if of is None else of).float()
        grid = min(REGIONS, *self.features.shape[2:])
        return values if values.ndim == 2 else adaptive_avg_pool2d(values, grid).movedim(1, -1).flatten(0, 2)


class Network(nn.Module):
    """A task network. A row of `pose` that is NaN stands for an image without one."""

    backbone: nn.Module
    width: int  # of its features

    def read(self, image: Tensor, pose: Tensor | None = None) -> Reading:
        raise NotImplementedError

    def forward(self, image: Tensor, pose: Tensor | None = None) -> Tensor:
        return self.read(image, pose).output


class Task:
    Settings: ClassVar[type[TaskSettings]] = TaskSettings
    metric: ClassVar[str]
    higher_is_better: ClassVar[bool] = True

    def __init__(self, settings: Any, problem: Problem) -> None:
        self.settings, self.problem = settings, problem

    @property
    def outputs(self) -> int:
        """How many classes or numbers the network gives for each image or place."""
        return len(self.problem.labels.classes or self.problem.labels.columns)

    def timm(self, fetch: bool, **arguments: Any) -> Timm:
        """The timm backbone that the settings name."""
        settings = self.settings
        loading = {"pretrained": fetch and settings.pretrained, "weights": settings.weights, "key": "task.backbone"}
        return Timm(settings.backbone, size=self.problem.view.size, **loading, **arguments)

    def network(self, fetch: bool = True) -> Network:
        """A new network. `fetch=False` skips pretrained weights that are about to be replaced."""
        raise NotImplementedError

    def loss(self, output: Tensor, batch: Sample) -> Tensor:
        raise NotImplementedError

    def logits(self, output: Tensor) -> Tensor:
        """For a task with classes: their logits, along axis 1."""
        return output

    def class_weights(self, shares: Tensor) -> Tensor:
        """What the loss weighs each class by, when the classes have these shares of the labels."""
        return shares.new_ones(shares.shape)

    def pseudo_labelled(self, output: Tensor, batch: Sample) -> Sample:
        """`batch`, labelled with what `output` predicts."""
        raise NotImplementedError

    def turned(self, batch: Sample, rotation: Tensor) -> Sample:
        """Move the labels that are directions, after `warp` has moved those that are places."""
        return batch

    def focus(self, images: ImageSet) -> Focus | None:
        """How to draw training crops, where the shuffled order will not do."""
        return None

    def predict(self, network: Network, batch: Sample, sizes: Sequence[tuple[int, int]]) -> list[Tensor]:
        """One prediction per image, on the host. `batch` is at its working size, and `sizes` are the files' own."""
        return list(network(batch.image, batch.pose).float().cpu())

    def exported(self, output: Tensor, seen: Sequence[int], size: Sequence[int]) -> Tensor:
        """What an exported network gives for an image of `size`, which it saw at `seen`: by default probabilities."""
        return output.float().softmax(1)

    def score(self, results: Iterable[tuple[Tensor, Sample]]) -> dict[str, Any]:
        """JSON values from (prediction, truth) pairs, with the headline figure under "score"."""
        raise NotImplementedError

    def write(self, out: Path, images: ImageSet, predictions: Iterable[Tensor]) -> None:
        raise NotImplementedError

    def augment(self, batch: Sample, taller: float = 1) -> Sample:
        moved = self.turned(*warp(batch, self.settings.augment, taller))
        return replace(moved, image=recolour(moved.image, self.settings.augment.colour))

    def is_pretrained(self, network: Network) -> bool:
        return isinstance(network.backbone, Timm) and self.settings.pretrained

    def phase(self, network: Network) -> Phase:
        """The supervised recipe, which every arm shares. Its batches come augmented."""

        def supervised(step: Step) -> dict[str, Tensor]:
            return {"supervised": self.loss(network(step.source.image, step.source.pose), step.source)}

        rates = {network.backbone: self.settings.backbone_rate} if self.is_pretrained(network) else {}
        return Phase("task", supervised, [network], self.settings.optimizer, rates=rates)
