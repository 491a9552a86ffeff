"""What each format version stored still opens. The files in stored/ are never made again."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from tiny import report_of

import gen_da as api
from gen_da.data import open_set
from gen_da.engine.checkpoints import Checkpoints

STORED = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_opens_whole(stored, gen_da, tmp_path):
    run, data = shutil.copytree(stored / "run", tmp_path / "run"), stored / "data"
    gen_da("translate device=cpu precision=float32", model=run, source=data, out=tmp_path / "again")
    for then, now in zip(open_set(run / "translated"), open_set(tmp_path / "again"), strict=True):
        torch.testing.assert_close(now.image, then.image, atol=1.5 / 255, rtol=0)
        assert torch.equal(then.label, now.label)
    images = torch.stack([sample.image for sample in open_set(data)])
    wanted = torch.tensor(json.loads((stored / "probabilities.json").read_text()))
    torch.testing.assert_close(api.load_task(run)(images), wanted, atol=1e-4, rtol=0)
    assert Checkpoints(run / "task" / "checkpoints").latest()[0] == report_of(run)["arms"]["translated"]["steps"]
    assert "translated" in gen_da(f"report {run}").out and "data:image" in (run / "report.html").read_text()
