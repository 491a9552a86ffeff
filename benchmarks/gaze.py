"""SimGAN from UnityEyes towards MPIIGaze: does KID fall, and does the gaze stay where it was?

    python benchmarks/gaze.py DATA WORK

The real patches have no labels, so gaze error on real eyes is not measured here.
"""

import sys
from dataclasses import replace
from pathlib import Path

import torch

import gen_da
from gen_da import models
from gen_da.data import from_samples, open_set, write_plain
from gen_da.engine.hardware import Hardware
from gen_da.stages.predict import predictions

HELD_OUT = 4  # every fourth eye


def main(data: Path, work: Path) -> None:
    source, target, work = data / "unityeyes", data / "eye_patches" / "mpiigaze", work / "gaze"
    gen_da.fit(source=source, target=target, out=work / "fit", translator="simgan", budget="30s")
    gen_da.translate(model=work / "fit", source=source, out=work / "refined")
    kid = [gen_da.fid(source=images, target=target)["kid"] for images in (source, work / "refined")]

    # The regressor meets both styles, the refined eyes with the labels of the rendered ones. That alone would let it
    # learn a consistent displacement, so a second one meets rendered eyes only.
    rendered, refined = open_set(source), open_set(work / "refined")
    labels = replace(rendered.labels, pose=False)
    pairs = [[replace(sample, pose=None) for sample in pair] for pair in zip(rendered, refined, strict=True)]
    taught, held = [pair for at, pair in enumerate(pairs) if at % HELD_OUT], pairs[::HELD_OUT]
    print(f"\nKID to MPIIGaze: {kid[0]:.3f} rendered, {kid[1]:.3f} refined")
    for name, styles in (("rendered", 1), ("both", 2)):
        write_plain(
            from_samples([sample for pair in taught for sample in pair[:styles]], labels), work / f"{name}_eyes"
        )
        gen_da.train(source=work / f"{name}_eyes", out=work / name, steps=400, **{"task.augment.colour": 0.6})
        task, network, _ = models.load_task(work / name)
        true = torch.stack([pair[0].vector for pair in held])
        read = [
            torch.stack([gaze for gaze, _ in predictions(task, network, from_samples(eyes, labels), Hardware.choose())])
            for eyes in zip(*held, strict=True)
        ]
        before, after, floor = (task.errors(gaze, true).mean() for gaze in (*read, true.mean(0)))
        print(
            f"Regressor taught on {name} eyes, on {len(held)} others: error {before:.1f} rendered, "
            f"{after:.1f} refined, {floor:.1f} always the mean; its reading moves by {task.errors(*read).mean():.1f}"
        )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
