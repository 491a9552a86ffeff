"""How much taller one domain's shapes are than another's, as from another lens or camera height."""

import numpy as np

from gen_da.data import Images, spread
from gen_da.engine.view import shrunk
from gen_da.nn.pixels import resize, with_channels

IMAGES = 64
SIDE = 96  # at which they are measured, so that grain and sharpness count for little
LEAST, MOST = 1.15, 1.5


def _uprightness(images: Images) -> np.ndarray:
    """For each image, the logarithm of its variation along rows over that along columns.

    An edge adds its height to the one and its width to the other, so a stretch changes the ratio by its own factor.
    """
    chosen = (with_channels(images[at].image[None], 1) for at in spread(images, IMAGES))
    greys = (resize(image, shrunk(image.shape[2], image.shape[3], SIDE)) for image in chosen)
    slopes = np.array([[float(grey.diff(dim=axis).abs().sum()) for axis in (3, 2)] for grey in greys]) + 1e-3
    return np.log(slopes[:, 0] / slopes[:, 1])


def taller(source: Images, target: Images) -> float:
    """The factor on height over width that takes the source to the target; 1 where it is small or could be chance."""
    ours, theirs = _uprightness(source), _uprightness(target)
    change, error = theirs.mean() - ours.mean(), np.sqrt(ours.var() / len(ours) + theirs.var() / len(theirs))
    if abs(change) < max(np.log(LEAST), 3 * error):
        return 1.0
    return round(float(np.exp(change).clip(1 / MOST, MOST)), 2)
