import os
import shutil
import signal
from dataclasses import dataclass

import pytest

import crec_lab
from crec_lab.cli import main
from crec_lab.lab.experiments.pool import KILLED
from crec_lab.lab.experiments.sweeps.grid import read_grid
from crec_lab.lab.experiments.sweeps.sweep import train_locally
from crec_lab.lab.support.places import bundled
from tests.support import assert_same_run

GRID = """
# naïve and small
dataset = "refcoco"
tasks = "person, animal+food"
min_word_count = 1
width = 8
epochs = 1
methods = ["finetune", "er"]
capacity = [9, 120]
"""


@pytest.fixture
def sweep(scenes, tmp_path):
    """The small scenes, in a folder that passes for RefCOCO."""
    shutil.copytree(scenes, tmp_path / "data/refcoco", ignore=shutil.ignore_patterns("images"))

    def sweep(text, *options, out="out"):
        (tmp_path / "grid.toml").write_text(text, encoding="utf-8")
        places = ["--data", str(tmp_path / "data"), "--out", str(tmp_path / out)]
        main(["sweep", str(tmp_path / "grid.toml"), *places, *options])
        return {run.method: run for run in crec_lab.load_runs(tmp_path / out)}

    return sweep


def test_failures_stop_nothing_and_finished_runs_are_skipped(sweep, tmp_path, capsys):
    blocks = (
        '[[block]]\n[[block]]\ndataset = "refcocog"\n[[block]]\nlearning_rate = 1e30\nepochs = 3'
    )
    with pytest.raises(SystemExit, match="6 of the runs failed"):
        sweep(GRID + blocks)
    told = capsys.readouterr().out
    assert told.count("has no dataset 'refcocog'") == 1 and "Lower the learning rate" in told

    runs = sweep(GRID)
    assert "3 runs are finished, and 0 are to train" in capsys.readouterr().err
    assert runs.keys() == {"finetune", "er", "er(capacity=9)"}
    source = runs["er"].data["source"]
    alone = crec_lab.run("er", crec_lab.load_benchmark(**source), width=8, epochs=1, capacity=9)
    assert_same_run(runs["er(capacity=9)"], alone)

    shutil.rmtree(runs["er"].folder)
    assert len(sweep(GRID, "--dry-run")) == 2
    assert "1 are to train.\ner(capacity=120), seed 0" in capsys.readouterr().err


OWN = """
import crec_lab
class Mine(crec_lab.ER):
    capacity = 7
class Net(crec_lab.MAttNet):
    pass
"""


@pytest.mark.parametrize("where", [[], ["--slurm"]])
def test_a_grid_finds_own_classes_beside_it(sweep, tmp_path, where):
    if where and not os.environ.get("CREC_LAB_TEST_SLURM"):
        pytest.skip("CREC_LAB_TEST_SLURM is not set")
    (tmp_path / (file := f"swept{len(where)}.py")).write_text(OWN)
    grid = GRID.replace('"finetune", "er"', f'"{file}:Mine"').replace("[9, 120]", "[7, 9]")
    runs = sweep(grid + f'backbone = "{file[:-3]}:Net"', *where)
    assert {name: run.options["capacity"] for name, run in runs.items()} == {
        "Mine": 7,
        "Mine(capacity=9)": 9,
    }
    assert type(runs["Mine"].model()).__name__ == "Net"


def test_a_sweep_takes_over_own_runs_until_one_of_their_files_is_edited(sweep, tmp_path, capsys):
    (tmp_path / "swept_helper.py").write_text("SIZE = 7\n")
    (tmp_path / "swept.py").write_text(
        "import swept_helper\n" + OWN.replace("7", "swept_helper.SIZE")
    )
    grid = GRID.replace('"finetune", "er"', '"swept.py:Mine"').replace("capacity = [9, 120]", "")
    for text, told in [("SIZE = 7\n", 0), ("SIZE = 7\r\n", 1), ("SIZE = 8\n", 0)]:
        (tmp_path / "swept_helper.py").write_bytes(text.encode())
        sweep(grid)
        assert f"{told} runs are finished, and {1 - told} are to train" in capsys.readouterr().err
    runs = sorted(crec_lab.load_runs(tmp_path / "out"), key=lambda run: run.trained_at)
    assert [run.options["capacity"] for run in runs] == [7, 8]
    assert runs[0].code["files"]["swept_helper.py"] == "SIZE = 7\n"


@dataclass(frozen=True)
class Doomed:
    dies: bool

    def train(self, root):
        if self.dies:
            os.kill(os.getpid(), signal.SIGTERM)


def test_a_killed_worker_fails_its_own_run_alone(tmp_path):
    ended = list(train_locally([Doomed(True), Doomed(False)], tmp_path, workers=1))
    assert ended == [(Doomed(True), KILLED), (Doomed(False), None)]


@pytest.mark.skipif(
    not os.environ.get("CREC_LAB_TEST_SLURM"), reason="CREC_LAB_TEST_SLURM is not set"
)
def test_slurm_gives_the_local_results(sweep):
    local, remote = sweep(GRID), sweep(GRID + "[slurm]\ntime = 10", "--slurm", out="cluster")
    assert local.keys() == remote.keys()
    for name in local:
        assert_same_run(local[name], remote[name])


def test_without_sbatch_slurm_is_refused(sweep, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SystemExit, match="no sbatch"):
        sweep(GRID, "--slurm")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_lists_multiply_and_options_reach_only_their_methods(tmp_path, encoding):
    text = GRID + 'seeds = [0, 1]\nbackbone = ["mattnet", "cm-att-erase"]'
    (path := tmp_path / "grid.toml").write_text(text, encoding=encoding, newline="\r\n")
    cells = read_grid(str(path)).points
    assert len(cells) == 3 * 2 * 2
    assert {(cell.name, *cell.options.values()) for cell in cells} == {
        ("finetune",),
        ("er", 9),
        ("er", 120),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("methods = [dmm]", "line 1"),
        ("# to do", "empty"),
        ("epoch = 2", "Unknown setting 'epoch'"),
        ('methods = "dnm"', "Unknown method 'dnm'"),
        ("seeds = []", "at least one"),
        ("seeds = [1, 1]", "twice"),
        ("capacity = [80, 0]", "capacity must be"),
        ('dataset = "coco"', "Unknown dataset"),
        ("[block]\nepochs = 1", r"\[\[block\]\]"),
        ("[settings]\nepochs = 1", "settings must be"),
    ],
)
def test_a_bad_grid_is_refused_before_any_training(tmp_path, text, message):
    (path := tmp_path / "grid.toml").write_text(text)
    with pytest.raises(crec_lab.InputError, match=f"grid.toml: .*{message}"):
        read_grid(str(path))


@pytest.mark.parametrize("preset", ["laptop", "paper"])
def test_the_shipped_grids_cover_the_papers_tables(preset):
    sizes = {"table2": 108, "table3": 108, "table4": 63, "table5": 27, "table6": 9, "memory": 27}
    assert {file.stem for file in (bundled("grids") / preset).iterdir()} == sizes.keys()
    for name, size in sizes.items():
        cells = read_grid(f"{preset}/{name}").points
        assert len(cells) == size and {cell.preset for cell in cells} == {preset}
