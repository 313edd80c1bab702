import os
import re
import subprocess
import sys
from unittest.mock import patch

import matplotlib.pyplot as plt
import pytest

import crec_lab
from crec_lab import config, course
from crec_lab.lab.experiments.request import Request
from tests.released.conftest import DATA, FIXTURES
from tests.test_extending import EXAMPLES, SHORT_RECIPE

pytestmark = pytest.mark.xdist_group("programs")  # so that each program trains once

MANUAL = (FIXTURES / "release-ce77c95/examples.md").read_text(encoding="utf-8")
SETUP, *RELEASED_EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
CORRECTED = {"950b083": {"ewc"}, "ce77c95": set()}  # its Fisher information takes whole images
OLD_RULES = {"ties": "weight", "by_share": False}
# So that a release makes today's random draws.
ON_TORCH_ALONE = """
import runpy, sys, torch, crec_lab
crec_lab.run
for kind in torch.nn.Dropout.__subclasses__():
    del kind.forward
if guard := sys.modules.get("crec_lab.models.fast.by_hand.guard"):
    guard.WIDEST = 0
runpy.run_path({!r}, run_name="__main__")
"""


def by_name(folder):
    return {run.method: run for run in crec_lab.load_runs(folder)}


@pytest.fixture(scope="module")
def today(release, program, then, tmp_path_factory):
    """Defaults may be retuned, so each method gets the options that the release gave it."""

    def pinned(name, method):
        rules = {option: value for option, value in OLD_RULES.items() if hasattr(method, option)}
        return type(method)(**rules | then[name].options)

    methods, folder = Request.methods, tmp_path_factory.mktemp("today")
    with patch.object(
        Request, "methods", lambda *a: {n: pinned(n, m) for n, m in methods(*a).items()}
    ):
        program.main(DATA, folder)
    return by_name(folder)


@pytest.fixture(scope="module")
def then(program, released_code):
    """The release trains here, since rounding and byte code differ between machines."""
    places = {"PYTHONPATH": str(released_code), "CREC_LAB_CACHE": str(released_code / "cache")}
    command = [sys.executable, "-c", ON_TORCH_ALONE.format(program.__file__), DATA, "runs"]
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


def test_a_program_has_the_losses_that_it_had(release, today, then):
    for name in then.keys() - {"erasing"}:  # which draws other first weights
        run = then[name]
        # Rounding can turn a near tie where examples or epochs are chosen by their scores.
        chooses = "assessed" in run.checkpoint()["method"] or run.settings["checkpoint"] == "best"
        tasks = 1 if chooses or name in CORRECTED[release] else 2
        losses = (
            [p["loss"] for p in r.history if p["position"] <= tasks] for r in (run, today[name])
        )
        assert next(losses) == pytest.approx(next(losses), rel=0.02), name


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
def test_an_example_of_a_released_manual_runs(example, one_worker, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(config.RECIPES, "scenes", config.RECIPES["scenes"] | SHORT_RECIPE)
    exec(SETUP + example, {"__name__": "__main__"})
    plt.close("all")
    assert capsys.readouterr().out or list(tmp_path.glob("*.pdf"))
