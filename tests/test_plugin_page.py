"""The translator on the plug-in page installs and runs as printed."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path


def test_a_strangers_translator_is_a_first_class_one(folders, tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "plugins.md").read_text()
    code, project = (re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1] for language in ("python", "toml"))
    assert len(code.splitlines()) < 60
    (package := tmp_path / "package").mkdir()
    (package / "recolour.py").write_text(code)
    (package / "pyproject.toml").write_text(project)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--quiet"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site", package], check=True
    )
    settings = [f"{key}={path}" for key, path in (folders() | {"out": tmp_path / "run"}).items()]
    settings += ["translator=recolour", "translator.width=8", "translator.content.mind=1", "steps=3", "fid=off"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "-m", "gen_da", "run", *settings], check=True, env=environment)
    assert json.loads((tmp_path / "run" / "report.json").read_text())["translator"] == "recolour"
    assert (
        json.loads((tmp_path / "run" / "translator" / "translator.json").read_text())["model"]["settings"]["width"] == 8
    )
