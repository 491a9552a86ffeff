"""The feature extractors behind FID and KID, as torch-fidelity knows them."""

from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, nn
from torch_fidelity import FeatureExtractorBase, register_feature_extractor
from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3
from torch_fidelity.registry import FEATURE_EXTRACTORS_REGISTRY
from torch_fidelity.utils import create_feature_extractor

from gen_da.clock import off_the_clock
from gen_da.errors import InputError
from gen_da.nn.backbones import Timm, read_weights
from gen_da.nn.pixels import resize
from gen_da.settings import Fid

HUB_MODEL = "inception_v3.tv_in1k"
FEATURES = "2048"
RESIZE_RULES = {
    "inception-v3": "8-bit RGB to 299x299, bilinear with antialiasing",
    "inception-2015": "8-bit RGB to 299x299, TensorFlow 1 bilinear",
}


class HubInception(FeatureExtractorBase):
    """torchvision's ImageNet Inception-v3, which the Hugging Face hub serves."""

    def __init__(self, name: str, features_list: list[str], weights: Path | None = None, **_: object) -> None:
        super().__init__(name, features_list)
        self.network = Timm(HUB_MODEL, pretrained=True, weights=weights, key="fid.weights", num_classes=0)

    @staticmethod
    def get_provided_features_list() -> tuple[str, ...]:
        return (FEATURES,)

    @staticmethod
    def get_default_feature_layer_for_metric(metric: str) -> str:
        return FEATURES

    @staticmethod
    def can_be_compiled() -> bool:
        return False

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return (self.network(resize(images / 255, (299, 299)))[0].flatten(1),)


def extractor(settings: Fid) -> nn.Module:
    """Maps uint8 N x 3 x H x W images to a tuple of one N x 2048 tensor."""
    if settings.extractor == "inception-v3":
        if HUB_MODEL not in FEATURE_EXTRACTORS_REGISTRY:
            register_feature_extractor(HUB_MODEL, HubInception)
        return create_feature_extractor(HUB_MODEL, [FEATURES], cuda=False, verbose=False, weights=settings.weights)
    try:
        state = read_weights(settings.weights) if settings.weights else _download_2015()
        # torch-fidelity unpickles whatever it is given, so it only ever gets a copy that holds tensors alone.
        with TemporaryDirectory() as folder:
            torch.save(state, copy := Path(folder, "weights.pt"))
            return create_feature_extractor(
                "inception-v3-compat", [FEATURES], cuda=False, verbose=False, feature_extractor_weights_path=str(copy)
            )
    except (OSError, RuntimeError) as error:
        origin, reason = settings.weights or URL_INCEPTION_V3, str(error).partition("\n")[0]
        raise InputError(
            f"The inception-2015 weights could not be loaded from {origin} (fid.weights): {reason}"
        ) from error


def _download_2015() -> dict[str, Tensor]:
    with off_the_clock():
        return torch.hub.load_state_dict_from_url(
            URL_INCEPTION_V3, map_location="cpu", check_hash=True, weights_only=True
        )
