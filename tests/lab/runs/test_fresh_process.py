"""Saved runs open in a process that has imported nothing but crec_lab.

Each run gets a fork of its own, so that what one run imports cannot help the next.
"""

import os
import shutil
import subprocess
import sys

import pytest

import crec_lab
from crec_lab.lab.method_names import METHODS
from tests.released.conftest import DATA, FIXTURES, RELEASES

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs os.fork")

OPEN_EACH = """
import multiprocessing, pathlib, sys
import torch  # which the forks share, since it takes most of their time
import crec_lab

def check(folder):
    [run] = crec_lab.load_runs(folder)
    benchmark, refused = None, []
    is_own = run.code.get("changes_the_model") and not run.code["method"].startswith("crec_lab.")
    if is_own or ":" in run.settings["backbone"]:
        __import__(sys.argv[2])  # the user's classes
    if run.data["source"]["features"].endswith("()"):
        program = __import__(sys.argv[2])
        benchmark = program.load("data", program.mean_colours)
    for stage in range(len(run.stages)):
        try:
            run.model(stage, benchmark)
        except crec_lab.InputError:
            refused.append(stage)
            continue
        table = crec_lab.answers_table(run, benchmark, stage=stage)
        same = table.correct == run.checkpoint(stage)["correct"]
        assert same.mean() > 0.98, (run, stage)  # rounding may turn a near tie
    print(run.method, *refused, sep="|")

for record in sorted(pathlib.Path(sys.argv[1]).rglob("run.json")):
    fork = multiprocessing.get_context("fork").Process(target=check, args=(record.parent,))
    fork.start()
    fork.join()
    assert fork.exitcode == 0, record
"""


def open_each(folder, home, program=""):
    """A line for each run: its name, and the stages that were refused."""
    places = {"PYTHONPATH": str(FIXTURES.with_name("released")), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", OPEN_EACH, folder, program]
    done = subprocess.run(
        command, cwd=home, env=os.environ | places, capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    "name", [*(f"release-{release}" for release in RELEASES), "format-4", "format-5"]
)
def test_each_run_of_a_release(name, tmp_path):
    shutil.copytree(DATA, tmp_path / "data")
    shutil.copytree(FIXTURES / "release-9327224/owl", tmp_path / "owl")
    release = {"format-4": "f6b2918", "format-5": "9327224"}.get(
        name, name.removeprefix("release-")
    )
    program = f"program_{release}"
    lines = open_each(FIXTURES / name, tmp_path, program)
    assert len(lines) == len([*(FIXTURES / name).rglob("run.json")]) > 0
    # That release did not save the attribute that selects this method's layer.
    refused = ["HeadPerTask|1"] if name == "release-f6b2918" else []
    assert [line for line in lines if "|" in line] == refused


def test_each_fixture_of_a_format(tmp_path, scenes):
    shutil.copytree(DATA, tmp_path / "data")
    shutil.copytree(scenes, tmp_path / "scenes")
    for name in ("format-1", "format-2", "checkpoint-format-2", "format-3"):
        shutil.copytree(FIXTURES / name, tmp_path / "runs" / name)
    lines = open_each("runs", tmp_path)
    assert len(lines) == 4 and "|" not in "".join(lines)


def test_each_of_the_labs_methods(tiny, tmp_path):
    names = list({kind: name for name, (kind, _) in METHODS.items()}.values())
    names.remove("closed-form")  # it needs other features
    shared = {"folder": tmp_path, "workers": 1, "width": 4}
    crec_lab.compare(names, tiny, epochs=1, memory_epochs=1, **shared)
    crec_lab.compare(["lexicon", "experts"], tiny, online=True, windows=3, **shared)
    assert sorted(open_each(tmp_path, tmp_path)) == sorted([*names, "lexicon", "experts"])
