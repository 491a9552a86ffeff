"""Feature extractors: timm's, and small ones for small images."""

import logging
import math
from contextlib import nullcontext
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from torch import Tensor, nn

from gen_da.clock import off_the_clock
from gen_da.engine.checkpoints import read_tensors
from gen_da.errors import InputError, unknown
from gen_da.nn.blocks import Residual, activated, conv
from gen_da.nn.convolution import quicken
from gen_da.nn.pixels import padded, resize, with_channels


def read_weights(path: Path) -> dict[str, Tensor]:
    """A state dict from safetensors or from torch's own format. No code in the file is run."""
    if path.suffix.lower() == ".safetensors":
        return read_tensors(path)
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, UnpicklingError, EOFError, KeyError, IndexError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is damaged, or holds more than tensors"
        raise InputError(f"{path} cannot be read as weights: {reason}.") from error
    if not isinstance(state, dict) or not all(isinstance(value, Tensor) for value in state.values()):
        raise InputError(f"{path} is not a plain state dict of tensors.")
    return dict(state)


def timm_model(name: str, *, pretrained: bool, weights: Path | str | None, key: str, **arguments: Any) -> Any:
    """A timm model, with weights from the Hugging Face hub or from a file. `key` is the setting that named it."""
    import timm

    architecture = name.partition(".")[0]
    if not timm.is_model(architecture):  # this also keeps out `hf-hub:` names, which would fetch a configuration
        raise InputError(f"{unknown(key, name, timm.list_models())}".partition(" Known:")[0])
    if pretrained and weights is not None:
        arguments["pretrained_cfg_overlay"] = {"state_dict": read_weights(Path(weights).expanduser())}
    for library in ("huggingface_hub", "timm"):
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        with off_the_clock() if pretrained else nullcontext():
            return timm.create_model(name, pretrained=pretrained, **arguments)
    except Exception as error:  # the hub's client raises many kinds
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        origin = weights or "the Hugging Face hub"
        action = f"The weights of {name} could not be loaded from {origin}" if pretrained else f"{name} cannot be built"
        raise InputError(f"{action} ({key}): {reason}") from error


def _fixed_size(name: str, size: tuple[int, int] | None) -> tuple[int, int] | None:
    """For a model that is built for one input size, as transformers are: the nearest to `size` in whole patches."""
    import timm

    architecture = name.partition(".")[0]
    config = timm.get_pretrained_cfg(architecture) if timm.is_model(architecture) else None
    if size is None or config is None or not config.fixed_input_size:
        return None
    patch = 14 if "patch14" in architecture else 32
    return patch * math.ceil(size[0] / patch), patch * math.ceil(size[1] / patch)


class Timm(nn.Module):
    """A timm model that takes grey or colour images in [0, 1], and gives a list of N x C x H x W feature maps."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        name: str,
        *,
        pretrained: bool,
        weights: Path | None,
        key: str,
        size: tuple[int, int] | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__()
        self.fixed_size = _fixed_size(name, size)
        arguments |= {"img_size": self.fixed_size} if self.fixed_size else {}
        self.model = timm_model(name, pretrained=pretrained, weights=weights, key=key, **arguments)
        quicken(self.model)
        config = self.model.pretrained_cfg
        self.register_buffer("mean", torch.tensor(config["mean"]).view(1, -1, 1, 1))
        self.register_buffer("deviation", torch.tensor(config["std"]).view(1, -1, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        images = resize(images, self.fixed_size) if self.fixed_size else images
        output = self.model((with_channels(images, 3) - self.mean) / self.deviation)
        if isinstance(output, Tensor):  # pooled features
            return [output[..., None, None]]
        channels_last = getattr(self.model, "output_fmt", None) == "NHWC"
        return [level.permute(0, 3, 1, 2) if channels_last else level for level in output]


class FrozenEncoder(Timm):
    """The first feature levels of a convolutional model, which never learn."""

    def __init__(self, name: str, levels: int, pretrained: bool, weights: Path | None) -> None:
        chosen = {"features_only": True, "out_indices": tuple(range(levels))}
        super().__init__(name, pretrained=pretrained, weights=weights, key="translator.encoder", size=None, **chosen)
        self.widths, self.stride = self.model.feature_info.channels(), self.model.feature_info.reduction()[-1]
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> "FrozenEncoder":
        return super().train(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        return super().forward(padded(images, self.stride, least=2 * self.stride))


class SmallNet(nn.Module):
    """A network for images of up to about 64 pixels, giving its feature map at each scale.

    It gets each image twice: as it is, and at a standard contrast, so that faint shapes need not be learned anew.
    """

    def __init__(self, channels: int, widen: float = 1) -> None:
        super().__init__()
        width = round(32 * widen)
        self.channels, self.widths = channels, [width, 2 * width, 4 * width]

        def layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
            return activated(conv(inputs, outputs, stride=stride), nn.BatchNorm2d)

        middle = nn.Sequential(layer(width, 2 * width, 2), layer(2 * width, 2 * width))
        last = nn.Sequential(layer(2 * width, 4 * width, 2), Residual(4 * width, nn.BatchNorm2d), nn.ReLU())
        self.stages = nn.ModuleList([layer(2 * channels, width), middle, last])

    def forward(self, images: Tensor) -> list[Tensor]:
        features = [twice(padded(with_channels(images, self.channels), 1, least=8))]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]


def twice(images: Tensor) -> Tensor:
    centred = images - images.mean((2, 3), keepdim=True)
    standard = centred * (centred.square().mean((1, 2, 3), keepdim=True) + 5e-4).rsqrt()
    return torch.cat([images - 0.5, standard], 1).contiguous(memory_format=torch.channels_last)
