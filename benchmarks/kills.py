"""Kills jobs with SIGKILL at random moments, continues them, and compares the result with an unbroken job's.

python benchmarks/kills.py WORK [KILLS]
"""

import os
import random
import signal
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import vessels

from gen_da.cli import main
from gen_da.data import from_samples, write_plain

TIMED = {"tensorboard", "report.json", "report.html", "config.yaml"}  # these hold times or the path of `out`


def attempt(line: str, out: Path, seconds: float = 1e9) -> bool:
    """Whether the job ended within the time. It runs in a fork, which spares it the import of torch."""
    if not (child := os.fork()):
        os.dup2(silence := os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(silence, 2)
        os._exit(main([*line.split(), f"out={out}", "device=cpu"]))
    deadline = time.monotonic() + seconds
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            return False
        time.sleep(0.002)
    assert ended[1] == 0, f"gen-da {line} out={out} failed"
    return True


def stored(out: Path) -> dict[Path, bytes]:
    files = (path.relative_to(out) for path in out.rglob("*") if path.is_file() and not path.name.startswith(".gen-da"))
    return {path: (out / path).read_bytes() for path in files if not TIMED & set(path.parts)}


def trial(work: Path, wanted: int) -> None:
    for module in ("gen_da.stages.run", "gen_da.stages.train", "torch._dynamo"):
        import_module(module)
    drawing, moments = np.random.default_rng(0), random.Random(0)
    for scanner in "ab":
        scans = [vessels.scan(drawing, scanner).map(lambda values: values[..., 96:128, 96:128]) for _ in range(100)]
        write_plain(from_samples(scans, vessels.LABELS), work / scanner)
    training = f"source={work / 'a'} target={work / 'b'} steps=12 batch=2 checkpoint_every=3"
    lines = {
        "fit": f"fit {training}",
        "translate": f"translate model={work / 'fit'} source={work / 'a'} copies=2",
        "train": f"train {training} align=self_training",
        "run": f"run {training} fid=off",
    }
    for name, line in lines.items():
        start, kills, jobs = time.monotonic(), 0, 0
        attempt(line, work / name)
        seconds = time.monotonic() - start
        while kills < wanted / len(lines):
            jobs += 1
            while not attempt(line, work / f"{name}-{jobs}", moments.uniform(0, seconds)):
                kills += 1
            ours, unbroken = stored(work / f"{name}-{jobs}"), stored(work / name)
            assert ours == unbroken, [path for path in {*ours, *unbroken} if ours.get(path) != unbroken.get(path)]
        print(f"{name}: {kills} kills in {jobs} jobs, each of which ended with the unbroken job's bytes", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    import_module("torch").set_num_threads(1)  # a fork does not inherit the threads
    trial(Path(tempfile.mkdtemp(dir=sys.argv[1])), int(sys.argv[2]) if len(sys.argv) > 2 else 100)
