"""Reads a generator saved by junyanz/pytorch-CycleGAN-and-pix2pix (`*_net_G_A.pth`)."""

import re
from pathlib import Path

from torch import Tensor, nn

from gen_da.errors import InputError
from gen_da.nn.backbones import read_weights
from gen_da.nn.resnet_generator import ResnetGenerator, Shape
from gen_da.translator import Context, Noise, Translator

TRAINING_SIZE = (256, 256)  # the file does not say, and translating does not depend on it


class ImportedGenerator(Translator):
    def __init__(self, settings: Shape, context: Context) -> None:
        super().__init__(settings, context)
        self.generator = ResnetGenerator(context.source_channels, context.target_channels, settings, context.size, 1)
        self.reach, self.multiple = self.generator.reach, self.generator.multiple

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        return self.generator(image)


def import_generator(path: Path) -> Translator:
    def refuse(reason: str) -> InputError:
        return InputError(
            f"{path} cannot be imported: {reason}. Only resnet_6blocks and resnet_9blocks generators can."
        )

    layers: dict[str, dict[str, Tensor]] = {}
    for key, tensor in read_weights(path).items():
        layer, _, name = str(key).removeprefix("module.").rpartition(".")
        layers.setdefault(layer, {})[name] = tensor
    # Instance norm has no weight; the running statistics that old releases saved for it were never used.
    layers = {layer: layers[layer] for layer in sorted(layers, key=_position) if "weight" in layers[layer]}
    convolutions = [layer for layer, tensors in layers.items() if tensors["weight"].ndim == 4]
    blocks = sum("conv_block" in layer for layer in convolutions) // 2
    if not blocks:
        raise refuse("it has no residual blocks, so it is a U-Net, a discriminator or another network")
    if "model.0" in convolutions:
        raise refuse("it has the zero-padded layout from before July 2017")
    if "model.8" in convolutions:
        raise refuse("it is CUT's generator, with blurred resampling")
    first, last = layers[convolutions[0]]["weight"], layers[convolutions[-1]]["weight"]
    if not {first.shape[1], last.shape[0]} <= {1, 3}:
        raise refuse(f"it maps {first.shape[1]} channels to {last.shape[0]}, and images have 1 or 3")
    shape = Shape(
        width=first.shape[0],
        downs=2,
        blocks=blocks,
        end_kernel=7,
        padding="reflect",
        upsampling="transposed",
        norm="batch" if "model.2" in layers else "instance",
        residual=False,
    )
    translator = ImportedGenerator(shape, Context(first.shape[1], last.shape[0], TRAINING_SIZE, TRAINING_SIZE))
    ours = [
        layer for layer in translator.modules() if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.BatchNorm2d)
    ]
    if len(ours) != len(layers):
        raise refuse(f"it has {len(layers)} layers with weights where {len(ours)} were expected")
    for module, (name, tensors) in zip(ours, layers.items(), strict=True):
        try:  # convolutions before batch norm are saved without a bias, and ours start at zero
            module.load_state_dict({"bias": module.get_parameter("bias").detach()} | tensors)
        except RuntimeError as error:
            raise refuse(f"its layer {name} has another shape") from error
    return translator


def _position(layer: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", layer)]
