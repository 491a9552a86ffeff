"""StructGAN, gen-da's own: it says what black and white become at each place, and so has no means to draw a shape.

    result = dark + (light - dark) x toned image + grain

Toning reads a pixel and two even blurs of it, so it cannot move an edge. `dark` and `light` are colour fields: a style,
plus a texture that is drawn from noise without sight of the image, plus a bounded correction that sees the image and
is too smooth to hold a shape.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, cosine_similarity, interpolate, leaky_relu, pad, relu

from gen_da.engine.phase import Losses, Phase, Step
from gen_da.metrics.edges import Edges, noise_level
from gen_da.metrics.style import RunningDistance, casts, levels, looks
from gen_da.nn.blocks import conv
from gen_da.nn.losses import correlation
from gen_da.nn.pixels import padded, signed, softened, with_channels
from gen_da.settings import Count, Share, Weight, Whole
from gen_da.translator import REFERENCES, Context, Gan, Noise, Translator, Workshop

COARSE = 8  # pixels to a cell of the correction, and of the texture's first layer
STYLE = 64
THIN = 16
OVERSHOOT = 0.1  # how far past black or white a result may go before that costs
REACH = 1.2  # how far black or white can be moved
KNOTS = 33
CLEAR_SKEW = 0.3


def skew(image: Tensor) -> Tensor:
    """Positive when an image's fine features are lighter than their surroundings, and negative when darker."""
    grey = with_channels(image, 1)[None]
    fine = grey - avg_pool2d(pad(grey, (4, 4, 4, 4), mode="replicate"), 9, 1)
    return fine.pow(3).mean() / (fine.square().mean() + 1e-6) ** 1.5


def _quantiles(image: Tensor) -> Tensor:
    """C x 16, leaving out the extremes."""
    values = image.flatten(1)
    return values[:, :: values.shape[1] // 2000 | 1].quantile(torch.linspace(0.02, 0.98, 16), 1).T


def _without_blanks(tones: Tensor) -> Tensor:
    """Images' quantiles. A nearly blank one gets the others' mean, since a curve towards it would wipe a scene out."""
    ranges = (tones[..., -1] - tones[..., 0]).mean(1)
    full = ranges >= ranges.quantile(0.75) / 2
    return tones.where(full[:, None, None], tones[full].mean(0))


def _enlarged(x: Tensor, factor: int) -> Tensor:
    return interpolate(x, scale_factor=factor, mode="bilinear")


def _bounded(fields: Tensor) -> Tensor:
    return REACH * (fields / REACH).tanh()


def _started(layer: nn.Linear | nn.Conv2d, size: float) -> nn.Module:
    """The layer with no bias, and weights that scale its input by about `size`."""
    nn.init.normal_(layer.weight, std=size / layer.weight[0].numel() ** 0.5)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


class Styled(nn.Module):
    """A convolution whose channels the style scales and shifts."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.layer, self.style = _started(layer, 1), nn.Linear(STYLE, 2 * layer.out_channels)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        gain, bias = self.style(style)[..., None, None].chunk(2, 1)
        return leaky_relu(torch.addcmul(bias, self.layer(x), 1 + gain), 0.1)


class Texture(nn.Module):
    """Draws fields at half the size from white noise, which enters at three scales."""

    def __init__(self, noise: int, width: int, fields: int) -> None:
        super().__init__()
        self.first = Styled(nn.Conv2d(noise, width, COARSE, COARSE))
        self.inlets = nn.ModuleList(
            _started(nn.Conv2d(noise, outputs, cell, cell), 0.4) for outputs, cell in ((width, 4), (width // 2, 2))
        )
        self.layers = nn.ModuleList(Styled(conv(inputs, width // 2)) for inputs in (width, width // 2))
        self.last = _started(conv(width // 2, fields, 1), 1)

    def forward(self, field: Tensor, style: Tensor) -> Tensor:
        field = padded(field, COARSE).contiguous(memory_format=torch.channels_last)
        x = self.first(field, style)
        for inlet, layer in zip(self.inlets, self.layers, strict=True):
            x = layer(_enlarged(x, 2) + inlet(field), style)
        return self.last(x).float()


class StructGAN(Translator):
    @dataclass(frozen=True, kw_only=True)
    class Settings(Gan):
        width: Count | None
        exemplar: Share
        spread: Weight
        texture: Weight
        patches: Whole
        toning: Weight
        correction: Weight
        negatives: Share | None
        looks: Weight
        correlation: Weight
        likeness: Share
        levels: Weight = 0.0  # in place of `looks`: the distance between the tones of ink and ground
        casts: Weight = 0.0
        memory: Whole = 0
        appetite: Weight = 0.6

    code_size, field_channels = 16, 3
    multiple, reach = COARSE, 5 * COARSE
    negatives: Tensor
    curves: Tensor
    lacking: Tensor

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.appetite = settings.appetite
        width, fields = settings.width or 32 * min(context.effort, 2), 2 * context.target_channels
        self.register_buffer("negatives", torch.tensor(settings.negatives or 0.0))
        self.register_buffer("curves", torch.linspace(0, 1, KNOTS).repeat(REFERENCES, context.target_channels, 1))
        self.register_buffer("lacking", torch.zeros(()))
        self.mapping = nn.Sequential(
            _started(nn.Linear(self.code_size, STYLE), 1), nn.LeakyReLU(0.2), _started(nn.Linear(STYLE, STYLE), 1)
        )
        self.tones = _started(nn.Linear(STYLE, fields), settings.spread)
        if settings.patches:
            self.patch_tones = _started(nn.Linear(STYLE, fields * settings.patches), 0.5)
        self.grain = _started(nn.Linear(STYLE, 3), 0.1)
        self.texture = Texture(self.field_channels, width, fields + settings.patches)
        self.thin = Styled(conv(3 * context.source_channels, THIN, 1))
        self.toning = _started(conv(THIN, context.target_channels, 1), 0.05)
        if settings.correction:
            layers = conv(context.source_channels, width, 4, 2, "replicate"), conv(width, width, padding="replicate")
            self.survey = nn.ModuleList(map(Styled, layers))
            self.correction = _started(conv(width, fields, padding="replicate"), 0.02)

    def prepare(self, references: Iterable[Tensor], sources: Iterable[Tensor]) -> None:
        """Measures how much grain is lacking, how often to invert, and a tone curve to each target image."""

        def measured(images: Iterable[Tensor]) -> Iterator[Tensor]:
            images = (with_channels(image, self.context.target_channels) for image in images)
            rows = ((skew(image), _quantiles(image), noise_level(image[None]).square()) for image in images)
            return map(torch.stack, zip(*rows, strict=True))

        (skews, tones, noises), (target_skews, target_tones, target_noises) = measured(sources), measured(references)
        # Left to itself, a generator passes grain off as the detail that a simulator lacks.
        self.lacking.copy_((target_noises.median() - noises.median()).clamp(min=0).sqrt() + 1e-3)
        side = skews.median().sign()
        if self.settings.negatives is None and (skews * side > CLEAR_SKEW).float().mean() > 0.9:
            share = (target_skews * side < 0).float().mean()
            self.negatives.fill_(share.round() if min(share, 1 - share) < 0.1 else share)
        if self.settings.exemplar and not self.negatives:
            knots, usual = np.linspace(0, 1, KNOTS), tones.mean(0).numpy()
            for curves, wanted in zip(self.curves, _without_blanks(target_tones).numpy(), strict=True):
                for curve, ours, theirs in zip(curves, usual, wanted, strict=True):
                    # Past the source's range the change stays as it is at the end of it.
                    curve += self.settings.exemplar * torch.from_numpy(np.interp(knots, ours, theirs - ours))

    def _curved(self, image: Tensor, noise: Noise) -> Tensor:
        curves = self.curves[Noise(noise.code[:, -1:], noise.field).choice(REFERENCES)]
        place = image.flatten(2) * (KNOTS - 1)
        below = place.long().clamp(0, KNOTS - 2)
        return torch.addcmul(curves.gather(2, below), curves.diff().gather(2, below), place - below).view_as(image)

    def _fields(self, image: Tensor, field: Tensor, style: Tensor) -> Tensor:
        """What is added to black, and then to white, over whole cells."""
        settings, texture = self.settings, self.texture(field, style)
        fields = self.tones(style).float()[..., None, None] / 4 + settings.texture * texture[:, settings.patches :]
        if settings.correction:
            x = signed(avg_pool2d(padded(image, COARSE), COARSE // 2))
            for layer in self.survey:
                x = layer(x, style)
            fields = fields + settings.correction * _enlarged(self.correction(x).float().tanh(), COARSE // 2)
        if not settings.patches:
            return _enlarged(_bounded(fields).contiguous(), 2)
        fields = _enlarged(fields.contiguous(), 2)
        tones = settings.texture * self.patch_tones(style).float()[..., None, None]
        patches = _enlarged(texture[:, : settings.patches].contiguous(), 2).mul(8).tanh()
        for patch, tone in zip(patches.split(1, 1), tones.chunk(settings.patches, 1), strict=True):
            fields = torch.addcmul(fields, patch, tone)
        return _bounded(fields)

    def _restyled(self, image: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """The image in its new polarity and under its tone curve, and the result before it is clipped."""
        channels, negative = self.context.target_channels, (noise.code[:, :1] < self.negatives).float()
        image = image.contiguous()
        image = image + negative[..., None, None] * (1 - 2 * with_channels(image, 1))  # hues stay
        seen = (
            self._curved(with_channels(image, channels), noise)
            if self.settings.exemplar
            else with_channels(image, channels)
        )
        style = self.mapping(torch.cat([signed(noise.code[:, :-1]) * 3**0.5, 4 * (negative - self.negatives)], 1))
        dark, light = self._fields(image, noise.field, style)[..., : image.shape[2], : image.shape[3]].chunk(2, 1)
        soft = softened(image)
        scales = torch.cat([signed(image), 4 * (image - soft), 8 * (soft - softened(soft))], 1)
        change = self.toning(self.thin(scales.contiguous(memory_format=torch.channels_last), style))
        toned = seen + self.settings.toning * change.float().contiguous().tanh()
        white = noise.field[:, :channels]
        grain, shot, grey = self.grain(style).float()[..., None, None].chunk(3, 1)
        grains = torch.addcmul(0.7 + grain, shot, toned) * white + (0.2 + grey) * white.sum(1, keepdim=True)
        return seen, torch.addcmul(dark, 1 + light - dark, toned).addcmul(self.lacking, grains)

    def forward(self, image: Tensor, noise: Noise) -> Tensor:
        return self._restyled(image, noise)[1].clamp(0, 1)

    def phases(self, workshop: Workshop) -> list[Phase]:
        settings, adversary = self.settings, workshop.adversary(self.settings)
        measures = {rows.__name__: rows for rows in (looks, levels, casts) if getattr(settings, rows.__name__)}
        blank = torch.zeros(1, self.context.target_channels, *self.context.size)
        distances = {name: RunningDistance(settings.memory, rows(blank).shape[1]) for name, rows in measures.items()}

        def generate(step: Step) -> Losses:
            image, result = self._restyled(step.source.image, self.noise(step.source.image))
            step.translated = result.clamp(0, 1) + 0.05 * (result - result.detach())
            losses = {
                "adversarial": adversary.fool(step.translated),
                "overshoot": 3 * relu((result - 0.5).abs() - 0.5 - OVERSHOOT).mean(),
            }
            for name, rows in measures.items():
                losses[name] = getattr(settings, name) * distances[name](rows(step.translated), rows(step.target))
            if settings.correlation:
                losses["correlation"] = settings.correlation * correlation(image, step.translated)
            if settings.likeness:
                before, after = (Edges(side).vectors.flatten(1) for side in (image, step.translated))
                losses["likeness"] = 30 * relu(settings.likeness - cosine_similarity(before, after)).mean()
            return losses

        generator = Phase("generator", generate, [self], settings.optimizer, uses=list(distances.values()))
        return [generator, adversary.phase(settings.optimizer)]
