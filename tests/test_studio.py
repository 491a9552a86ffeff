"""Comparisons, sweeps and the report's page."""

import csv
import json
import shutil
from html.parser import HTMLParser

import pytest
import yaml
from gen_da.translators.fda import FDA
from tiny import report_of

from gen_da.arguments import swept
from gen_da.cli import main
from gen_da.report.verdict import verdict

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def finished_run(folders, tmp_path_factory):
    """A segmentation run, moved away from its data, whose classes have names that would be markup."""
    root = tmp_path_factory.mktemp("page")
    data = {key: shutil.copytree(path, root / "data" / key) for key, path in folders("segmentation").items()}
    for path in data.values():
        (path / "classes.txt").write_text(f"ground\n{HOSTILE}\n")
    paths = [f"{key}={path}" for key, path in (data | {"out": root / "first"}).items()]
    assert main(["run", *paths, "steps=3", "batch=4", "fid=off", "arms=[source_only,adapted]"]) == 0
    shutil.rmtree(root / "data")
    return shutil.move(root / "first", root / "moved")


def test_the_page_is_written_again_from_the_run_alone_and_names_stay_text(finished_run, gen_da):
    page = finished_run / "report.html"
    before = page.read_bytes()
    page.unlink()
    assert "source_only" in gen_da(f"report {finished_run}").out and page.read_bytes() == before
    links, text, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, pairs: links.extend(value for key, value in pairs if key in ("src", "href"))
    parser.handle_data = text.append
    parser.feed(before.decode())
    assert links and all(link.startswith("data:image/webp") for link in links) and HOSTILE in text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_works_in_a_browser_at_a_phones_width(finished_run):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 360, "height": 700}, offline=True
        )
        trouble = []
        for event in ("pageerror", "dialog", "requestfailed"):
            page.on(event, lambda what: trouble.append(what))
        page.goto((finished_run / "report.html").as_uri())
        assert page.evaluate(
            "document.documentElement.scrollWidth <= 360 && [...document.images].every(i => i.naturalWidth)"
        )
        assert not page.locator("img.labels").first.is_visible()
        page.check("#labels")
        page.locator("#split").fill("20")
        assert page.locator("img.labels").first.is_visible() and not trouble
        assert "20%" in page.evaluate("getComputedStyle(document.querySelector('.after')).clipPath")


@pytest.mark.parametrize(
    ("higher", "folds", "tone", "words"),
    [
        (True, [69, 71, 70, 70], "helped", "50% of the gap"),
        (True, [40, 100, 40, 100], "unclear", "within the noise"),
        (False, [69, 71, 70, 70], "harmed", "more than the noise"),
    ],
)
def test_the_verdict(higher, folds, tone, words):
    arms = {"source_only": {"score": 60, "folds": [60] * 4}, "adapted": {"score": 70, "folds": folds}}
    report = {"metric": "accuracy", "higher_is_better": higher, "final": "adapted"}
    found = verdict(report | {"arms": arms | {"oracle": {"score": 80}}})
    assert found.tone == tone and words in " ".join(found.details)


def test_a_comparison_carries_on_past_a_failure_and_takes_it_up_again(gen_da, folders, tmp_path, monkeypatch):
    line = "compare translators=[identity,fda,cogan,histogram] seeds=2 steps=2 batch=4 fid=off"
    data = folders("segmentation")
    with monkeypatch.context() as patch:
        patch.setattr(FDA, "forward", lambda *_: 1 / 0)
        gen_da(line, **data, out=tmp_path)
    assert {row["translator"] for row in report_of(tmp_path)["ranking"] if "error" in row} == {"fda", "cogan"}
    assert gen_da(line, **data, out=tmp_path).err.count("already finished") == 6
    report = report_of(tmp_path)
    *ranked, failed = report["ranking"]
    assert "no longer fit" in failed["error"] and len(report["arms"]["source_only"]["scores"]) == 2
    assert [row["score"] for row in ranked] == sorted((sum(row["scores"]) / 2 for row in ranked), reverse=True)
    rows = list(csv.DictReader((tmp_path / "ranking.csv").read_text().splitlines()))
    assert [row["translator"] for row in rows] == [*(row["translator"] for row in report["ranking"]), "source_only"]
    assert r"source\_only" in (tmp_path / "ranking.tex").read_text()
    assert "| source_only |" in (tmp_path / "ranking.md").read_text()
    assert ranked[0]["translator"] in (tmp_path / "report.html").read_text()


def test_a_comparison_without_a_test_set_ranks_by_the_label_free_score(gen_da, folders, tmp_path):
    data = folders()
    line = "compare translators=[identity,histogram] train.steps=2 batch=4 fid=off"
    gen_da(line, source=data["source"], target=data["target"], out=tmp_path)
    first, second = (report := report_of(tmp_path))["ranking"]
    assert report["ranked_by"] == "label_free" and first["score"] is None
    assert first["label_free"] >= second["label_free"]


def test_a_sweep_goes_into_numbered_folders(gen_da, folders, tmp_path):
    gen_da("train -m seed=range(3,5) batch=2,4 steps=1", source=folders()["source"], out=tmp_path)
    configs = [yaml.safe_load((tmp_path / str(number) / "config.yaml").read_text()) for number in range(4)]
    assert [(config["seed"], config["train"]["batch"]) for config in configs] == [(3, 2), (3, 4), (4, 2), (4, 4)]
    jobs = swept("run", ["align=[dann,mmd]", "arms=[adapted],[source_only,oracle]", "out=a,b (1)"])
    assert jobs[1] == ["align=[dann,mmd]", "arms=[source_only,oracle]", "out=a,b (1)/1"]


def test_test_images_that_are_in_the_source_are_not_scored(gen_da, folders, tmp_path):
    data = folders()
    data["test"] = shutil.copytree(data["test"], tmp_path / "test")
    for part in ("images", "masks"):
        first = min((data["source"] / part).iterdir())
        shutil.copy(first, data["test"] / part / first.name)
    gen_da("run arms=source_only steps=1 fid=off", **data, out=tmp_path / "out")
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert report["arms"]["source_only"]["images"] == 11 and "1 of the 12 test images" in report["notes"][0]


def test_a_named_benchmark_takes_a_local_copy_and_fetches_only_what_is_missing(gen_da, folders, tmp_path, monkeypatch):
    data, fetched = folders(), []
    shutil.copytree(data["source"], tmp_path / "data" / "mnist")

    def fetch(root, **how):
        fetched.append(root.name)
        shutil.copytree(data["target"], root, dirs_exist_ok=True)

    for name in ("MNIST", "USPS"):
        monkeypatch.setattr(f"torchvision.datasets.{name}", fetch)
    gen_da(
        "run experiment=mnist_to_usps arms=source_only steps=1 fid=off", data=tmp_path / "data", out=tmp_path / "out"
    )
    assert set(fetched) == {"USPS"} and report_of(tmp_path / "out")["arms"]["source_only"]["images"] == 12
