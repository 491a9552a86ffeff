import os
import shlex
from types import SimpleNamespace

os.environ["HF_HUB_OFFLINE"] = "1"  # no test may depend on a download

import pytest
from tiny import tiny_set

from gen_da.cli import main
from gen_da.data import write_plain


@pytest.fixture
def gen_da(capsys):
    """Runs a command line in this process, and checks its exit status."""

    def run(line, status=0, **settings):
        capsys.readouterr()
        code = main([*shlex.split(line), *(f"{key}={value}" for key, value in settings.items())])
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """`folders(task)` gives a grey source and a colour target and test set of another size, on disk."""
    root, made = tmp_path_factory.mktemp("sets"), {}

    def get(task="classification"):
        if task not in made:
            made[task] = {key: root / task / key for key in ("source", "target", "test")}
            for seed, (key, path) in enumerate(made[task].items()):
                shape = (1, 18, 22) if key == "source" else (3, 20, 24)
                write_plain(tiny_set(task, shape, seed=seed), path)
        return dict(made[task])

    return get
