import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from gen_da import plugins
from gen_da.arguments import parse
from gen_da.commands import COMMANDS

PATHS = "source=a target=b out=c"


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(name, gen_da):
    example = next(line for line in gen_da(f"{name} --help").out.splitlines() if line.startswith("Example:"))
    assert parse(name, shlex.split(example)[3:])
    assert name in gen_da("--help").out


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("rnu", "'run'"),
        (f"run {PATHS} budgte=1m", "'budget'"),
        (f"run {PATHS} fit.step=1", "'fit.steps'"),
        (f"run {PATHS} translator=cylegan", "'cyclegan'"),
        (f"run {PATHS} translator.textur=3", "'translator.texture'"),
        (f"run {PATHS} translator.adversarial.loss=hing", "'hinge'"),
        (f"run {PATHS} task=segmentaton", "'segmentation'"),
        (f"run {PATHS} experiment=pixelda", "'pixelda_paper'"),
        (f"run {PATHS} experiment=cut_paper translator=unit", "is for translator=cut"),
        (f"run {PATHS} arms=[oracel]", "'oracle'"),
        (f"run {PATHS} budget=10", "such as 90s"),
        (f"run {PATHS} steps=0", "steps=0"),
        (f"run {PATHS} seed", "not KEY=VALUE"),
        (f"fit {PATHS} test=d", "'test'"),
        (f"fit {PATHS} device=tpu", "device=tpu"),
        ("fit source=a out=c", "needs target="),
    ],
)
def test_a_mistake_gets_one_message(line, hint, gen_da):
    message = gen_da(line, status=2).err
    assert hint in message and message.count("\n") == 1


@pytest.mark.parametrize("path", ["2024", "Straße (neu), v=2", "${oc.env:HOME}", "[a]", "null"])
def test_paths_stay_text(path):
    assert parse("inspect", [path]).source == parse("train", [f"source={path}", "out=o"]).source == Path(path)


def test_values_outrank_a_preset_and_a_stage_outranks_both():
    line = f"{PATHS} fit.batch=3 batch=2 size=64 experiment=cyclegan_paper translator.generator.blocks=6"
    settings = parse("run", [*line.split(), "fid=off", "budget=1h30m"])
    generator = plugins.resolve("translator", settings.translator)[1].generator
    assert (generator.blocks, generator.width) == (6, 64)
    assert (settings.fit.batch, settings.train.batch, settings.fit.size) == (3, 2, 64)
    assert (settings.fid.enabled, settings.budget_seconds) == (False, 5400)


def test_help_and_mistyped_keys_do_not_load_torch():
    code = "import sys; from gen_da.cli import main; main(['run', '--help']); main(['run', 'x=1'])"
    code += "; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_defaults_for_a_kind_of_data_yield_to_the_users_settings():
    choice = parse("run", f"{PATHS} translator=simgan translator.adversarial.loss=hinge".split()).translator
    usual, special = (plugins.resolve("translator", choice, cases)[1] for cases in ([], ["many_symbols"]))
    assert (usual.critic.kind, special.critic.kind, special.adversarial.loss) == ("spectral", "plain", "hinge")
