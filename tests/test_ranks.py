"""Two processes under torchrun, on the loopback address."""

import json
import os
import subprocess
import sys

import torch
from tiny import contents, report_of

from gen_da.engine.checkpoints import read_tensors

# The command line, with each process keeping a copy of every model that it would save.
WORKER = """
import os, sys
from pathlib import Path
from gen_da import cli, models
from gen_da.engine.checkpoints import write_tensors

save = models.save

def save_mine_too(folder, card, module):
    write_tensors(Path(sys.argv[1], f"{folder.name}-{os.environ['RANK']}.safetensors"), module.state_dict())
    save(folder, card, module)

models.save = save_mine_too
sys.exit(cli.main(sys.argv[2:]))
"""


def test_a_run_shared_by_two_processes(gen_da, folders, tmp_path):
    data, out, worker = folders("segmentation"), tmp_path / "out", tmp_path / "worker.py"
    worker.write_text(WORKER)
    line = "run fit.steps=3 train.steps=4 batch=4 arms=adapted fid=off device=cpu precision=float32"
    launch = "-m torch.distributed.run --nproc-per-node=2"
    launch += " --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0 --local-addr=127.0.0.1"
    paths = [f"{key}={path}" for key, path in (data | {"out": out}).items()]
    done = subprocess.run(
        [sys.executable, *launch.split(), worker, tmp_path, *line.split(), *paths],
        capture_output=True,
        text=True,
        timeout=240,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"},
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("mIoU, %") == 1 and report_of(out)["hardware"].startswith("2 processes")
    for model in ("translator", "task"):
        first, second = (read_tensors(tmp_path / f"{model}-{rank}.safetensors") for rank in (0, 1))
        torch.testing.assert_close(first, second, rtol=0, atol=0)

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as torchrun sets it
    try:
        gen_da("translate device=cpu precision=float32", model=out, source=data["source"], out=tmp_path / "alone")
        alone = gen_da("score json=true device=cpu precision=float32", model=out, test=data["test"])
    finally:
        torch.set_num_threads(threads)
    assert contents(out / "translated") == contents(tmp_path / "alone")
    assert json.loads(alone.out)["score"] == report_of(out)["arms"]["adapted"]["score"]
