"""Everything that a GPU should be checked for, with no network: precision, every plug-in, and speed.

    python benchmarks/gpu.py [BASELINE.py]

Without a GPU it rehearses on the CPU. Without the baseline it leaves out the speed table.
"""

import sys
import tempfile
import time
from pathlib import Path

import speed
import torch
from torch.nn.functional import cosine_similarity

import gen_da
from gen_da import plugins
from gen_da.arguments import parse
from gen_da.data import unlabelled, write_plain
from gen_da.engine.hardware import Hardware
from gen_da.stages.demo import DRAWN
from gen_da.stages.fit import Fit

OFFLINE = {name: {"pretrained": False} for name in ("dcan", "gram")}
STEPS = 20 if torch.cuda.is_available() else 2


def check_precision(source, target) -> None:
    """One step from the same weights and noise, in the default precision and in strict float32."""
    for name in ("structgan", "cyclegan"):
        found = []
        for precision in (None, "float32"):
            torch.backends.cudnn.allow_tf32 = precision is None
            settings = parse("fit", ["source=a", "target=b", "out=c", f"translator={name}", "batch=2"])
            fit = Fit(settings, source, unlabelled(target), Hardware.choose(precision=precision))
            image = fit.restyler().each([source[0].image], [(0, 0)])[0]
            fit.trainer.step(0, 100)
            found.append((image, torch.cat([one.grad.flatten() for one in fit.trainer.model.parameters()])))
        torch.backends.cudnn.allow_tf32 = True
        levels = 255 * float((found[0][0] - found[1][0]).abs().mean())
        cosine = float(cosine_similarity(found[0][1], found[1][1], 0))
        print(f"{name}: outputs differ by {levels:.2f} grey levels, and the gradients' cosine is {cosine:.4f}")
        assert levels < 1.5 and cosine > 0.95


def check_plugins(work: Path) -> None:
    jobs = [("classification", name, name == "pixelda") for name in sorted(plugins.installed("translator"))]
    for task, translator, joint in jobs + [(task, "structgan", task == "gaze") for task in list(DRAWN)[1:]]:
        paths = [work / task / part for part in ("source", "target", "test")]
        for images, path in zip(DRAWN[task](), paths, strict=True) if not paths[0].exists() else ():
            write_plain(images.subset(range(64)), path)
        start, method = time.monotonic(), {"name": translator, **OFFLINE.get(translator, {})}
        settings = {"test": paths[2], "arms": "adapted", "steps": STEPS, "fid": False, "joint": joint}
        report = gen_da.run(*paths[:2], tempfile.mkdtemp(dir=work), translator=method, **settings)
        print(f"ran {translator} with {report['task']} in {time.monotonic() - start:.1f} s")


if __name__ == "__main__":
    print(f"On {Hardware.choose()}, torch {torch.__version__}")
    check_precision(*DRAWN["segmentation"]()[:2])
    with tempfile.TemporaryDirectory() as folder:
        check_plugins(Path(folder))
    if len(sys.argv) > 1:
        speed.table(Path(sys.argv[1]), None, rounds=1)
