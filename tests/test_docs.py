"""The manual's examples run as printed, and its command lines parse."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from gen_da.arguments import parse

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))])
def test_command_lines_and_links_are_sound(page):
    text = (ROOT / page).read_text()
    for command, rest in re.findall(r"^    gen-da ([a-z]+) ([^\[].*)$", text, re.MULTILINE):
        assert "recolour" in rest or parse(command, rest.split()).command
    for link, part in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", text):
        target = (ROOT / page).parent / link if link else ROOT / page
        assert target.exists()
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if part else []
        assert not part or part in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_python_page(folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, path in zip(("renders", "photos", "photos_labelled"), folders().values(), strict=True):
        Path(name).symlink_to(path)
    blocks, names = re.findall("```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL), {}
    exec("\n".join(blocks), names)
    assert names["transform"](Image.new("L", (30, 20))).shape == (3, 20, 30)


def test_a_strangers_translator_is_a_first_class_one(folders, tmp_path):
    page = (ROOT / "docs" / "plugins.md").read_text()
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
    settings += ["arms=translated"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "-m", "gen_da", "run", *settings], check=True, env=environment)
    assert json.loads((tmp_path / "run" / "report.json").read_text())["translator"] == "recolour"
    assert (
        json.loads((tmp_path / "run" / "translator" / "translator.json").read_text())["model"]["settings"]["width"] == 8
    )
