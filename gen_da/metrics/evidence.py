"""What can be told about a task network without target labels, and when that speaks against its alignment."""

from collections.abc import Mapping, Sequence

import torch
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score
from torch import Tensor

from gen_da.engine.hardware import Hardware
from gen_da.nn.augment import recolour
from gen_da.sample import Sample
from gen_da.task import Network, Reading, Task

Evidence = Mapping[str, float]


@torch.no_grad()
def evidence(
    task: Task, network: Network, held_out: Sequence[Sample], target: Sequence[Tensor], hardware: Hardware
) -> dict[str, float]:
    """From batches of labelled source-side images and of target images. `network` is in evaluation mode.

    loss: the task's, on `held_out`. variety: the effective number of classes that it gives the target, for
    numbers their spread, and for boxes how sure it is of its best finds. agreement: with itself under another colour
    and noise. clustering: of the target's features by predicted class, as adjusted mutual information.
    """

    def read(batches: Sequence[Tensor]) -> Reading:
        parts = zip(*(network.read(batch)[:2] for batch in batches), strict=True)
        features, output = (torch.cat(part).float().nan_to_num(0, 0, 0) for part in parts)
        return Reading(features, task.logits(output))

    with hardware.seeded(0), hardware.autocast():
        losses = [task.loss(network(batch.image, batch.pose), batch) for batch in held_out]
        plain = read(target)
        distorted = read([recolour(batch, 0.3) + 0.03 * torch.randn_like(batch) for batch in target]).output
    found = {"loss": torch.stack(losses).mean()}
    if task.problem.labels.boxes:  # nearly every place is ground, so only those that are not count
        ours, theirs = (output.softmax(1)[:, 1:] for output in (plain.output, distorted))
        # A count of boxes would swing with a few scores near the threshold, and many crops hold no object.
        found["variety"] = ours.flatten(1).amax(1).topk(-(-len(ours) // 4)).values.mean()
        found["agreement"] = (ours * theirs).sum() / (ours.norm() * theirs.norm() + 1e-6)
    elif task.problem.labels.classes:
        classes = plain.output.argmax(1)
        shares = classes.flatten().bincount() / classes.numel()
        found["variety"] = torch.special.entr(shares).sum().exp()
        found["agreement"] = (classes == distorted.argmax(1)).float().mean()
        found["clustering"] = torch.tensor(_clustering(plain))
    else:
        found["variety"] = plain.output.std(0, correction=0).mean()
        found["agreement"] = (1 - (plain.output - distorted).abs().mean() / (found["variety"] + 1e-6)).clamp(min=0)
    return {name: round(float(value.nan_to_num()), 4) for name, value in found.items()}


def _clustering(reading: Reading) -> float:
    rows, classes = reading.rows().cpu(), reading.rows(of=reading.output).argmax(1).cpu()
    count = min(len(classes.unique()), len(rows.unique(dim=0)))
    clusters = KMeans(count, n_init=3, random_state=0).fit_predict(rows.double().numpy())
    return float(adjusted_mutual_info_score(classes.numpy(), clusters)) if count > 1 else 0.0


def objection(before: Evidence, now: Evidence) -> str | None:
    """The first rule by which a network has got worse since alignment began."""
    if now["loss"] > 1.5 * before["loss"] + 0.1:
        return f"its loss on labelled images rose from {before['loss']:.2f} to {now['loss']:.2f}"
    if now["variety"] < 0.65 * before["variety"]:
        return f"its predictions collapsed: their variety fell from {before['variety']:.2f} to {now['variety']:.2f}"
    for name, what, slack in (("agreement", "agreement under augmentation", 0.1), ("clustering", "clustering", 0.2)):
        if name in now and now[name] < before[name] - slack:
            return f"its {what} on the target fell from {before[name]:.2f} to {now[name]:.2f}"
    return None
