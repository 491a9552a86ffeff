"""The network of the tasks that give one answer per image."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gen_da.nn.backbones import SmallNet
from gen_da.nn.pixels import signed, with_channels
from gen_da.task import Network, Reading, Task

GRID = 3  # the small backbone's last map is pooled to this side: keeping places apart makes it learn far sooner
HIDDEN = 128
POSE_WITHHELD = 0.3  # of training images, so that the model also serves images that come without a head pose


class LeNet(nn.Module):
    """The digit classifier of PixelDA's paper, without its last layer."""

    def __init__(self, channels: int, size: tuple[int, int]) -> None:
        super().__init__()
        self.channels = channels
        self.layers = nn.Sequential(
            *(nn.Conv2d(channels, 32, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(32, 48, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
            *(nn.Linear(48 * (size[0] // 4) * (size[1] // 4), 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU()),
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.layers(signed(with_channels(images, self.channels)))[..., None, None]]


class WholeImageNetwork(Network):
    def __init__(self, task: Task, fetch: bool) -> None:
        super().__init__()
        problem, name, grid = task.problem, task.settings.backbone, GRID
        if name == "small":
            self.backbone = SmallNet(problem.channels, problem.widen)
            width = self.backbone.widths[-1] * grid**2
        elif name == "lenet":
            self.backbone, width, grid = LeNet(problem.channels, problem.view.size), 100, 1
        else:
            self.backbone, grid = task.timm(fetch, num_classes=0), 1
            width = getattr(self.backbone.model, "head_hidden_size", None) or self.backbone.model.num_features
        self.pool = nn.Sequential(nn.AdaptiveAvgPool2d(grid), nn.Flatten())
        self.takes_pose = problem.labels.pose
        self.hidden, self.width = nn.Sequential(), width
        if self.takes_pose or grid > 1:
            self.hidden.extend([nn.Linear(width + 3 * self.takes_pose, HIDDEN), nn.LayerNorm(HIDDEN), nn.ReLU()])
            self.width = HIDDEN
        self.head = nn.Linear(self.width, task.outputs)

    def read(self, image: Tensor, pose: Tensor | None = None) -> Reading:
        features = self.pool(self.backbone(image)[-1])
        if self.takes_pose:
            told = image.new_zeros(image.shape[0], 3) if pose is None else pad(pose, (0, 1), value=1.0)
            told = told.masked_fill(told.isnan().any(1, keepdim=True), 0)
            if self.training:
                told = told * (torch.rand(len(image), 1, device=image.device) >= POSE_WITHHELD)
            features = torch.cat([features, told], 1)
        features = self.hidden(features)
        return Reading(features[..., None, None], self.head(features))
