"""Gaze direction as pitch and yaw in radians (up and image-left are positive), scored by angular error."""

from dataclasses import replace

import torch
from torch import Tensor

from gen_da.sample import Sample

from .regression import Regression


def direction(angles: Tensor) -> Tensor:
    """Unit vectors with x right, y down and z away from the camera."""
    pitch, yaw = angles.unbind(-1)
    return -torch.stack([pitch.cos() * yaw.sin(), pitch.sin(), pitch.cos() * yaw.cos()], -1)


def _turn(angles: Tensor, rotation: Tensor) -> Tensor:
    vectors = direction(angles)
    x, y = (rotation * vectors[:, None, :2]).sum(-1).unbind(-1)
    return torch.stack([torch.asin(-y.clamp(-1, 1)), torch.atan2(-x, -vectors[:, 2])], -1)


class Gaze(Regression):
    metric = "angular_error"

    def turned(self, batch: Sample, rotation: Tensor) -> Sample:
        vector, pose = (None if angles is None else _turn(angles, rotation) for angles in (batch.vector, batch.pose))
        return replace(batch, vector=vector, pose=pose)

    def errors(self, predicted: Tensor, true: Tensor) -> Tensor:
        return (direction(predicted) * direction(true)).sum(-1).clamp(-1, 1).acos().rad2deg()
