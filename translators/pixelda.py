"""PixelDA (Bousmalis et al. 2017): a generator of image and noise, held to the labels by a task network."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.nn.blocks import Residual, conv, normal_weights
from gen_da.nn.pixels import padded, paint, resize, signed
from gen_da.settings import Count
from gen_da.translator import Context, Gan, Noise, Translator, Workshop

BLOB = 4  # the side, in pixels, of the smooth noise's features


class PixelDA(Translator):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Gan):
        architecture: Literal["light", "paper"]
        width: Count | None
        blocks: Count
        residual: bool

    code_size = 10

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        width = settings.width or 32 * min(context.effort, 2)
        self.paper = settings.architecture == "paper"
        self.multiple, self.reach = BLOB, 2 * settings.blocks + 1 + 2 * BLOB
        if self.paper:
            dense = nn.Linear(self.code_size, context.size[0] * context.size[1])
            self.style = nn.Sequential(dense, nn.Unflatten(1, (1, *context.size)), nn.BatchNorm2d(1), nn.ReLU())
        else:
            self.field_channels = 3
            self.style = nn.Sequential(nn.Linear(self.code_size, 2 * width), nn.Unflatten(1, (2 * width, 1, 1)))
        self.stem = conv(context.source_channels + (1 if self.paper else 2 * self.field_channels), width)
        blocks = (Residual(width, nn.BatchNorm2d if self.paper else nn.Identity) for _ in range(settings.blocks))
        self.body = nn.Sequential(nn.ReLU(), *blocks, conv(width, context.target_channels, 1))
        if self.paper:
            normal_weights(self)
        else:  # A generator that starts with many styles keeps some. One that starts with none rarely finds a second.
            normal_weights(self.body[-1], 0.2)

    def shaped(self, noise: Noise) -> Noise:
        code, field = noise
        if self.paper:  # the dense layer's map, stretched from the training size over the image
            field = resize(self.style(signed(code).to(self.stem.weight.device)).float(), field.shape[-2:])
        return Noise(code, field)

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        if self.paper:
            x = self.stem(torch.cat([signed(image), noise.field], 1))
        else:
            height, width = image.shape[-2:]
            coarse = avg_pool2d(padded(noise.field, BLOB), BLOB) * BLOB
            smooth = interpolate(coarse, scale_factor=BLOB, mode="bilinear")[..., :height, :width]
            x = torch.cat([signed(image), smooth / 2, noise.field / 4], 1)
            gain, bias = self.style(2 * signed(noise.code)).chunk(2, 1)
            x = torch.addcmul(bias, self.stem(x.contiguous(memory_format=torch.channels_last)), 1 + gain)
        return paint(self.body(x), image, self.settings.residual)

    def phases(self, workshop: Workshop) -> list[Phase]:
        adversary = workshop.adversary(self.settings, critic=PaperCritic(self.context) if self.paper else None)

        def generate(step: Step) -> Losses:
            step.translated = self.restyle(step.source.image)
            return {"adversarial": adversary.fool(step.translated)}

        # The task loss, on source and translated images, and the masked PMSE are content losses.
        optimizer = self.settings.optimizer
        return [Phase("generator", generate, [self], optimizer), adversary.phase(optimizer)]


class PaperCritic(nn.Module):
    """Halves the image until a side is 4 or less, with dropout and Gaussian noise after each layer."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        (height, breadth), width = context.size, 64
        self.layers = nn.ModuleList([nn.Sequential(conv(context.target_channels, width), nn.LeakyReLU(0.2))])
        while min(height, breadth) > 4:
            wider = min(2 * width, 1024)
            self.layers.append(nn.Sequential(conv(width, wider, stride=2), nn.BatchNorm2d(wider), nn.LeakyReLU(0.2)))
            height, breadth, width = (height + 1) // 2, (breadth + 1) // 2, wider
        self.dropout = nn.Dropout(0.1)
        self.head = nn.Linear(width * height * breadth, 1)
        normal_weights(self)

    def forward(self, images: Tensor) -> Tensor:
        x = signed(images)
        for layer in self.layers:
            x = self.dropout(layer(x))
            x = x + 0.2 * torch.randn_like(x)
        return self.head(x.flatten(1))
