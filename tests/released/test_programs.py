import os
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import pytest

import crec_lab
from crec_lab import config, course
from tests.released.conftest import DATA, FIXTURES
from tests.test_extending import EXAMPLES, SHORT_RECIPE

MANUAL = (FIXTURES / "release-ce77c95/examples.md").read_text(encoding="utf-8")
SETUP, *RELEASED_EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)


def by_name(folder):
    return {run.method: run for run in crec_lab.load_runs(folder)}


@pytest.fixture(scope="module")
def today(program, tmp_path_factory):
    program.main(DATA, folder := tmp_path_factory.mktemp("today"))
    return by_name(folder)


@pytest.fixture(scope="module")
def then(program, released_code):
    """The release trains here, since rounding and byte code differ between machines."""
    places = {"PYTHONPATH": str(released_code), "CREC_LAB_CACHE": str(released_code / "cache")}
    command = [sys.executable, program.__file__, DATA, "runs"]
    subprocess.run(command, cwd=released_code, env=os.environ | places, check=True)
    return by_name(released_code / "runs")


@pytest.mark.parametrize("release", ["950b083"], indirect=True)
def test_a_released_program_runs_with_every_hook(today):
    assert len(today) == 15
    state = today["EveryHook(per_task=3)"].checkpoint()["method"]
    assert state["calls"] == {"begin_task", "make_batch", "loss", "step", "end_task"}
    assert len(state["buffer"]) == 6 and "subject.fuse.weight" in state["weights"]
    state = today["PlausibleNames"].checkpoint()["method"]
    assert (state["optimizer"], state["callback"], state["tasks"]) == ("yours", "x", 2)
    assert len(state["buffer"]) == 6 and len(state["candidates"]) == 24


def test_a_program_makes_the_runs_that_it_made(today, then):
    assert then.keys() == today.keys()
    for name, run in then.items():
        assert run.data["fingerprint"] == today[name].data["fingerprint"], name
        assert run.checkpoint()["model"].keys() == today[name].checkpoint()["model"].keys()


@pytest.mark.parametrize("release", ["ce77c95"], indirect=True)
def test_a_users_classes_and_features_are_known_again(program, then, caplog):
    for name, run in then.items():
        benchmark = program.load(DATA, program.mean_colours if name == "colours" else "pixels")
        assert benchmark.fingerprint == run.data["fingerprint"]
        answers = course.answers(run.model(), benchmark)
        assert answers.correct.tolist() == run.checkpoint()["correct"].tolist()
    assert "has changed" not in caplog.text


@pytest.mark.parametrize(  # tests/test_extending.py runs those that are still in the manual
    "example", [code for code in RELEASED_EXAMPLES if code not in EXAMPLES], ids=len
)
def test_an_example_of_a_released_manual_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(config.RECIPES, "scenes", config.RECIPES["scenes"] | SHORT_RECIPE)
    exec(SETUP + example, {"__name__": "__main__"})
    plt.close("all")
    assert capsys.readouterr().out or list(tmp_path.glob("*.pdf"))
