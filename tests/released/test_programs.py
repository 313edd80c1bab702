import io
import os
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

import crec_lab
from crec_lab.experiments.request import Request
from crec_lab.models.fast.by_hand import guard
from tests.released import program
from tests.support import assert_identical

CORRECTED = {"ewc"}  # its Fisher information is estimated on whole images
OLD_RULES = {"ties": "weight", "by_share": False}


@pytest.fixture(scope="module")
def today(release, tmp_path_factory):
    program.main(release / "data", folder := tmp_path_factory.mktemp("today"))
    return {run.method: run for run in crec_lab.load_runs(folder)}


def test_a_released_program_runs_with_every_hook(today):
    assert len(today) == 15
    state = today["EveryHook(per_task=3)"].checkpoint()["method"]
    assert state["calls"] == {"begin_task", "make_batch", "loss", "step", "end_task"}
    assert len(state["buffer"]) == 6 and "subject.fuse.weight" in state["weights"]
    state = today["PlausibleNames"].checkpoint()["method"]
    assert (state["optimizer"], state["callback"], state["tasks"]) == ("yours", "x", 2)
    assert len(state["buffer"]) == 6 and len(state["candidates"]) == 24


def weights(run):
    """The release left BatchNorm's count of batches at zero."""
    return {k: v for k, v in run.checkpoint()["model"].items() if "num_batches" not in k}


def with_options_of(runs, methods):
    """Defaults may be retuned, so each method gets the options that the release gave it."""

    def pinned(name, method):
        rules = {option: value for option, value in OLD_RULES.items() if hasattr(method, option)}
        return replace(method, **runs[name].options, **rules)

    return lambda *args: {name: pinned(name, method) for name, method in methods(*args).items()}


def test_by_autograd_it_trains_the_same_weights_as_the_release(release, tmp_path, monkeypatch):
    """Both train here, since rounding differs between processors."""
    root = Path(__file__).parents[2]
    archive = subprocess.run(
        ["git", "archive", "950b083", "crec_lab"], cwd=root, capture_output=True
    )
    if archive.returncode:
        pytest.skip("this copy has no git history with commit 950b083")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path, filter="data")
    subprocess.run(
        [sys.executable, program.__file__, release / "data", tmp_path / "runs"],
        env=os.environ | {"PYTHONPATH": str(tmp_path), "CREC_LAB_CACHE": str(tmp_path / "cache")},
        check=True,
    )
    released = {run.method: run for run in crec_lab.load_runs(tmp_path / "runs")}
    monkeypatch.setattr(guard, "WIDEST", 0)  # by hand, dropout draws otherwise
    monkeypatch.setattr(Request, "methods", with_options_of(released, Request.methods))
    program.main(release / "data", tmp_path / "today")
    today = {run.method: run for run in crec_lab.load_runs(tmp_path / "today")}
    assert released.keys() == today.keys()
    for name in released.keys() - CORRECTED:
        assert released[name].code_version == "0.1.0+625d01b19b11"
        assert_identical(released[name].accuracy, today[name].accuracy)
        assert_identical(weights(released[name]), weights(today[name]))
