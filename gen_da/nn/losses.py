"""Distances between an image and its translation."""

import warnings

import torch
from kornia.filters import gaussian_blur2d
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, l1_loss, mse_loss, pad

from gen_da.nn.backbones import timm_model
from gen_da.nn.pixels import padded, signed, with_channels

FLAT = 1e-5  # a variance this small counts as no structure
_MIND_OFFSETS = [(0, 1), (1, 0), (0, -1), (-1, 0), (2, 2), (2, -2), (-2, 2), (-2, -2)]


def difference(first: Tensor, second: Tensor) -> Tensor:
    """`first - second` on the scale of [-1, 1] images, which published loss weights assume. Grey is repeated."""
    return 2 * (first - second)


def l1(first: Tensor, second: Tensor) -> Tensor:
    return difference(first, second).abs().mean()


def relative_error(value: Tensor, wanted: Tensor) -> Tensor:
    """The squared error relative to the size of what is aimed at, so that one weight suits every network."""
    return mse_loss(value, wanted) / (wanted.square().mean() + FLAT)


def gram(features: Tensor) -> Tensor:
    flat = features.flatten(2)
    return (flat @ flat.mT).float() / flat.shape[2]


def pmse(source: Tensor, translated: Tensor, foreground: Tensor | None = None) -> Tensor:
    """PixelDA's pairwise mean squared error: the variance of the masked difference over the whole image."""
    error = difference(source, translated)
    if foreground is not None:
        error = error * foreground[:, None]
    return error.flatten(1).var(1, correction=0).mean()


def correlation(source: Tensor, translated: Tensor) -> Tensor:
    """One minus the correlation of brightness and of its derivatives, at a quarter of the size.

    Tone, colour and grain are free to change. A negative, or moved or invented shapes, are not.
    """
    pair = [avg_pool2d(padded(with_channels(images.float(), 1), 4, least=8), 4) for images in (source, translated)]
    parts = [[grey - grey.mean((2, 3), keepdim=True), grey.diff(dim=2), grey.diff(dim=3)] for grey in pair]
    agreement = []
    for first, second in zip(*parts, strict=True):
        powers = [side.square().mean((1, 2, 3)) + FLAT for side in (first, second)]
        agreement.append(((first * second).mean((1, 2, 3)) + FLAT) * (powers[0] * powers[1]).rsqrt())
    return 1 - torch.stack(agreement).mean()


def mind_descriptor(images: Tensor) -> Tensor:
    """How each patch resembles its neighbours (Heinrich et al. 2012). Affine changes of intensity leave it alone."""
    grey = padded(with_channels(images, 1), 1, least=4).float()
    height, width = grey.shape[-2:]
    wider = pad(grey, (2, 2, 2, 2), mode="replicate")
    shifted = torch.cat([wider[..., 2 + y : 2 + y + height, 2 + x : 2 + x + width] for y, x in _MIND_OFFSETS], 1)
    distances = gaussian_blur2d((grey - shifted).square(), 5, (1.0, 1.0), "replicate").float()
    nearest = distances[:, :4].mean(1, keepdim=True)
    # The floor scales with the image, so that flat regions are quiet whatever the contrast.
    variance = nearest + 0.05 * nearest.mean((2, 3), keepdim=True) + 1e-8
    return torch.exp((distances.amin(1, keepdim=True) - distances) / variance)


def mind(source: Tensor, translated: Tensor) -> Tensor:
    return l1_loss(mind_descriptor(translated), mind_descriptor(source))


class Lpips(nn.Module):
    """The lpips package's VGG distance per image, with the backbone's weights taken through timm."""

    def __init__(self, backbone: str) -> None:
        super().__init__()
        import lpips

        with warnings.catch_warnings(action="ignore"):  # it calls torchvision with a deprecated argument
            self.distance = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
        name, weights = (backbone, None) if backbone.startswith("vgg16") else ("vgg16", backbone)
        trained = timm_model(name, pretrained=True, weights=weights, key="translator.content.lpips_backbone")
        for ours, theirs in zip(self.distance.net.parameters(), trained.features.parameters(), strict=True):
            ours.data.copy_(theirs)
        self.requires_grad_(False).eval()

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        first, second = (signed(padded(with_channels(images, 3), 1, least=16)) for images in (first, second))
        return self.distance(first, second).flatten().float()
