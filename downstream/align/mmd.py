"""Maximum mean discrepancy between the domains' features, under several Gaussian kernels (Long et al. 2015)."""

import torch
from torch import Tensor

from gen_da.alignment import Alignment
from gen_da.engine.phase import Losses, Step
from gen_da.sample import Sample
from gen_da.task import Reading

BANDWIDTHS = (0.25, 0.5, 1.0, 2.0)  # times the mean squared distance


def mmd(source: Tensor, target: Tensor) -> Tensor:
    """The biased estimate of the squared discrepancy."""
    rows, count = torch.cat([source, target]), len(source)
    products = (rows @ rows.T).float()
    distances = (products.diagonal()[:, None] + products.diagonal() - 2 * products).clamp(min=0)
    scaled = distances / (distances.mean().detach() + 1e-8)
    kernel = torch.stack([torch.exp(-scaled / bandwidth) for bandwidth in BANDWIDTHS]).mean(0)
    return kernel[:count, :count].mean() + kernel[count:, count:].mean() - 2 * kernel[:count, count:].mean()


class MMD(Alignment):
    def losses(self, step: Step, source: Reading, shown: Sample, reading: Reading) -> Losses:
        return {"mmd": step.ramp * mmd(source.rows(), reading.rows())}
